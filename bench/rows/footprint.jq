# From a report and the $samples of resident memory taken during its run, makes samples for
# table.jq: each process's peak beyond its cap, and how far it rose in the course of the run.
def mib: 1048576;

# A rise that counts as flat.
def flat: 2 * mib;

(.workers[] | {name: "worker \(.rank)", pid, cap: .cap_bytes}),
{name: "supervisor", pid: $supervisor, cap: 0}
| . as $process
| [$samples[] | select(.pid == $process.pid)]
| if length < 6 then error("too few memory samples of the \($process.name); raise --seconds")
  else . end
| (length / 3 | floor) as $third
| (["\($row) \($process.name)", "limit", "B", 64 * mib + 0.005 * $process.cap,
    1024 * (map(.peak) | max) - $process.cap, "", "peak resident, less its cap"],
   ["\($row) \($process.name) drift", "limit", "B", flat,
    1024 * ((.[-$third:] | map(.now) | max) - (.[:$third] | map(.now) | max)), "",
    "beside tested memory: last third's peak, less the first's"])
| @tsv
