#include "monitor/command_judge.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "monitor/command_match.h"

/* NOLINTBEGIN(misc-no-recursion): every cycle passes shell_enter() */

struct walk {
    struct shell_walker walker;
    const struct rules *rules;
    const struct sighting_sink *sink;
    const char *cwd;
    size_t commands;
    char *origins[RULES_SOURCES_MAX]; /* the latest command of each source */
};

static shell_marks visit(void *context, const struct shell_command *command);

static struct walk walk_begin(const struct rules *rules, const char *cwd,
                              const struct sighting_sink *sink)
{
    return (struct walk){.walker.visit = visit, .rules = rules, .sink = sink, .cwd = cwd};
}

static bool walk_end(struct walk *walk)
{
    for (size_t i = 0; i < walk->rules->source_count; i++)
        free(walk->origins[i]);
    return !walk->walker.gave_up;
}

static struct command_view view_of(struct walk *walk, const struct shell_command *command)
{
    return (struct command_view){
        .walker = &walk->walker,
        .command = command,
        .program = launch_program(command),
        .launch = launch_of(command),
        .home = walk->rules->home,
        .cwd = walk->cwd,
    };
}

static enum sighting_stage stage_in_text(const struct command_view *view,
                                         struct command_match match)
{
    const bool builtin = text_in(
        view->program, WORDS("", "disown", "echo", "eval", "exec", "printf", "source", "."));
    const bool redirects = view->command->reads.count > 0 || match.redirects;

    return builtin || redirects || (match.through && !match.piped) ? SIGHTING_IN_SHELL
                                                                   : SIGHTING_ANNOUNCED;
}

static void report(const struct walk *walk, const struct command_view *view,
                   const struct rule *rule, struct command_match match, bool direct)
{
    const enum sighting_stage stage = direct ? SIGHTING_EXECUTED : stage_in_text(view, match);
    AUTO_FREE char *own = command_view_subject(view);
    const char *origin = match.through ? walk->origins[__builtin_ctzll(match.through)] : NULL;
    AUTO_FREE char *subject = !origin       ? xstrdup(own)
                              : match.piped ? xasprintf("%s | %s", origin, own)
                                            : xasprintf("%s, with the output of %s", own, origin);

    walk->sink->emit(walk->sink->context, &(struct sighting){rule, subject, view->program, stage});
}

/* `stage` is given for the program that is being executed, and notes what its input could break. */
static void apply_rules(const struct walk *walk, struct command_view *view,
                        struct pipe_stage *stage)
{
    for (size_t i = 0; i < walk->rules->count; i++) {
        const struct rule *rule = &walk->rules->items[i];

        if (rule->silenced || rule->commands.count == 0)
            continue;
        const struct command_match match = command_match(view, &rule->commands);
        if (match.holds)
            report(walk, view, rule, match, stage != NULL);
        else if (match.awaited && stage && stage->wait_count < PIPES_WAITS_MAX)
            stage->waits[stage->wait_count++] = (struct pipe_wait){rule, match.awaited};
    }
}

static shell_marks apply_sources(struct walk *walk, struct command_view *view)
{
    shell_marks marks = 0;

    for (size_t i = 0; i < walk->rules->source_count; i++) {
        if (command_match(view, &walk->rules->sources[i].commands).holds) {
            marks |= (shell_marks)1 << i;
            free(walk->origins[i]);
            walk->origins[i] = command_view_subject(view);
        }
    }
    return marks;
}

static shell_marks follow_wrapper(struct walk *walk, const struct shell_command *command,
                                  size_t index)
{
    struct shell_command inner = *command;

    inner.words += index;
    inner.count -= index;
    if (!shell_spend(&walk->walker, inner.count * SHELL_WORD_COST) || !shell_enter(&walk->walker))
        return 0;
    const shell_marks output = visit(walk, &inner);
    shell_leave(&walk->walker);
    return output;
}

static shell_marks follow_eval(struct walk *walk, const struct shell_command *command, size_t index)
{
    AUTO_BUF struct buf text = {0};

    for (; index < command->count; index++) {
        buf_add_text(&text, command->words[index].text);
        buf_add_char(&text, ' ');
    }
    return shell_walk(&walk->walker, buf_text(&text), command->input);
}

static shell_marks follow(struct walk *walk, const struct shell_command *command,
                          struct launch launch)
{
    if (launch.kind == LAUNCH_COMMAND)
        return follow_wrapper(walk, command, launch.index);
    if (launch.kind == LAUNCH_WORDS)
        return follow_eval(walk, command, launch.index);
    if (launch.shell && launch.kind == LAUNCH_TEXT)
        return shell_walk(&walk->walker, command->words[launch.index].text, command->input);
    if (launch.shell && launch.kind == LAUNCH_INPUT && command->document)
        return shell_walk(&walk->walker, command->document, 0);
    return 0;
}

static shell_marks visit(void *context, const struct shell_command *command)
{
    struct walk *walk = context;
    struct command_view view = view_of(walk, command);
    shell_marks output = command->input;

    walk->walker.gave_up |= ++walk->commands > COMMAND_JUDGE_COMMANDS_MAX;
    apply_rules(walk, &view, NULL);
    output |= apply_sources(walk, &view);
    command_view_free(&view);
    for (size_t i = 0; i < command->count; i++)
        output |= command->words[i].marks;
    /* Where that leads is not worth guessing: each later exec brings its own folder. */
    if (text_in(view.program, WORDS("cd", "pushd", "popd")))
        walk->cwd = NULL;
    return output | follow(walk, command, view.launch);
}

/* NOLINTEND(misc-no-recursion) */

bool command_judge_text(const struct rules *rules, const char *text, const char *cwd,
                        const struct sighting_sink *sink)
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

bool command_judge_exec(const struct rules *rules, struct pipes *pipes, const cJSON *event,
                        const struct sighting_sink *sink)
{
    const char *input = json_text(event, "stdin");
    const char *output = json_text(event, "stdout");
    struct walk walk = walk_begin(rules, json_text(event, "cwd"), sink);
    struct shell_command command = {0};
    AUTO_FREE struct shell_word *words = words_of(event, &command.count);

    walk.walker.context = &walk;
    command.words = words;

    struct command_view view = view_of(&walk, &command);
    struct pipe_stage stage = {.input = pipe_number(input), .output = pipe_number(output)};
    view.on_socket = input && text_starts(input, "socket:") && text_equal(input, output);
    apply_rules(&walk, &view, &stage);
    stage.marks = stage.output ? apply_sources(&walk, &view) : 0;

    AUTO_FREE char *subject = stage.marks || stage.wait_count ? command_view_subject(&view) : NULL;
    stage.program = view.program;
    stage.subject = subject;
    pipes_add(pipes, &stage, sink);
    command_view_free(&view);
    follow(&walk, &command, view.launch);
    return walk_end(&walk);
}
