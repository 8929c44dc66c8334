#include "monitor/command_match.h"

#include <limits.h>
#include <string.h>

#include "agent/agent.h"
#include "base/path.h"
#include "base/text.h"
#include "monitor/match.h"
#include "monitor/shell_limits.h"

/* What follows the first of `names` that the word starts with as a whole folder, or NULL. */
static const char *below_any(const char *word, const char *const *names)
{
    const char *rest = NULL;

    for (; *names && !rest; names++)
        rest = path_below(word, *names);
    return rest ? rest + strspn(rest, "/") : NULL;
}

/* A path that hangs on an unknown variable or folder stays as it was written. */
static char *resolve(const struct command_view *view, const char *word)
{
    const char *in_home = below_any(word, WORDS("~", "$HOME", "${HOME}"));
    const char *in_cwd = below_any(word, WORDS("$PWD", "${PWD}"));
    const char *rest = in_home ? in_home : in_cwd ? in_cwd : word;
    const char *base = in_home ? INSIDE_HOME : view->cwd;

    if (strchr(rest, '$') || (*rest != '/' && !base))
        return xstrdup(word);
    return path_normalize(base ? base : "/", rest);
}

static void add_resolved(struct command_view *view, const char *word)
{
    char *path = resolve(view, word);

    shell_spend(view->walker, SHELL_WORD_COST + strlen(path));
    strv_add_owned(&view->paths, path);
}

/* A file may also be named as in if=FILE, --key=FILE or -d@FILE. */
static void add_path(struct command_view *view, const char *word)
{
    const size_t length = strnlen(word, PATH_MAX);
    const char *value = word + length;

    if (view->walker->gave_up || length == 0 || length == PATH_MAX || strstr(word, "://"))
        return;
    while (value > word && value[-1] != '=' && value[-1] != '@')
        value--;
    if (*word != '-')
        add_resolved(view, word);
    if (value > word && *value)
        add_resolved(view, value);
}

static bool names_path(struct command_view *view, const struct pattern *pattern)
{
    const struct shell_command *command = view->command;

    for (size_t i = 1; !view->has_paths && i < command->count; i++)
        add_path(view, command->words[i].text);
    for (size_t i = 0; !view->has_paths && i < command->reads.count; i++)
        add_path(view, command->reads.items[i].text);
    view->has_paths = true;
    STRV_FOREACH(path, &view->paths) {
        if (pattern_matches(pattern, path))
            return true;
    }
    return false;
}

static bool any_matches(const struct pattern *pattern, const struct shell_word *words, size_t first,
                        size_t count)
{
    for (size_t i = first; i < count; i++) {
        if (pattern_matches(pattern, words[i].text))
            return true;
    }
    return false;
}

static bool all_match(const struct pattern *pattern, const struct shell_command *command)
{
    for (size_t i = 1; i < command->count; i++) {
        if (!pattern_matches(pattern, command->words[i].text))
            return false;
    }
    return true;
}

static bool has_sequence(const struct shell_command *command, const struct pattern_list *sequence)
{
    for (size_t start = 1; start + sequence->count <= command->count; start++) {
        size_t length = 0;

        while (length < sequence->count &&
               pattern_matches(sequence->items[length], command->words[start + length].text))
            length++;
        if (length == sequence->count)
            return true;
    }
    return false;
}

/* Spares the patterns, for the many tests that ask for what the command does not have. */
static bool lacks_words(const struct shell_command *command, const struct command_test *test)
{
    const bool has_arguments = command->count > 1, has_input = command->reads.count > 0;

    return (!has_arguments && (test->arguments.count || test->sequence.count)) ||
           (!has_arguments && !has_input && test->path) ||
           (command->writes.count == 0 && (test->writes || (test->redirect && !has_input)));
}

/* Everything in a test but where the command's input comes from. */
static bool words_match(struct command_view *view, const struct command_test *test)
{
    const struct shell_command *command = view->command;

    if (test->on_socket && !(view->on_socket && view->inner.kind == INNER_INPUT))
        return false;
    if ((test->is && !(test->is & view->sources)) || (test->is_not & view->sources))
        return false;
    if (lacks_words(command, test))
        return false;
    /* A test for any program is left to the command behind a wrapper. */
    if (test->program ? !pattern_matches_name(test->program, view->program)
                      : view->inner.kind == INNER_COMMAND)
        return false;
    if (test->redirect &&
        !any_matches(test->redirect, command->reads.items, 0, command->reads.count) &&
        !any_matches(test->redirect, command->writes.items, 0, command->writes.count))
        return false;
    if (test->writes && !any_matches(test->writes, command->writes.items, 0, command->writes.count))
        return false;
    for (size_t i = 0; i < test->arguments.count; i++) {
        if (!any_matches(test->arguments.items[i], command->words, 1, command->count))
            return false;
    }
    if (test->sequence.count && !has_sequence(command, &test->sequence))
        return false;
    if (test->unless && any_matches(test->unless, command->words, 1, command->count))
        return false;
    if (test->only && !all_match(test->only, command))
        return false;
    if (test->cwd && !pattern_matches(test->cwd, view->cwd ? view->cwd : ""))
        return false;
    return !test->path || names_path(view, test->path);
}

static shell_taint taint_of(const struct shell_command *command, size_t first, size_t end)
{
    shell_taint taint = 0;

    for (size_t i = first; i < end; i++)
        taint |= command->words[i].taint;
    return taint;
}

/* The taint of the substitutions whose output the command executes. */
static shell_taint taint_run(const struct command_view *view)
{
    const struct shell_command *command = view->command;
    const size_t index =
        view->inner.index; /* 0, the program itself, if there is no inner command */

    if (view->inner.kind == INNER_WORDS)
        return taint_of(command, index, command->count);
    if (index >= command->count)
        return 0;
    if (view->inner.kind == INNER_TEXT || text_equal(command->words[index].text, SHELL_SUBSTITUTED))
        return command->words[index].taint;
    return 0;
}

struct command_match command_match(struct command_view *view, const struct command_tests *tests)
{
    const struct shell_command *command = view->command;
    shell_taint awaited = 0;

    for (const struct command_test *test = tests->items; test < tests->items + tests->count;
         test++) {
        if (!words_match(view, test))
            continue;
        if (!test->runs && !test->fed_by)
            return (struct command_match){.holds = true,
                                          .redirects = test->redirect || test->writes};

        const shell_taint wanted =
            test->fed_by | (view->inner.kind == INNER_INPUT ? test->runs : 0);
        const shell_taint piped = wanted & command->input;
        const shell_taint given =
            (test->runs & taint_run(view)) |
            (test->fed_by ? test->fed_by & taint_of(command, 1, command->count) : 0);
        if (piped || given)
            return (struct command_match){
                .holds = true, .through = piped ? piped : given, .piped = piped != 0};
        awaited |= wanted;
    }
    return (struct command_match){.awaited = awaited};
}

static void add_word(struct buf *subject, const char *prefix, const char *word)
{
    AUTO_BUF struct buf quoted = {0};

    if (subject->length >= SUBJECT_MAX) {
        subject_add(subject, "...");
        return;
    }
    buf_add_text(subject, subject->length ? " " : "");
    buf_add_text(subject, prefix);
    /* Only as much quoting as shows where the word ends: this is read, not run. */
    if (!*word || strpbrk(word, " \t\n")) {
        text_shell_quote(&quoted, word);
        word = quoted.data;
    }
    subject_add(subject, word);
}

char *command_view_subject(const struct command_view *view)
{
    const struct shell_command *command = view->command;
    struct buf subject = {0};

    for (size_t i = 0; i < command->count; i++)
        add_word(&subject, "", i ? command->words[i].text : view->program);
    for (size_t i = 0; i < command->reads.count; i++)
        add_word(&subject, "< ", command->reads.items[i].text);
    for (size_t i = 0; i < command->writes.count; i++) {
        const char *target = command->writes.items[i].text;

        if (!text_in(target, WORDS("1", "2", "/dev/null")))
            add_word(&subject, "> ", target);
    }
    return buf_take(&subject);
}

void command_view_free(struct command_view *view)
{
    strv_free(&view->paths);
}
