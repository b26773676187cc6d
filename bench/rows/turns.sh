# shellcheck shell=bash disable=SC2034,SC2154
# Rows in which a program takes short turns with the unchecked rewrite. They show a few percent on a
# machine whose memory bandwidth drifts by far more.

# The rewrite's two segments.
readonly TURNS_MIB=2048
# As long as the longest memory peak.
readonly CONTROL_SECONDS=3.6

# take_turns COMMAND...: leaves the periods in a file of that name, and the command's output in `log`.
take_turns() {
    "$built/bench/turns" "$@" >"$scratch/periods" 2>"$scratch/log" &
    running=$!
    await_pass
}

# record_turns KIND GOAL RATE NOTE: the rate is of bytes read plus written, over the time of both.
record_turns() {
    local peaks

    peaks=$(jq -s -f "$ROOT/bench/rows/turns.jq" "$scratch/periods")
    record "$row host, peak" "$1" B/s "$2" "$(jq "$3 / .share" <<<"$peaks")" \
        "$(twice "$(jq .best <<<"$peaks")")" "$4"
}

# default_run_in_turns PROVIDER GOAL
default_run_in_turns() {
    has_memory $((LOAD_MIB + TURNS_MIB)) || return 0
    report=$scratch/report.json
    take_turns "$built/pgstress" --json="$report" --duration="$LOAD_SECONDS" "${LOAD_OPTIONS[@]}" \
        --provider="$1"
    record_turns ratio "$2" "$(peak_of host)" "unchecked rewrite, in turns; read plus written"
}

# rewrite_in_turns TOLERANCE: the reference in pgstress's place, which shows the method's own error.
# It prints no progress line, and is timed for the last seconds that it runs.
rewrite_in_turns() {
    local periods

    has_memory $((2 * TURNS_MIB)) || return 0
    take_turns "$built/bench/baseline" memory "$CONTROL_SECONDS"
    periods=$(jq -s --argjson timed "$CONTROL_SECONDS" \
        'last.began as $last | .[] | .peak = (.ended > $last - $timed)' "$scratch/periods")
    echo "$periods" >"$scratch/periods"
    record_turns near "$1" "$(twice "$(jq .rate "$scratch/log")")" "the rewrite against itself"
}
