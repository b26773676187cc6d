# Writes `count` reports into `folder` from fleet.jq's template, in jobs of `job` nodes.
BEGIN { RS = "@" }
{ piece[NR] = $0 }
END {
    for (node = 0; node < count; node++) {
        file = sprintf("%s/gpu%04d.json", folder, node)
        first = node - node % job
        partner = node
        for (i = 1; i <= NR; i++) {
            if (piece[i] == "node")
                printf "gpu%04d", node >file
            else if (piece[i] == "partner")
                printf "gpu%04d", first + ++partner % job >file
            else if (piece[i] == "run")
                printf "run-%d", first >file
            else
                printf "%s", piece[i] >file
        }
        close(file)
    }
}
