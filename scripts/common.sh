# shellcheck shell=sh
# Helpers shared by the scripts in this folder. Source it; don't run it.

PATH=$PATH:/usr/sbin:/sbin

say() {
    printf '%s\n' "claude-sandbox: $*" >&2
}

die() {
    say "$@"
    exit 1
}

have() {
    command -v "$1" >/dev/null 2>&1
}

is_root() {
    [ "$(id -u)" -eq 0 ]
}

as_root() {
    if is_root; then
        "$@"
    elif have sudo; then
        sudo "$@"
    else
        die "\"$*\" needs root and there is no sudo; run this again as root"
    fi
}

# Shows each line of its input in the place of the last. With wrapping off, none can take two rows.
show_latest_line() {
    LC_ALL=C sed --unbuffered 's/.*\r\(.\)/\1/; s/\x1b\[[0-9;]*m//g; s/[^[:print:]]//g' |
        while IFS= read -r line; do
            printf '\033[K\033[?7l  %s\033[?7h\r' "$line"
        done
    printf '\033[K'
}

# step WORDS COMMAND...: says one line, and shows the command's output only if it fails. A terminal
# shows the latest line meanwhile. The command cannot ask anything, so call ask_for_root first.
step() (
    say "$1"
    words=$1
    shift
    log=$(mktemp "${TMPDIR:-/tmp}/claude-sandbox-XXXXXX.log") || exit
    trap 'rm -f "$log"; exit 130' HUP INT TERM
    if [ -t 2 ] && [ "${TERM:-dumb}" != dumb ]; then
        # A pipeline's status is its last command's, so this one's comes by another descriptor.
        status=$({ { "$@" </dev/null 2>&1 8>&- && echo 0 >&8 || echo $? >&8; } |
            tee "$log" | show_latest_line >&2; } 8>&1)
    else
        "$@" </dev/null >"$log" 2>&1 && status=0 || status=$?
    fi
    if [ "${status:-1}" -eq 0 ]; then
        rm -f "$log"
        exit 0
    fi
    cat "$log" >&2
    say "$words: this failed, and its log is kept in $log"
    exit "${status:-1}"
)

# ask_for_root PURPOSE: lets sudo ask for its password where the user can see the question.
ask_for_root() {
    is_root || have sudo || die "$1 needs root and there is no sudo; run this again as root"
    as_root true
}
