#!/usr/bin/env bash
# test_burn_in.sh PGSTRESS: the example batch script on one node, with stand-ins for Slurm's
# commands. ./slurm tries it under the real ones.
set -euo pipefail

script=$(readlink -f "$(dirname "$0")/../../packaging/examples/burn-in.sbatch")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export PATH=$scratch:$PATH PGSTRESS=$1 PGSTRESS_GRACE=1
export SLURM_JOB_ID=7 SLURM_JOB_NUM_NODES=1 SLURM_JOB_NODELIST=s1 SLURMD_NODENAME=s1

cat >scontrol <<'END'
#!/bin/sh
[ "$1" = update ] && exec printf '[%s]' "$@"
echo '   JOB_GRES=gpu:a100:16,nic:4,gpu:8'
END
# It rewrites the report with the filter in EDIT, and never ends if FROZEN is set.
cat >srun <<'END'
#!/bin/sh
echo "$@" >step
while [ "$1" != sh ]; do shift; done
"$@"
jq "${EDIT:-.}" pgstress-7/s1.json >edited && mv edited pgstress-7/s1.json
[ -z "$FROZEN" ] || exec sleep 600
END
chmod +x scontrol srun

fail() {
    echo "$1"
    cat out
    exit 1
}

# burn_in STATUS ARGUMENT...
burn_in() {
    local status=0

    rm -rf pgstress-7
    timeout 90 "$script" --devices=host --memory=16M --workloads=memory --duration=0.2 "${@:2}" \
        >out 2>&1 || status=$?
    ((status == $1)) || fail "the script exited with $status, not $1"
}

FROZEN=yes burn_in 0
grep -q -e '--gpus=24 ' step || fail "the step does not ask for the job's GPUs: $(<step)"
! grep -q ^scontrol out || fail "a healthy node is drained"

burn_in 4 --inject=flip
! grep -q ^scontrol out || fail "a node is drained for an injected fault"

export REASON="it's \"bad\"; \$(touch a) \`touch b\` \\"
# shellcheck disable=SC2016
EDIT='(., .nodes[0]) += {verdict: "fail", reason: ($ENV.REASON + "\nscontrol")} |
    .nodes[0].drain = true' burn_in 4
heard=$(eval "$(grep ^scontrol out)")
[[ $heard == "[update][NodeName=s1][State=DRAIN][Reason=pgstress: "*"$REASON"?"scontrol]" ]] ||
    fail "scontrol was given: $heard"
