# shellcheck shell=bash disable=SC2034,SC2154
# Rows in which a program takes short turns with the unchecked rewrite. They show a few percent on a
# machine whose memory bandwidth drifts by far more.

# The rewrite's two segments.
readonly TURNS_MIB=2048
# The default run's memory peaks together, for which the period of bench/turns is chosen.
readonly PEAKS_SECONDS=9
# As long as the longest of them.
readonly CONTROL_SECONDS=3.6

# take_turns COMMAND...: writes $scratch/periods, and the command's output to $scratch/log.
take_turns() {
    "$built/bench/turns" "$@" >"$scratch/periods" 2>"$scratch/log" &
    running=$!
    await_pass
}

# find_peaks: what turns.jq makes of the periods.
find_peaks() {
    jq -s -f "$ROOT/bench/rows/turns.jq" "$scratch/periods"
}

# record_turns KIND GOAL PEAKS RATE NOTE: PEAKS is from find_peaks. The command's RATE is by the wall
# clock, which includes the time for which it was stopped.
record_turns() {
    local found rate reference

    found=$(jq -r "[$4 / .share, 2 * .best] | @tsv" <<<"$3")
    read -r rate reference <<<"$found"
    record "$row host, peak" "$1" B/s "$2" "$rate" "$reference" "$5"
}

# miss_round GOAL REASON: a round that cannot be trusted scores nothing, so that the goal is never
# left unjudged.
miss_round() {
    record "$row host, peak" ratio B/s "$1" 0 1
    skip "a round scored 0: $2"
}

# default_run_in_turns PROVIDER GOAL
default_run_in_turns() {
    local rate peaks

    has_memory $((LOAD_MIB + TURNS_MIB)) || return 0
    report=$scratch/report.json
    take_turns "$built/pgstress" --json="$report" --duration="$LOAD_SECONDS" "${LOAD_OPTIONS[@]}" \
        --provider="$1"
    if ! jq -e "all(.paths[] | select(.kind == \"host\"); .seconds - $PEAKS_SECONDS | fabs < 0.1)" \
        "$report" >/dev/null; then
        miss_round "$2" "its memory peaks did not last $PEAKS_SECONDS s"
        return
    fi
    rate=$(peak_of host)
    peaks=$(find_peaks)
    if ! jq -e ".peaks == $LOAD_PEAKS" <<<"$peaks" >/dev/null; then
        miss_round "$2" "its progress line did not show each memory peak once"
        return
    fi
    record_turns ratio "$2" "$peaks" "$rate" "unchecked rewrite, in turns; read plus written"
}

# rewrite_in_turns CEILING: the reference in pgstress's place, for one long peak. It shows whether
# stopping a program, and counting the time for which it ran, favors that program.
rewrite_in_turns() {
    local periods rate peaks

    has_memory $((2 * TURNS_MIB)) || return 0
    # The sleep lets the other rewrite find its fastest way.
    # shellcheck disable=SC2016
    take_turns sh -c 'sleep 2; printf "memory peak" >&2; exec "$@" >"$0"' "$scratch/control" \
        "$built/bench/baseline" memory "$CONTROL_SECONDS"
    # It is timed only for the last seconds that it runs.
    periods=$(jq -s --argjson timed "$CONTROL_SECONDS" \
        'last.began as $last | .[] | .peak = (.ended > $last - $timed)' "$scratch/periods")
    echo "$periods" >"$scratch/periods"
    rate=$(jq '2 * .rate' "$scratch/control")
    peaks=$(find_peaks)
    record_turns ceiling "$1" "$peaks" "$rate" "the rewrite against itself"
}
