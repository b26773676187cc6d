# shellcheck shell=bash disable=SC2034,SC2154
# Rows for a large memory: how soon it is checked, and whether its size slows the workloads.

# seconds_of BASELINE
seconds_of() {
    "$built/bench/baseline" "$1" "$big_gib" | jq "$big_gib * 1073741824 / .rate"
}

# A hypervisor may take free pages away from its guest, and whoever touches them next waits for the
# host. That can take 30 times as long, so an untimed run fetches them back before each timed one.
fetch_pages() {
    seconds_of fault >/dev/null
}

# against_faulting GOAL. With no time under load, a run fills its memory, reads it all back and ends.
# The clock also covers freeing it.
against_faulting() {
    local start took kernel unchecked

    has_memory $((big_gib * 1024)) || return 0
    fetch_pages
    kernel=$(seconds_of fault)
    start=${EPOCHREALTIME/[.,]/}
    launch "$scratch/report.json" 1ms "${HOST_OPTIONS[@]}" --workers=2 --memory="${big_gib}G" \
        --workloads=memory
    await_pass
    took=$(jq -n "(${EPOCHREALTIME/[.,]/} - $start) / 1e6")
    fetch_pages
    unchecked=$(seconds_of fault-write-read)
    record "$row" ceiling s "$1" "$took" "$kernel" "the kernel faults $big_gib GiB in"
    record "$row unchecked" ceiling s 0 "$took" "$unchecked" "the same, written and read unchecked"
}

# against_a_tenth GOAL: all workloads together, for long enough to replace many large blocks.
against_a_tenth() {
    local big=$scratch/big.json workload longer

    has_memory $((big_gib * 1024)) || return 0
    longer=$(jq -n "4 * $seconds")
    seconds=$longer measure 2 "$ALL_WORKLOADS" shm --memory="${big_gib}G"
    mv "$report" "$big"
    seconds=$longer measure 2 "$ALL_WORKLOADS" shm --memory=$((big_gib * 1024 / 10))M
    for workload in "${WORKLOADS[@]}"; do
        record "$row $workload" near "$(unit_of "$workload")" "$1" "$(rate_of "$big" "$workload")" \
            "$(rate_of "$report" "$workload")" "$big_gib GiB against a tenth of it"
    done
}
