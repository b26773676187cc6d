# shellcheck shell=bash disable=SC2034,SC2154
# Rows for `pgstress report` on a large fleet's reports.

readonly FLEET_REPORTS=5000

# merge_fleet SECONDS MIB NODES_IN_A_JOB: the reports are copies of a sample with eight GPUs.
merge_fleet() {
    local folder=$scratch/fleet-$3 elapsed kib note

    if [[ ! -d $folder ]]; then
        rm -rf "$scratch"/fleet-*
        mkdir "$folder"
        jq --indent 1 --argjson partners $(($3 - 1)) -f "$ROOT/bench/rows/fleet.jq" \
            "$ROOT/tests/fleet/samples/0.2.0/gpus.json" |
            awk -v folder="$folder" -v count=$FLEET_REPORTS -v job="$3" -f "$ROOT/bench/rows/fleet.awk"
        sync -f "$folder"
    fi
    command time -f '%e %M' -o "$scratch/usage" "$built/pgstress" report "$folder" >"$scratch/log" ||
        die "$row: $(tail -1 "$scratch/log")"
    grep -q "^PASS: $FLEET_REPORTS of" "$scratch/log" || die "$row: not every report was read"
    read -r elapsed kib <"$scratch/usage"
    note="$FLEET_REPORTS reports of $(($(stat -c %s "$folder/gpu0000.json") / 1024)) KiB"
    record "$row time" ceiling s 1 "$elapsed" "$1" "$note"
    record "$row memory" limit B $(($2 << 20)) $((kib << 10))
}
