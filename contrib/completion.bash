# shellcheck shell=bash
# Bash completion for gpuguard.

_gpuguard() {
    local typed=${COMP_WORDS[COMP_CWORD]} words
    COMPREPLY=()
    case $COMP_CWORD:${COMP_WORDS[1]}:${COMP_WORDS[COMP_CWORD - 1]} in
    1:*) words='check ports explain doctor controller-rule --help --version' ;;
    *:--plugstack)
        compopt -o filenames 2>/dev/null
        mapfile -t COMPREPLY < <(compgen -f -- "$typed")
        return
        ;;
    *:--timeout) return ;;
    *:check:*) words='--json --timeout' ;;
    *:ports:*) words="--json --timeout --wait $(timeout 2 squeue --me -h -t pending,running -o %A 2>/dev/null)" ;;
    *:explain:*) words=$("${COMP_WORDS[0]}" explain 2>/dev/null | cut -d' ' -f1) ;;
    *:doctor:*) words='--json --plugstack' ;;
    *:controller-rule:*) words='--plugstack' ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$typed")
}
complete -F _gpuguard gpuguard
