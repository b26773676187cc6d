# shellcheck shell=bash disable=SC2034,SC2154
# Rows for how hard the default run drives memory and the fabric.

readonly LOAD_MIB=4096
# Five cycles of phases, the last of full length.
readonly LOAD_SECONDS=25
readonly LOAD_PEAKS=5
readonly LOAD_OPTIONS=("${HOST_OPTIONS[@]}" --workers=2 --memory="${LOAD_MIB}M")

# try_baseline NAME COUNT: adds tries to a file of that name, with the settings of its first.
try_baseline() {
    local try settings plain tries=$scratch/$1.tries

    for ((try = 0; try < $2; try++)); do
        read -ra settings < <(jq -rs 'first | "\(.window // 0) \(.put_kib // 0)"' "$tries")
        plain=$("$built/bench/baseline" "$1" "$seconds" "${settings[@]}")
        echo "$plain" >>"$tries"
    done
}

# rates_of_baseline NAME: a path's rate is its best peak, so a baseline has had as many tries.
rates_of_baseline() {
    jq -se "select(length == $LOAD_PEAKS) | map(.rate) | sort |
            {best: last, median: .[length / 2 | floor]}" "$scratch/$1.tries"
}

best_stressapptest() {
    local try

    for ((try = 0; try < LOAD_PEAKS; try++)); do
        rate_of_stressapptest -m 2 -W
    done | jq -se max
}

# peak_of KIND
peak_of() {
    jq -e --arg kind "$1" '[.paths[] | select(.kind == $kind) | .bytes_per_second] | add' "$report"
}

twice() {
    jq -n "2 * $1"
}

# default_run PROVIDER PEAK_GOAL WHOLE_GOAL [PEER_GOAL]: the first two goals are those of `stream`.
default_run() {
    local rewrite puts

    has_memory "$LOAD_MIB" || return 0
    # On a shared machine the limits drift, so the tries lie on both sides of the run.
    truncate --size=0 "$scratch/memory.tries" "$scratch/stream-$1.tries"
    try_baseline "stream-$1" $((LOAD_PEAKS / 2))
    try_baseline memory $((LOAD_PEAKS / 2))
    report=$scratch/report.json
    launch "$report" "$(jq -n "$LOAD_SECONDS * $seconds")" "${LOAD_OPTIONS[@]}" --provider="$1"
    await_pass
    try_baseline memory $((LOAD_PEAKS - LOAD_PEAKS / 2))
    try_baseline "stream-$1" $((LOAD_PEAKS - LOAD_PEAKS / 2))
    puts=$(rates_of_baseline "stream-$1")
    rewrite=$(rates_of_baseline memory)
    record "$row host, peak" ratio B/s 0 "$(peak_of host)" "$(twice "$(jq .best <<<"$rewrite")")" \
        "unchecked rewrite, before and after; default-turns has the goal"
    if [[ -n ${4-} ]] && has_peer stressapptest "$row host, peak, to stressapptest"; then
        record "$row host, peak, to stressapptest" ratio B/s "$4" "$(peak_of host)" \
            "$(twice "$(best_stressapptest)")" "-W; read plus written"
    fi
    record "$row host, whole run" ratio B/s 0.35 "$(rate_of "$report" memory)" \
        "$(jq .median <<<"$rewrite")" "unchecked rewrite; bytes swept"
    record "$row stream, peak" ratio B/s "$2" "$(peak_of nic)" "$(jq .best <<<"$puts")" \
        "unchecked puts of 0.25 to 2 MiB"
    record "$row stream, whole run" ratio B/s "$3" "$(rate_of "$report" stream)" \
        "$(jq .median <<<"$puts")" "unchecked puts of 0.25 to 2 MiB"
}

# one_driving_thread BYTES_PER_SECOND
one_driving_thread() {
    record "$row" ratio B/s 1 "$("$built/bench/drive" | jq .rate)" "$1" \
        "a SIMULATION: no data moves; against the goal"
}
