#include "monitor/command_evaluate.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "monitor/command_match.h"
#include "monitor/shell_limits.h"

/* NOLINTBEGIN(misc-no-recursion): every cycle passes shell_enter() */

struct walk {
    struct shell_walker walker;
    const struct rules *rules;
    const struct match_sink *sink;
    const char *cwd;
    size_t commands;
    char *origins[RULES_SOURCES_MAX]; /* the latest command of each source */
};

static shell_taint visit(void *context, const struct shell_command *command);

static struct walk walk_begin(const struct rules *rules, const char *cwd,
                              const struct match_sink *sink)
{
    return (struct walk){.walker.visit = visit, .rules = rules, .sink = sink, .cwd = cwd};
}

static bool walk_end(struct walk *walk)
{
    for (size_t i = 0; i < walk->rules->source_count; i++)
        free(walk->origins[i]);
    return !walk->walker.gave_up;
}

static struct command_view view_of(struct walk *walk, const struct shell_command *command,
                                   bool on_socket)
{
    struct command_view view = {
        .walker = &walk->walker,
        .command = command,
        .program = shell_program(command),
        .inner = inner_command_of(command),
        .cwd = walk->cwd,
        .on_socket = on_socket,
    };

    /* In order, so that a source can be defined by those above it. */
    for (size_t i = 0; i < walk->rules->source_count; i++)
        view.sources |= (shell_taint)command_match(&view, &walk->rules->sources[i].commands).holds
                        << i;
    return view;
}

static enum match_stage stage_in_text(const struct command_view *view, struct command_match result)
{
    const bool builtin = text_in(
        view->program, WORDS("", "disown", "echo", "eval", "exec", "printf", "source", "."));
    const bool redirects = view->command->reads.count > 0 || result.redirects;

    return builtin || redirects || (result.through && !result.piped) ? MATCH_IN_SHELL
                                                                     : MATCH_ANNOUNCED;
}

static void report(const struct walk *walk, const struct command_view *view,
                   const struct rule *rule, struct command_match result, bool direct)
{
    const enum match_stage stage = direct ? MATCH_EXECUTED : stage_in_text(view, result);
    AUTO_FREE char *own = command_view_subject(view);
    const char *origin = result.through ? walk->origins[__builtin_ctzll(result.through)] : NULL;
    AUTO_FREE char *subject = !origin        ? xstrdup(own)
                              : result.piped ? xasprintf("%s | %s", origin, own)
                                             : xasprintf("%s, with the output of %s", own, origin);

    walk->sink->emit(walk->sink->context,
                     &(struct rule_match){rule, subject, view->program, stage});
}

/* `stage` is given for the program that is being executed, and notes what its input could break. */
static void apply_rules(const struct walk *walk, struct command_view *view,
                        struct pipeline_stage *stage)
{
    for (size_t i = 0; i < walk->rules->count; i++) {
        const struct rule *rule = &walk->rules->items[i];

        if (rule->silenced || rule->commands.count == 0)
            continue;
        const struct command_match result = command_match(view, &rule->commands);
        if (result.holds)
            report(walk, view, rule, result, stage != NULL);
        else if (result.awaited && stage && stage->wait_count < PIPELINE_WAITS_MAX)
            stage->waits[stage->wait_count++] = (struct pipeline_wait){rule, result.awaited};
    }
}

static void note_origins(struct walk *walk, const struct command_view *view)
{
    for (size_t i = 0; i < walk->rules->source_count; i++) {
        if (view->sources & (shell_taint)1 << i) {
            free(walk->origins[i]);
            walk->origins[i] = command_view_subject(view);
        }
    }
}

static shell_taint follow_wrapper(struct walk *walk, const struct shell_command *command,
                                  size_t index)
{
    struct shell_command inner = *command;

    inner.words += index;
    inner.count -= index;
    if (!shell_spend(&walk->walker, inner.count * SHELL_WORD_COST) || !shell_enter(&walk->walker))
        return 0;
    const shell_taint output = visit(walk, &inner);
    shell_leave(&walk->walker);
    return output;
}

static shell_taint follow_eval(struct walk *walk, const struct shell_command *command, size_t index)
{
    AUTO_BUF struct buf text = {0};

    for (; index < command->count; index++) {
        buf_add_text(&text, command->words[index].text);
        buf_add_char(&text, ' ');
    }
    return shell_walk(&walk->walker, buf_text(&text), command->input);
}

static shell_taint follow(struct walk *walk, const struct shell_command *command,
                          struct inner_command inner)
{
    if (inner.kind == INNER_COMMAND)
        return follow_wrapper(walk, command, inner.index);
    if (inner.kind == INNER_WORDS)
        return follow_eval(walk, command, inner.index);
    if (inner.shell && inner.kind == INNER_TEXT)
        return shell_walk(&walk->walker, command->words[inner.index].text, command->input);
    if (inner.shell && inner.kind == INNER_INPUT && command->heredoc)
        return shell_walk(&walk->walker, command->heredoc, 0);
    return 0;
}

static shell_taint visit(void *context, const struct shell_command *command)
{
    struct walk *walk = context;
    struct command_view view = view_of(walk, command, false);
    shell_taint output = command->input | view.sources;

    walk->walker.gave_up |= ++walk->commands > COMMAND_EVALUATE_MAX;
    apply_rules(walk, &view, NULL);
    note_origins(walk, &view);
    command_view_free(&view);
    for (size_t i = 0; i < command->count; i++)
        output |= command->words[i].taint;
    /* Where that leads is not worth guessing: each later exec brings its own folder. */
    if (text_in(view.program, WORDS("cd", "pushd", "popd")))
        walk->cwd = NULL;
    return output | follow(walk, command, view.inner);
}

/* NOLINTEND(misc-no-recursion) */

bool command_evaluate_text(const struct rules *rules, const char *text, const char *cwd,
                           const struct match_sink *sink)
{
    struct walk walk = walk_begin(rules, cwd, sink);

    walk.walker.context = &walk;
    shell_walk(&walk.walker, text, 0);
    return walk_end(&walk);
}

static uint64_t pipe_number(const char *identity)
{
    const char *number = identity ? text_after(identity, "pipe:") : NULL;

    return number ? strtoull(number + (*number == '['), NULL, 10) : 0;
}

/* The file that is executed names the program, since argv[0] is whatever its caller likes. */
static struct shell_word *words_of(const cJSON *event, size_t *count)
{
    const cJSON *argv = json_get(event, "argv");
    struct shell_word *words = xcalloc((size_t)cJSON_GetArraySize(argv) + 1, sizeof *words);
    char *path = cJSON_GetStringValue(json_get(event, "path"));

    *count = 0;
    JSON_FOREACH(argument, argv) {
        if (cJSON_IsString(argument))
            words[(*count)++].text = argument->valuestring;
    }
    if (!text_is_empty(path) && !text_starts(path, "/proc/") && !text_starts(path, "/dev/fd/") &&
        (*count == 0 || !text_ends(path, "/busybox"))) {
        words[0].text = path;
        *count += *count == 0;
    }
    return words;
}

bool command_evaluate_exec(const struct rules *rules, struct pipeline_tracker *pipelines,
                           const cJSON *event, const struct match_sink *sink)
{
    const char *input = json_text(event, "stdin");
    const char *output = json_text(event, "stdout");
    const bool on_socket = input && text_starts(input, "socket:") && text_equal(input, output);
    struct walk walk = walk_begin(rules, json_text(event, "cwd"), sink);
    struct shell_command command = {0};
    AUTO_FREE struct shell_word *words = words_of(event, &command.count);

    walk.walker.context = &walk;
    command.words = words;

    struct command_view view = view_of(&walk, &command, on_socket);
    struct pipeline_stage stage = {.input = pipe_number(input), .output = pipe_number(output)};
    apply_rules(&walk, &view, &stage);
    stage.taint = stage.output ? view.sources : 0;

    AUTO_FREE char *subject = stage.taint || stage.wait_count ? command_view_subject(&view) : NULL;
    stage.program = view.program;
    stage.subject = subject;
    pipeline_tracker_add(pipelines, &stage, sink);
    command_view_free(&view);
    follow(&walk, &command, view.inner);
    return walk_end(&walk);
}
