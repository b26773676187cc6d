#!/usr/bin/env bash
# Runs the hardware tests from a packed folder on the stand-in, which must give no speed.
# usage: test_run.sh BUILD_FOLDER
set -euo pipefail

here=$(dirname "$0")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# expect STATUS TEXT COMMAND...
expect() {
    local status=0

    "${@:3}" >"$scratch/log" 2>&1 || status=$?
    if ((status != $1)) || ! grep -qE "$2" "$scratch/log"; then
        echo "expected status $1 and '$2' of ${*:3}, and got $status:"
        cat "$scratch/log"
        exit 1
    fi
}

"$here/pack" "$scratch/packed" "$1"
run=("$scratch/packed/run" --out="$scratch/out" --seconds=0.2)
export STANDIN_CUDA_MEMORY=160M STANDIN_HIP_GPUS=0

stages=(contract bench copies power burn-in fill faults measure)
expect 0 "passed on a stand-in.*${stages[*]}" "${run[@]}" "${stages[@]}"
if grep -E '[0-9] ?[kKMGT]?i?B?/s|in [0-9.]+ s' "$scratch/log"; then
    echo "a stand-in's figure was printed as a speed"
    exit 1
fi
CUDA_VISIBLE_DEVICES=0,1 STANDIN_CUDA_GPUS=2 expect 0 "^copies: passed" "${run[@]}" copies
[[ -s $scratch/out/copies-peer.json ]]
STANDIN_CUDA_FLIP=60 expect 1 "failed: selftest fill$" "${run[@]}" selftest fill
STANDIN_CUDA_GPUS=0 expect 1 "no GPU works here" "${run[@]}"
expect 0 "^info: passed" cat "$scratch/out/summary.txt"
STANDIN_CUDA_HANG=cuInit expect 1 "failed: ${stages[*]}$" "${run[@]}" --limit=12 "${stages[@]}"
expect 0 "^contract: stopped at its time limit" cat "$scratch/out/summary.txt"
expect 0 "^measure: not run" cat "$scratch/out/summary.txt"
STANDIN_CUDA_GPUS=0 expect 0 "^[|] gpu +[|] - [ |]+no GPU" "$here/../../bench/run" --built="$1" --rounds=1 gpu

export CUDA_VISIBLE_DEVICES=0,1 STANDIN_CUDA_GPUS=2 STANDIN_CUDA_MEMORY=32M
# What a real card would print, from a baseline that makes up a rate which no sweep can reach.
cat >"$scratch/packed/bench/gpu_copy" <<'END'
#!/bin/sh
echo '{"device": "cuda:0", "rate": 1e15}'
END
expect 3 "^[|] gpu .* >= 85% [|] MISSED" "$here/../../bench/run" --built="$scratch/packed" \
    --rounds=1 --seconds=0.1 gpu
grep -qE "^[|] gpu-peer .* >= 90% [|] MISSED" "$scratch/log"
expect 1 "^copies: failed.* pcie 0% of 1000000 GB/s unchecked; peer 0%" "${run[@]}" copies
expect 1 "^bench: failed.* 0% of a device copy's 1000000 GB/s; the goal is 85%" "${run[@]}" bench

# And from a card that stays below its power limit.
export STANDIN_NVML_WATTS=350
expect 1 "^power: failed.* up to 350 W of its limit of 400 W, at 1755 MHz" "${run[@]}" power
expect 3 "^[|] gpu-power +[|] 350 W +[|] 400 W +[|] 87[.]5% .* MISSED" "$here/../../bench/run" \
    --built="$scratch/packed" --seconds=0.05 gpu-power
STANDIN_NVML_WATTS=360 expect 0 "^power: passed" "${run[@]}" power
