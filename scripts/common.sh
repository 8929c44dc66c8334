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
