# shellcheck shell=bash disable=SC2034,SC2154
# Rows that flip bits in a tester's memory from outside, and count those that it reports.

readonly FLIPS=100
readonly FLIP_MIB=128
# The flips end after 3 s, which leaves every tester time for another pass.
readonly FLIP_SECONDS=5

# flip_in COMMAND...: leaves the flips in $scratch/flips, and the output in $scratch/log.
flip_in() {
    "$built/bench/flip" $((RANDOM + 1)) "$FLIPS" "$FLIP_MIB" "$@" >"$scratch/flips" \
        2>"$scratch/log" || die "$row: $(tail "$scratch/log")"
}

# caught_by_pgstress OPTION...: a flip counts if its worker has a finding at its address.
caught_by_pgstress() {
    flip_in "$built/pgstress" --quiet --json="$scratch/report.json" --duration="$FLIP_SECONDS" \
        "${HOST_OPTIONS[@]}" --workers=2 --memory="${FLIP_MIB}M" "$@"
    jq --slurpfile flips "$scratch/flips" -f "$ROOT/bench/rows/flips.jq" "$scratch/report.json"
}

# The same by address.
caught_by_stressapptest() {
    flip_in env "$HUGE_MALLOC" stressapptest -M "$FLIP_MIB" -s "$FLIP_SECONDS" "$@"
    jq -r '" at \(.address)("' "$scratch/flips" | { grep -oFf - "$scratch/log" || true; } |
        sort -u | wc -l
}

# It gives no addresses, so each error that it counts is taken for a flip. With --verify it would
# stop at the fifth; without, it checks just the same and gives the total at its end.
caught_by_stress-ng() {
    flip_in "${STRESS_NG[@]}" --vm-bytes "${FLIP_MIB}M" --vm-method "$1" --temp-path "$scratch" \
        --timeout "$FLIP_SECONDS"
    awk '/detected [0-9]+ bit errors while/ { sub(/.*detected /, ""); errors += $1 }
         END { print errors + 0 }' "$scratch/log"
}

# It runs all its tests, and gives offsets into either half of a buffer. Each one counts.
caught_by_memtester() {
    flip_in timeout "$FLIP_SECONDS" env HUGE_MALLOC="$HUGE_MALLOC" bash -c \
        "$(declare -f memtester_half); memtester_half $FLIP_MIB & memtester_half $FLIP_MIB & wait"
    { grep -aoE 'FAILURE: .* at offset 0x[0-9a-f]+' "$scratch/log" || true; } |
        awk '!seen[$NF]++ { count++ } END { print count + 0 }'
}

# count_flips GOAL PROGRAM ARGUMENT...
count_flips() {
    local caught

    caught=$(set -e && "caught_by_$2" "${@:3}")
    record "flips ${*:2}" count "" "$1" "$caught" "$FLIPS" "caught"
}

# pgstress_flips GOAL_FOR_MEMORY GOAL_FOR_ALL
pgstress_flips() {
    count_flips "$1" pgstress --workloads=memory
    count_flips "$2" pgstress
}

peer_flips() {
    local mode words

    for mode in "stressapptest -m 2" "stressapptest -m 2 -W" "stress-ng zero-one" \
        "stress-ng prime-incdec" memtester; do
        read -ra words <<<"$mode"
        ! has_peer "${words[0]}" "flips $mode" || count_flips 0 "${words[@]}"
    done
}
