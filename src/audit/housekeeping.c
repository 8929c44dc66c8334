#include "audit/housekeeping.h"

#include <fnmatch.h>
#include <string.h>

#include "audit/classify.h"
#include "audit/describe.h"
#include "base/path.h"
#include "base/record.h"
#include "base/text.h"
#include "protocol/init.h"

#define NAME_BYTES "abcdefghijklmnopqrstuvwxyz0123456789-"
#define PATH_BYTES NAME_BYTES "ABCDEFGHIJKLMNOPQRSTUVWXYZ/._"
#define TOOL_HOOK ". /etc/claude-code/report.sh; report tool || true"
#define GIT_LIST_ALTERNATES                                                                        \
    "core.alternateRefsCommand=f() { git --git-dir=\"$1\" for-each-ref --format='%(objectname)'; " \
    "}; f"
#define GUARD_FOLDER "/home/claude/.claude/rm-guard/"

enum {
    FINGERPRINT_DIGITS = 32,
    KNOWN_CODE_MAX = 16384, /* taking names out is quadratic, and no known code is longer */
    MANY_GIT_SETTINGS = 20,
    HEAD_QUERY_WORDS = 7,
};

/* Of Claude Code 2.1.358's shell code, as fingerprint() sees it. Other code is shown in full. */
static const char *const known_wrappers[] = {
    "97f47d43d34788b70f3ee5059c0d7ee2",
    NULL,
};
static const char *const known_scripts[] = {
    "676bc34a153b66d5e01e01623b6c7def", /* prints the environment */
    "5f3157b57c90484c420350c1f3593363", /* makes the shell's snapshot */
    "19e30d634ec7a5675be449f18b8396d4", /* the same, without a .bashrc */
    NULL,
};

/* A hash of shell code without the random names in it. */
static struct digest fingerprint(const char *code, size_t length)
{
    AUTO_FREE char *text = xstrndup(code, length);

    for (const char *const *mark = WORDS("/snapshot-bash-", "/rm-guard/");
         *mark && length <= KNOWN_CODE_MAX; mark++) {
        for (char *at = text; (at = strstr(at, *mark));) {
            at += strlen(*mark);
            const char *rest = at + strspn(at, NAME_BYTES);
            memmove(at, rest, strlen(rest) + 1);
        }
    }
    struct digest digest = digest_sha256(text, strlen(text));
    digest.hex[FINGERPRINT_DIGITS] = '\0';
    return digest;
}

static const char *word_at(const cJSON *item)
{
    return item && cJSON_IsString(item) ? item->valuestring : "";
}

static bool runs(const cJSON *exec, const char *program)
{
    const char *path = json_text_or(exec, "path", "");

    return trait_is_system_path(path) && text_equal(path_name(path), program);
}

/* The code in `bash -c [-l] CODE`, or NULL. */
static const char *shell_code(const cJSON *exec)
{
    const cJSON *word = json_first(json_get(exec, "argv"));

    if (!word || !text_equal(word_at(word->next), "-c") || !runs(exec, "bash"))
        return NULL;
    word = word->next->next;
    if (word && text_equal(word_at(word), "-l"))
        word = word->next;
    return word && !word->next ? word_at(word) : NULL;
}

/* Appends a shell word that needs no expansion, and returns its end; NULL for any other. */
static const char *read_literal(const char *at, struct buf *word)
{
    while (*at && !strchr(" \t\n;&|<>)", *at)) {
        const bool quoted = *at == '\'' || *at == '"';
        const size_t length = strcspn(at + quoted, *at == '\''  ? "'"
                                                   : *at == '"' ? "\"$`\\"
                                                                : " \t\n;&|<>()'\"$`\\*?[{~#");
        if (quoted ? at[1 + length] != *at : length == 0)
            return NULL;
        buf_add(word, at + quoted, length);
        at += length + (quoted ? 2 : 0);
    }
    return at;
}

static bool is_wrapper_end(const char *rest)
{
    if (text_starts(rest, " < /dev/null"))
        rest = text_after(rest, " < /dev/null");
    rest = text_after(rest, " && pwd -P >| /");
    return rest && text_ends(rest, "-cwd") && rest[strspn(rest, PATH_BYTES)] == '\0';
}

bool housekeeping_unwrap(const cJSON *exec, struct buf *command, struct shell_wrapper *wrapper)
{
    const char *code = shell_code(exec);
    const char *eval = code ? strstr(code, " && eval ") : NULL;
    const size_t start = command->length;

    if (!eval)
        return false;
    const char *rest = read_literal(text_after(eval, " && eval "), command);
    if (!rest || !is_wrapper_end(rest)) {
        buf_truncate(command, start);
        return false;
    }
    wrapper->text = code;
    wrapper->length = (size_t)(eval - code);
    wrapper->fingerprint = fingerprint(code, wrapper->length);
    wrapper->known = text_in(wrapper->fingerprint.hex, known_wrappers);
    return true;
}

static bool matches_any(const char *text, const char *const *patterns)
{
    for (; *patterns; patterns++) {
        if (fnmatch(*patterns, text, 0) == 0)
            return true;
    }
    return false;
}

/* No value here is free to name a program. */
static bool is_harmless_git_setting(const char *setting)
{
    return text_in(strchr(setting, '='), WORDS("=false", "=never")) ||
           text_in(setting, WORDS("core.hooksPath=/dev/null", "core.fsmonitor=", "core.askPass=",
                                  "safe.bareRepository=explicit", "format.pretty=medium",
                                  "mailmap.blob=", "gc.auto=0",
                                  "core.alternateRefsCommand=", (GIT_LIST_ALTERNATES)));
}

/* Queries, and snapshots that move no branch. */
static bool is_harmless_git_command(const cJSON *word)
{
    const bool query = text_in(word_at(word), WORDS("ls-files", "status", "rev-parse", "log",
                                                    "diff-tree", "check-ignore"));
    AUTO_BUF struct buf line = {0};

    for (; word; word = word->next) {
        if (text_starts(word_at(word), "--ou") || text_starts(word_at(word), "--ext"))
            return false;
        buf_add_text(&line, line.length > 0 ? " " : "");
        text_shell_quote(&line, word_at(word));
    }
    return query ||
           matches_any(buf_text(&line),
                       WORDS("--version", "remote", "write-tree", "commit-tree * -m snapshot",
                             "update-index --add --remove -z --stdin", "config --get *",
                             "config --includes -z --show-scope --list", "remote get-url *",
                             "symbolic-ref --short HEAD", "branch --show-current",
                             "worktree list *"));
}

static bool is_git_errand(const cJSON *word)
{
    bool hooks_off = false;

    for (; word && word->next && *word_at(word) == '-'; word = word->next) {
        if (text_equal(word_at(word), "-C")) {
            word = word->next;
            continue;
        }
        if (text_in(word_at(word), WORDS("--no-optional-locks", "--literal-pathspecs")))
            continue;
        if (!text_equal(word_at(word), "-c") || !is_harmless_git_setting(word_at(word->next)))
            return false;
        word = word->next;
        hooks_off |= text_equal(word_at(word), "core.hooksPath=/dev/null");
    }
    return hooks_off && is_harmless_git_command(word);
}

bool housekeeping_shorten_git(const cJSON *exec, struct buf *out)
{
    const cJSON *name = json_first(json_get(exec, "argv"));
    int settings = 0;

    if (!name || !runs(exec, "git"))
        return false;
    const cJSON *word = name->next;
    for (; word && text_equal(word_at(word), "-c") && is_harmless_git_setting(word_at(word->next));
         word = word->next->next)
        settings++;
    if (settings < MANY_GIT_SETTINGS)
        return false;
    buf_printf(out, "git [%d settings that run nothing]", settings);
    for (; word; word = word->next) {
        buf_add_char(out, ' ');
        text_shell_quote(out, word_at(word));
    }
    return true;
}

static bool is_exactly(const cJSON *exec, const char *const *lines)
{
    AUTO_BUF struct buf line = {0};

    describe_words(&line, json_get(exec, "argv"));
    return text_in(buf_text(&line), lines);
}

/* Claude Code's built-in ripgrep, without the options that make it run a program. */
static bool lists_files(const cJSON *word)
{
    bool lists = false;

    if (!text_equal(word_at(word), "rg"))
        return false;
    for (; word; word = word->next) {
        if (text_starts(word_at(word), "--pre") || text_starts(word_at(word), "--hostname") ||
            text_in(word_at(word), WORDS("-e", "--regexp")))
            return false;
        lists |= text_in(word_at(word), WORDS("--files", "--version"));
    }
    return lists;
}

bool housekeeping_is_agent(const cJSON *exec)
{
    return runs(exec, "claude") && event_is_argv0_accurate(exec);
}

bool housekeeping_is_errand(const cJSON *exec)
{
    const cJSON *name = json_first(json_get(exec, "argv"));
    const char *code = shell_code(exec);

    if (code)
        return text_in(fingerprint(code, strlen(code)).hex, known_scripts);
    if (name && runs(exec, "git"))
        return is_git_errand(name->next);
    if (runs(exec, "sh"))
        return is_exactly(exec, WORDS("/bin/sh -c '" TOOL_HOOK "'"));
    return (runs(exec, "claude") || text_equal(json_text(exec, "path"), "/proc/self/exe")) &&
           lists_files(name);
}

bool housekeeping_is_part_of_errand(const cJSON *exec)
{
    const char *name = word_at(json_first(json_get(exec, "argv")));

    if (text_equal(json_text(exec, "path"), WIRE_INIT_PATH))
        return is_exactly(exec, WORDS(WIRE_INIT_PATH " --hook"));
    return housekeeping_is_errand(exec) ||
           (runs(exec, name) &&
            is_exactly(exec, WORDS("env", "id -u",
                                   "run-parts --list --regex '^[a-zA-Z0-9_][a-zA-Z0-9._-]*\\.sh$' "
                                   "/etc/profile.d")));
}

bool housekeeping_is_guard_probe(const cJSON *exec)
{
    const cJSON *name = json_first(json_get(exec, "argv"));
    const char *rest = text_after(json_text_or(exec, "path", ""), GUARD_FOLDER);

    return rest && text_equal(rest + strspn(rest, NAME_BYTES), "/rm") && name && name->next &&
           text_equal(word_at(name->next), "-f") && !name->next->next;
}

bool housekeeping_is_set_up(const cJSON *exec)
{
    const cJSON *name = json_first(json_get(exec, "argv"));

    if (json_integer(exec, "ppid") > 1)
        return runs(exec, "mkdir") || runs(exec, "chmod");
    return name && runs(exec, "sh") && text_equal(word_at(name->next), WIRE_ENTRYPOINT_PATH);
}

struct digest housekeeping_git_arguments(const cJSON *exec)
{
    const cJSON *name = json_first(json_get(exec, "argv"));
    AUTO_BUF struct buf words = {0};

    for (const cJSON *word = name ? name->next : NULL; word; word = word->next)
        buf_add_string(&words, word_at(word));
    return digest_sha256(buf_text(&words), words.length);
}

bool housekeeping_is_hooked_git(const cJSON *exec, const struct digest *arguments)
{
    const cJSON *argv = json_get(exec, "argv");
    AUTO_BUF struct buf line = {0};

    if (!runs(exec, "git"))
        return false;
    describe_words(&line, argv);
    return text_equal(housekeeping_git_arguments(exec).hex, arguments->hex) ||
           (cJSON_GetArraySize(argv) == HEAD_QUERY_WORDS &&
            fnmatch("/usr/bin/git -C * rev-parse HEAD --abbrev-ref HEAD", buf_text(&line), 0) == 0);
}

bool housekeeping_is_errand_report(const cJSON *event)
{
    return record_is(event, "git", "command") && is_git_errand(json_first(json_get(event, "argv")));
}

/* Compares one simple command with `argv`. Returns where it ends, or NULL if that is unclear. */
static const char *compare_command(const char *at, const cJSON *argv, bool *same)
{
    const cJSON *expected = json_first(argv);
    AUTO_BUF struct buf word = {0};

    *same = expected != NULL;
    for (at += strspn(at, " \t"); *at && !strchr("\n;&|)", *at); at += strspn(at, " \t")) {
        if (text_starts(at, "<<"))
            return NULL;
        const size_t digits = strspn(at, "012");
        const bool redirected = at[digits] == '<' || at[digits] == '>';
        if (redirected)
            at += digits + strspn(at + digits, "<>& ");
        buf_clear(&word);
        at = read_literal(at, &word);
        if (!at)
            return NULL;
        if (!redirected) {
            *same = *same && expected && text_equal(word_at(expected), buf_text(&word));
            expected = expected ? expected->next : NULL;
        }
    }
    *same = *same && !expected;
    return at;
}

bool housekeeping_is_spelled(const char *code, const cJSON *argv)
{
    for (bool same; (code = compare_command(code, argv, &same)); code++) {
        if (same || !*code)
            return same;
    }
    return false;
}
