# shellcheck shell=bash disable=SC2034,SC2154
# What the rows share: running pgstress and recording samples. bench/run sets $built, $scratch,
# $seconds, $big_gib and $row.

readonly WORKLOADS=(alloc memory puts atomics stream)
ALL_WORKLOADS=$(IFS=, && echo "${WORKLOADS[*]}")
# Two workers of one thread share this much, as do the baselines' and the peers' two threads.
readonly MEMORY_MIB=2048
readonly HOST_OPTIONS=(--devices=host --threads=1)

# record FIGURE KIND UNIT GOAL VALUE [REFERENCE [NOTE]]: see table.jq.
record() {
    printf '%s\t%s\t%s\t%s\t%s\t%s\t%s\n' "$1" "$2" "$3" "$4" "$5" "${6-}" "${7-}" \
        >>"$scratch/samples"
}

# skip REASON [FIGURE]
skip() {
    record "${2-$row}" note "" 0 0 "" "$1"
}

# has_memory MIB: skips the row unless that much, and a quarter more, can be had. pgstress knows
# the cgroup's limits as well as the machine's.
has_memory() {
    local available needed=$(($1 * 5 / 4))

    available=$("$built/pgstress" --dry-run --devices=host --workloads=memory --json=- 2>/dev/null |
        jq '.nodes[0].available_bytes / 1048576 | floor') || die "$row: pgstress --dry-run failed"
    ((available >= needed)) && return
    skip "skipped: it needs $needed MiB, and $available MiB are available"
    return 1
}

# launch REPORT SECONDS OPTION...: starts pgstress in the background, as $running.
launch() {
    local options=("${@:3}")

    "$built/pgstress" --quiet --json="$1" --duration="$2" "${options[@]}" >"$scratch/log" 2>&1 &
    running=$!
}

# A run that did not pass has no rate worth printing.
await_pass() {
    local status=0

    wait "$running" || status=$?
    running=
    ((status == 0)) || die "$row: the run exited $status:"$'\n'"$(<"$scratch/log")"
}

# measure WORKERS WORKLOADS PROVIDER OPTION...: sets $report, until the next call.
measure() {
    local options=(--workers="$1" --workloads="$2" "${@:4}")

    [[ $2 != *puts* && $2 != *atomics* ]] || options+=(--provider="$3")
    report=$scratch/report.json
    launch "$report" "$seconds" "${HOST_OPTIONS[@]}" --memory="${MEMORY_MIB}M" "${options[@]}"
    await_pass
}

# The size of `alloc`'s blocks follows the cap, so their number says little.
unit_of() {
    if [[ $1 == memory || $1 == alloc || $1 == stream ]]; then echo B/s; else echo /s; fi
}

# rate_of REPORT WORKLOAD
rate_of() {
    jq -e --arg name "$2" --arg unit "$(unit_of "$2")" \
        '.workloads[$name] | (if $unit == "B/s" then .bytes else .ops end) / .seconds' "$1"
}
