# shellcheck shell=bash disable=SC2034,SC2154
# Rows for the memory that pgstress takes beyond its cap.

# Prints, in KiB, the most that PID and each child have held, and what they hold now beside tested
# memory. That is told apart by its no-dump flag: it swings by more than any drift worth seeing.
sample_family() {
    local pid

    for pid in "$1" $(pgrep -P "$1"); do
        awk -v pid="$pid" '
            $1 == "VmHWM:" { peak = $2 }
            $1 == "Rss:" { resident = $2 }
            $1 == "VmFlags:" && !/ dd / { own += resident }
            END { if (own) printf "{\"pid\": %d, \"peak\": %d, \"now\": %d}\n", pid, peak, own }
        ' "/proc/$pid/status" "/proc/$pid/smaps" || true
    done
}

# footprint PROVIDER: one longer run of all workloads.
footprint() {
    report=$scratch/$row.json
    launch "$report" "$(jq -n "10 * $seconds")" "${HOST_OPTIONS[@]}" \
        --memory="${MEMORY_MIB}M" --workers=2 --provider="$1"
    while kill -0 "$running"; do
        sample_family "$running"
        sleep 0.1
    done >"$scratch/resident" 2>/dev/null
    local supervisor=$running
    await_pass
    jq -r --arg row "$row" --argjson supervisor "$supervisor" \
        --slurpfile samples "$scratch/resident" -f "$ROOT/bench/rows/footprint.jq" \
        "$report" >>"$scratch/samples"
}
