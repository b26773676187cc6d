# Bash completion for pgstress. It needs nothing of the bash-completion package.

# Bash splits COMP_WORDS at = and :, so this reads the line itself. $2 is the end of the last word,
# which is all that a completion replaces.
_pgstress() {
    local -A offers=(
        # %ROWS%
    )
    local line=${COMP_LINE:0:COMP_POINT} words word command='' option='' current key item choices

    # The full stop stands for the cursor, so that there is a last word even after a blank. A
    # backslash keeps a blank within its word.
    # shellcheck disable=SC2162
    read -a words <<<"$line."
    current=${words[-1]%.}
    for word in "${words[@]:1:${#words[@]}-2}"; do
        if [[ -z $option && -z $command && -n ${offers[options:$word]+set} ]]; then
            command=$word
        fi
        option=${offers[values:$word]+$word}
    done

    if [[ $current == --*=* ]]; then
        key=values:${current%%=*}
    elif [[ -n $option ]]; then
        key=values:$option
    elif [[ $current == -* || -z ${offers[operands:$command]} ]]; then
        key=options:$command
    else
        key=operands:$command
    fi

    COMPREPLY=()
    if [[ ${offers[$key]-} == FILE ]]; then
        compopt -o default 2>/dev/null
        return 0
    fi
    item=${current##*[=,]}
    IFS=' ' read -ra choices <<<"${offers[$key]-}"
    for word in "${choices[@]}"; do
        [[ $word != "$item"* ]] || COMPREPLY+=("${2%"$item"}$word")
    done
    [[ ${COMPREPLY[*]} != *= ]] || compopt -o nospace 2>/dev/null
    return 0
}

complete -F _pgstress pgstress
