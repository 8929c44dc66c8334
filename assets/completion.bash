# shellcheck shell=bash
# Completion for claude-sandbox. `claude-sandbox generate bash` appends _claude_sandbox_describe,
# which sets `commands`, and for a command and an option, `options`, `operands` and `values`.

# _claude_sandbox_offer WHAT WORD
_claude_sandbox_offer() {
    local sessions=${XDG_STATE_HOME:-$HOME/.local/state}/claude-sandbox/${1#@}
    case $1 in
    @any) ;;
    @file) compopt -o default ;;
    @folder) compopt -o dirnames ;;
    @*) mapfile -t COMPREPLY < <(cd "$sessions" 2>/dev/null && compgen -d -- "$2") ;;
    *) mapfile -t COMPREPLY < <(compgen -W "$1" -- "$2") ;;
    esac
}

_claude_sandbox() {
    local word=$2 option=$3 commands='' options='' operands='' values='' earlier
    COMPREPLY=()
    # bash splits --name=value into three words.
    [[ $option == = ]] && option=${COMP_WORDS[COMP_CWORD - 2]}
    [[ $word == = ]] && word=
    for earlier in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [[ $earlier == -- ]] && return 0
    done

    _claude_sandbox_describe "${COMP_WORDS[1]}" "$option"
    if ((COMP_CWORD == 1)) && [[ $word == -* ]]; then
        _claude_sandbox_offer '--help --version' "$word"
    elif ((COMP_CWORD == 1)) || [[ ${COMP_WORDS[1]} == help ]]; then
        _claude_sandbox_offer "$commands" "$word"
    elif [[ $values ]]; then
        _claude_sandbox_offer "$values" "$word"
    elif [[ $word == -* ]]; then
        _claude_sandbox_offer "$options" "$word"
    else
        _claude_sandbox_offer "$operands" "$word"
    fi
}

complete -F _claude_sandbox claude-sandbox
