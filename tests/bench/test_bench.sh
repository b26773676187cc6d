#!/usr/bin/env bash
# Holds how the benchmark judges and counts. It asserts no speed.
# usage: test_bench.sh BUILD_FOLDER
set -euo pipefail

command -v jq >/dev/null || { echo "skipped: no jq" && exit 77; }
built=$1
bench=$(dirname "$0")/../../bench
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# expect STATUS TEXT COMMAND...
expect() {
    local status=0

    "${@:3}" >"$scratch/out" 2>"$scratch/err" || status=$?
    if ((status != $1)) || ! cat "$scratch/out" "$scratch/err" | grep -E "$2" >/dev/null; then
        echo "expected status $1 and '$2' of ${*:3}, and got $status:"
        cat "$scratch/out" "$scratch/err"
        exit 1
    fi
}

# table KIND GOAL VALUE...: each against a reference of 100.
table() {
    printf "figure\t$1\ts\t$2\t%s\t100\t\n" "${@:3}" | jq -nrR -f "$bench/table.jq"
}

expect 0 ' met ' table ratio 0.95 10 95 96
expect 0 ' MISSED ' table ratio 0.95 10 94 999
expect 0 ' met ' table ceiling 1.2 120
expect 0 ' MISSED ' table ceiling 1.2 121
expect 0 ' met ' table near 0.1 91
expect 0 ' MISSED ' table near 0.1 89
expect 0 ' MISSED ' table near 0.1 111
expect 0 '98 of 100 .* met ' table count 98 98
expect 0 ' MISSED ' table count 98 97
expect 0 '50 of 100[ |]*$' table count 0 50

expect 0 '^. big-scale . - [ |]+skipped: it needs' "$bench/run" --built="$built" --big=999999 --rounds=1 \
    big-scale
expect 2 'whole number' "$bench/run" --built="$built" --big=0
expect 0 '"rate": [1-9]' "$built/bench/baseline" memory 0.01
expect 0 '"rate": [1-9]' "$built/bench/drive"

# periods RATE[:peak]...: each lasts 4 s, of which the command runs 1 s in a peak and 3 s otherwise.
periods() {
    printf '%s\n' "$@" | jq -R 'split(":") | {began: 0, stopped: (if .[1] then 1 else 3 end),
                                             ended: 4, rate: (.[0] | tonumber), peak: (length > 1)}' |
        jq -sc -f "$bench/rows/turns.jq"
}

expect 0 '"best":30,"share":0.25' periods 99 10:peak 30:peak 99 20:peak 40:peak 99 99 25:peak
expect 5 'no memory peak' periods 99 99

# The command goes on only when its line has been read, so nothing here depends on time.
# shellcheck disable=SC2016
TERM=dumb expect 7 '"peak": true' "$built/bench/turns" bash -c '
    trap "((++turns))" CONT
    await_turns() { turns=0; while ((turns < 3)); do sleep 0.01; done; }
    [[ -t 2 && $TERM != dumb ]] || exit
    printf "\rmixed"; await_turns
    printf "\r1s left, memory peak, 1 GiB held"; await_turns
    printf "\rfabric peak"; await_turns
    exit 7'
cp "$scratch/out" "$scratch/periods"
expect 0 '^."peaks":1,' jq -sc -f "$bench/rows/turns.jq" "$scratch/periods"
expect 0 '^true$' jq -s '(first.peak or last.peak | not) and
    all(.began <= .stopped and .stopped < .ended and .rate > 0)' "$scratch/periods"
expect 127 'no-such-command' "$built/bench/turns" no-such-command
# shellcheck disable=SC2016
expect 1 'ended by signal 9' "$built/bench/turns" sh -c 'kill -KILL $$'

expect 1 'never held that much' "$built/bench/flip" 1 1 16 true

if [[ ! -e /proc/$$/task/$$/children ]]; then
    echo "skipped the flip: this kernel does not list a process's children"
    exit 77
fi
# The one flip ends the run, so nothing here depends on time.
expect 0 '^FAIL' "$built/bench/flip" 1 1 32 "$built/pgstress" --quiet --devices=host --workers=2 \
    --threads=1 --memory=32M --workloads=memory --fail-fast --json="$scratch/report.json"
cp "$scratch/out" "$scratch/flips"

# caught FILTER: counts the flips, as changed by the filter, that the report has.
caught() {
    jq --slurpfile flips <(jq "$1" "$scratch/flips") -f "$bench/rows/flips.jq" "$scratch/report.json"
}

expect 0 '^1$' caught .
expect 0 '^0$' caught '.address += "0"'
expect 0 '^0$' caught '.pid = 1'
