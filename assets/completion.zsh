# `claude-sandbox generate zsh` puts _claude_sandbox_describe above this, which sets `names`, and
# for a command, `specs`.

_claude_sandbox_sessions() {
    local expl
    local -a ids=(${XDG_STATE_HOME:-$HOME/.local/state}/claude-sandbox/$1/*(N:t))
    _wanted sessions expl session compadd -a ids
}

_claude_sandbox() {
    local -a names specs
    _claude_sandbox_describe "$words[2]"
    if ((CURRENT == 2)) && [[ $PREFIX == -* ]]; then
        compadd -- --help --version
    elif ((CURRENT == 2)) || [[ $words[2] == help ]]; then
        _describe command names
    elif (($words[(i)--] >= CURRENT && $#specs)); then
        shift words
        ((CURRENT--))
        _arguments : $specs
    fi
}

_claude_sandbox "$@"
