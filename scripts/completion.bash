# shellcheck shell=bash
# Bash completion for orphan-sweep. Commands and options come from the program's own help.

_orphan_sweep() {
    local program=$1 current=$2 previous=$3 command='' word words
    COMPREPLY=()
    words=$("$program" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z-]*\).*/\1/p')
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        if [[ -z $command && $'\n'$words$'\n' == *$'\n'"$word"$'\n'* ]]; then
            command=$word
        fi
    done

    # With no suggestion, as for an option's value, Bash offers file names.
    local help
    help=$("$program" ${command:+"$command"} --help)
    if [[ $previous == -c || ($previous == --* && $help == *" $previous "[A-Z]*) ]]; then
        return
    elif [[ $current == -* ]]; then
        words=$(sed -n 's/^  .\{3\} \(--[a-z-]*\).*/\1/p' <<< "$help")
    elif [[ $command ]]; then
        return
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _orphan_sweep orphan-sweep
