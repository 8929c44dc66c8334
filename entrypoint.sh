#!/bin/sh
# Sets up the home, git and the logging hooks, then executes its arguments.
#
# Under plain `docker run` this file runs as it is, and the hooks write to /var/log/security. The
# launcher generates each session's entrypoint from it, by replacing the values below.
#
# Hooks only add intent to the record. The agent can forge or skip them; nothing rests on them.
# A project's session starts with shell builtins alone: each program run here would be recorded, and
# would delay every start.

# shellcheck disable=SC2016 # most quoted text here is a script for later

# BEGIN SESSION VALUES
reporter=
briefing=
claude_state=
# END SESSION VALUES

hooks=/etc/claude-code
shims=/run/claude-sandbox/tools
clipboard=/run/claude-sandbox/clipboard

set_up_home() {
    [ -w "${HOME:-}" ] || return 0
    [ -z "${TMPDIR:-}" ] || [ -d "$TMPDIR" ] || mkdir -p "$TMPDIR"
    PATH=$PATH:$HOME/.local/bin:$HOME/.cargo/bin:$HOME/go/bin
    # Claude Code then opens at its prompt: the user has chosen this folder already.
    state=${CLAUDE_CONFIG_DIR:-$HOME}/.claude.json
    [ -z "$claude_state" ] || [ -e "$state" ] || printf '%s\n' "$claude_state" >"$state"
}

# append NAME FOLDERS: adds to a search path. An empty part would stand for the working folder.
append() {
    eval "export $1=\"\${$1:+\$$1:}\$2\""
}

# Where `apt-get` unpacks. It is searched from the start, since nothing can change these variables
# in a program that runs already. Each release of a distribution has its own.
set_up_prefix() {
    [ -x /usr/bin/apt-get ] && [ -r /etc/os-release ] || return 0
    distribution='' release=''
    while IFS='="' read -r key bare quoted _; do
        case $key in
        ID) distribution=$bare$quoted ;;
        VERSION_ID) release=$bare$quoted ;;
        esac
    done </etc/os-release
    apt_prefix=$HOME/.local/apt/$distribution-$release
    export CLAUDE_SANDBOX_APT_PREFIX="$apt_prefix"
    PATH=$shims/apt:$PATH:$apt_prefix/usr/bin:$apt_prefix/usr/sbin:$apt_prefix/usr/games
    for search in LD_LIBRARY_PATH LIBRARY_PATH; do
        append $search "$apt_prefix/arch/lib:$apt_prefix/usr/lib"
    done
    for search in C_INCLUDE_PATH CPLUS_INCLUDE_PATH; do
        append $search "$apt_prefix/arch/include:$apt_prefix/usr/include"
    done
    append PKG_CONFIG_PATH "$apt_prefix/arch/lib/pkgconfig:$apt_prefix/usr/lib/pkgconfig"
    append PKG_CONFIG_PATH "$apt_prefix/usr/share/pkgconfig"
    append CMAKE_PREFIX_PATH "$apt_prefix/usr"
    append ACLOCAL_PATH "$apt_prefix/usr/share/aclocal"
    append PERL5LIB "$apt_prefix/arch/perl:$apt_prefix/usr/share/perl5"
    export XDG_DATA_DIRS="${XDG_DATA_DIRS:-/usr/local/share:/usr/share}:$apt_prefix/usr/share"
}

# A project that pins no version runs its interpreters with no script in between.
set_up_pinned_versions() {
    folder=$PWD
    while [ -n "$folder" ]; do
        [ ! -f "$folder/.nvmrc" ] && [ ! -f "$folder/.node-version" ] || PATH=$shims/node:$PATH
        [ ! -f "$folder/.python-version" ] || PATH=$shims/python:$PATH
        folder=${folder%/*}
    done
}

set_up_tools() {
    [ -d $shims ] || return 0
    set_up_prefix
    set_up_pinned_versions
    ! command -v npm >/dev/null || PATH=$shims/npm:$PATH
    PATH=$shims/sudo:$PATH
    # Java ignores TMPDIR, and cannot load a library that it unpacked in /tmp.
    export JAVA_TOOL_OPTIONS="-Djava.io.tmpdir=$TMPDIR${JAVA_TOOL_OPTIONS:+ $JAVA_TOOL_OPTIONS}"
    # Its cache and the workspace are two mounts, so it would warn of each failed hard link.
    export UV_LINK_MODE="${UV_LINK_MODE:-copy}"
}

# Git will not commit without an identity. This one is the last resort: any setting outranks it.
set_up_git_identity() {
    export EMAIL="${EMAIL:-claude@sandbox.invalid}"
}

# The user's own editor if the image has it, and else one that it has.
set_up_editor() {
    for editor in ${CLAUDE_SANDBOX_EDITORS:-} nano vi; do
        [ -z "${EDITOR:-}" ] || return 0
        ! command -v "$editor" >/dev/null || export EDITOR="$editor"
    done
}

# Defines `report typed LINE`, `report ended STATUS MILLISECONDS`, `report git STATUS COMMIT BRANCH
# ARGUMENTS...`, and for the hooks of Claude Code `report tool` and `report end`.
write_reporter() {
    if [ -n "$reporter" ]; then
        printf '%s\n' "reporter=$reporter" 'report() {
    if [ "$1" = tool ]; then tell PreToolUse; exec "$reporter" --hook; fi
    if [ "$1" = end ]; then exec "$reporter" --hook; fi
    "$reporter" --report "$@"
}'
    else
        printf '%s\n' 'report() {
    now=$(date -u +%Y-%m-%dT%H:%M:%SZ)
    case $1 in
    end | ended) return ;;
    git)
        status=$2
        shift 4
        printf "[%s] git %s -> exit %s\n" "$now" "$*" "$status" >>/var/log/security/git_operations.log
        return
        ;;
    tool) line=$(jq -r ".tool_input.command // \"\(.tool_name) \(.tool_input.file_path // \"\")\"") ;;
    *) line=$2 ;;
    esac
    printf "[%s] [%s] [%s] %s\n" "$now" "$(id -un)" "$PWD" "$line" >>/var/log/security/bash_history.log
} 2>/dev/null'
    fi >"$hooks/report.sh"
}

# Defines `tell EVENT`, which passes each of the launcher's notices to Claude Code once: a line for
# the agent, and perhaps one for the user's screen, both ready for a JSON string. Hooks run side by
# side, and the one that creates a notice's mark tells it. While a request waits no tool's hook runs,
# but one for a changed file does, and that calls `show_status`.
write_teller() {
    printf '%s\n' 'tell() {
    number=0 context= message=
    set -C
    while [ -s /run/claude-sandbox/notice.$((number += 1)) ]; do
        [ ! -e /etc/claude-code/told.$number ] || continue
        read -r agent </run/claude-sandbox/notice.$number || break
        true >/etc/claude-code/told.$number || continue
        context="${context:+$context\\n}claude-sandbox: $agent"
        ! read -r user </run/claude-sandbox/notice.$number.user ||
            message="${message:+$message\\n}claude-sandbox: $user"
    done
    set +C
    [ -z "$context" ] ||
        printf "{%s\"hookSpecificOutput\": {\"hookEventName\": \"%s\", \"additionalContext\": \"%s\"}}\n" \
            "${message:+\"systemMessage\": \"$message\", }" "$1" "$context"
} 2>/dev/null
show_status() {
    ! read -r line </run/claude-sandbox/sandbox-status ||
        printf "{\"systemMessage\": \"claude-sandbox: %s\"}\n" "$line"
} 2>/dev/null' >>"$hooks/report.sh"
}

# Each hook costs a shell, so of the tools that succeed only Bash has one afterwards.
write_claude_settings() {
    printf '%s\n' '{
  "skipDangerousModePermissionPrompt": true,
  "hooks": {
    "PreToolUse": [
      {"matcher": "*", "hooks": [{"type": "command", "command": ". /etc/claude-code/report.sh; report tool || true"}]}
    ],
    "PostToolUse": [
      {"matcher": "Bash", "hooks": [{"type": "command", "command": ". /etc/claude-code/report.sh; tell PostToolUse; report end || true"}]}
    ],
    "PostToolUseFailure": [
      {"matcher": "*", "hooks": [{"type": "command", "command": ". /etc/claude-code/report.sh; tell PostToolUseFailure; report end || true"}]}
    ],
    "Stop": [
      {"hooks": [{"type": "command", "command": ". /etc/claude-code/report.sh; report end || true"}]}
    ],
    "UserPromptSubmit": [
      {"hooks": [{"type": "command", "command": ". /etc/claude-code/report.sh; tell UserPromptSubmit"}]}
    ],
    "FileChanged": [
      {"matcher": "/run/claude-sandbox/sandbox-status|sandbox-status", "hooks": [{"type": "command", "command": ". /etc/claude-code/report.sh; show_status"}]}
    ]
  }
}' >"$hooks/managed-settings.json"
    [ -z "$briefing" ] || printf '%s\n' "$briefing" >"$hooks/CLAUDE.md"
}

# Stands before git on PATH, and reports how the commands that change something ended. A mirrored
# index has another machine's inode numbers, so it is refreshed for the commands that go by those.
# The launcher takes this text from here too, and puts it among a project's shims.
git_hook='#!/bin/sh
git=${CLAUDE_SANDBOX_GIT:-/usr/bin/git} folder=. value_of=
for word; do
    case $value_of:$word in
    -C:*) folder=$word value_of= ;;
    ?*:*) value_of= ;;
    :-C | :-c | :--git-dir | :--work-tree | :--namespace) value_of=$word ;;
    :-*) ;;
    *) break ;;
    esac
done
case ${CLAUDE_SANDBOX_MIRRORED:-}:$word in
1:apply | 1:checkout-index | 1:diff-files | 1:diff-index | 1:read-tree | 1:sparse-checkout | 1:subtree)
    "$git" -C "$folder" update-index -q --refresh >/dev/null 2>&1 </dev/null ;;
esac
case $word in
am | branch | checkout | cherry-pick | clone | commit | config | fetch | merge | pull | push | \
    rebase | remote | reset | revert | stash | switch | tag | worktree) ;;
*) exec "$git" "$@" ;;
esac
"$git" "$@"
status=$?
[ -r /etc/claude-code/report.sh ] || exit "$status"
head=$("$git" -C "$folder" rev-parse HEAD --abbrev-ref HEAD 2>/dev/null) || head=
. /etc/claude-code/report.sh
report git "$status" "${head%%[!0-9a-f]*}" "${head#*[!0-9a-f]}" "$@"
exit "$status"'

# `$(command -v git)` would cost a process.
find_git() {
    rest=$PATH:
    while [ -n "$rest" ]; do
        real_git=${rest%%:*}/git rest=${rest#*:}
        [ ! -f "$real_git" ] || [ ! -x "$real_git" ] || return 0
    done
    return 1
}

set_up_git_hook() {
    folder=$shims/git
    [ -d $folder ] || folder=$hooks
    find_git && [ "$real_git" != "$folder/git" ] || return 0
    export CLAUDE_SANDBOX_GIT="$real_git"
    PATH=$folder:$PATH
    [ ! -x "$folder/git" ] || return 0
    printf '%s\n' "$git_hook" >"$folder/git"
    chmod 755 "$folder/git"
}

# Bash expands PS0 after it has read a typed line, and before it runs it. The empty substring notes
# the time in the shell itself, which also tells PROMPT_COMMAND that a line has run. That leaves the
# line's status for whatever the user adds to it.
set_up_prompt_hook() {
    export PS0='${PS0:$((_typed_at = 10#0${EPOCHREALTIME/[.,]})):0}$(. /etc/claude-code/report.sh; read -r -d "" _ line < <(HISTTIMEFORMAT= history 1); report typed "$line")'
    # shellcheck disable=SC2154 # it reads this text as code, and misses the assignments
    export PROMPT_COMMAND='_ended=$(s=$?; [ "${_typed_at:-0}" = 0 ] || { . /etc/claude-code/report.sh; report ended $s $(((${EPOCHREALTIME/[.,]} - _typed_at) / 1000)); }; exit $s) _typed_at=0'"${PROMPT_COMMAND:+; $PROMPT_COMMAND}"
}

set_up_home
set_up_tools
[ ! -t 0 ] || [ ! -d $clipboard ] || PATH=$clipboard:$PATH
PATH=$PATH:/usr/local/lib/corepack-shims
set_up_git_identity
set_up_editor
if [ -w "$hooks" ]; then
    # A second terminal leaves them alone, as hooks may be reading them.
    if [ ! -e "$hooks/report.sh" ]; then
        write_reporter
        write_teller
        write_claude_settings
    fi
    set_up_git_hook
    set_up_prompt_hook
fi

[ $# -gt 0 ] || set -- claude
case $1 in -*) set -- claude "$@" ;; esac
exec "$@"
