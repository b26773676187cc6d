# shellcheck shell=bash
# Gives a test a folder of its own as the current one, and assertions on the file `out` there.

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch" || exit
touch out

fail() {
    echo "$1"
    cat out
    exit 1
}

# expect STATUS PATTERN COMMAND...
expect() {
    local status=0

    "${@:3}" >out 2>&1 </dev/null || status=$?
    ((status == $1)) || fail "${*:3} exited with $status, not $1"
    [[ -z $2 ]] || grep -qE -- "$2" out || fail "${*:3} did not print '$2'"
}
