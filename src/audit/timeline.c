#include "audit/timeline.h"

#include <stdlib.h>
#include <string.h>

#include "audit/classify.h"
#include "audit/counter.h"
#include "audit/describe.h"
#include "audit/open_calls.h"
#include "audit/process_table.h"
#include "audit/repeat_filter.h"
#include "base/shell_literal.h"
#include "base/text.h"

enum {
    INIT_PID = 1,
    COMMANDS_KEPT = 1024,
    WRAPPERS_KEPT = 64,
    COMMAND_TEXT_MAX = 600,
    PROGRAM_TEXT_MAX = 240,
    WRAPPER_TEXT_MAX = 8192,
    SHOWN_PER_PROGRAM = 3, /* under one command; the rest are counted by name */
    SHOWN_PER_COMMAND = 20,
    NAMES_PER_FOLD = 40,
};

struct timeline {
    struct repeat_filter output;
    struct process_table processes;
    int64_t command; /* the latest one's number */
    struct buf commands[COMMANDS_KEPT];
    int64_t cause;        /* the latest event above INFO... */
    struct buf origin;    /* ...and what led to it */
    struct strv wrappers; /* fingerprints of the unfamiliar ones that were shown */

    struct timeline_entry now;      /* the event at hand */
    struct timeline_entry reported; /* a Bash call that no exec has borne out yet, if it has text */

    struct open_calls calls;

    struct counter shown; /* these four are of the latest command */
    struct counter folded;
    struct counter background;
    struct counter reached;
    int64_t shown_count;
    struct counter housekeeping;
};

static void flush_counter(struct timeline *timeline, struct counter *counter, const char *label)
{
    if (counter->length == 0)
        return;
    struct timeline_entry fold = {
        .kind = ENTRY_FOLDED, .seq = timeline->now.seq, .time = timeline->now.time};
    buf_add_text(&fold.text, label);
    counter_describe(&fold.text, counter, counter->length, true);
    repeat_filter_add(&timeline->output, &fold);
    buf_free(&fold.text);
    counter_free(counter);
}

static void flush_folds(struct timeline *timeline)
{
    flush_counter(timeline, &timeline->folded, "also ran: ");
    flush_counter(timeline, &timeline->background, "earlier commands also ran: ");
    flush_counter(timeline, &timeline->reached, "reached: ");
}

static void flush_reported(struct timeline *timeline)
{
    if (timeline->reported.text.length == 0)
        return;
    repeat_filter_add(&timeline->output, &timeline->reported);
    buf_clear(&timeline->reported.text);
}

/* Passes on what was held back in the hope of folding it. */
static void flush_all(struct timeline *timeline)
{
    flush_folds(timeline);
    flush_reported(timeline);
    repeat_filter_flush(&timeline->output);
}

/* A long list goes out in pieces, so that no name is ever left out. */
static void fold(struct timeline *timeline, struct counter *counter, const char *name)
{
    counter_add(counter, name);
    if (counter->length < NAMES_PER_FOLD)
        return;
    if (counter == &timeline->housekeeping)
        flush_counter(timeline, counter, "housekeeping: ");
    else
        flush_all(timeline);
}

static void describe_now(struct timeline *timeline, const cJSON *event,
                         enum timeline_entry_kind kind, size_t max)
{
    timeline->now.kind = kind;
    buf_clear(&timeline->now.text);
    describe_unwrapped(&timeline->now.text, event);
    describe_clip(&timeline->now.text, 0, max);
}

static void describe_program_now(struct timeline *timeline, const struct exec_view *exec,
                                 enum timeline_entry_kind kind, size_t max)
{
    timeline->now.kind = kind;
    buf_clear(&timeline->now.text);
    describe_program(&timeline->now.text, exec);
    describe_clip(&timeline->now.text, 0, max);
}

/* Makes the text at hand the latest command. */
static void begin_command(struct timeline *timeline, struct process_info *process)
{
    struct buf *kept = &timeline->commands[++timeline->command % COMMANDS_KEPT];

    flush_folds(timeline);
    if (text_equal(buf_text(&timeline->reported.text), buf_text(&timeline->now.text)))
        buf_clear(&timeline->reported.text);
    flush_reported(timeline);
    counter_free(&timeline->shown);
    timeline->shown_count = 0;
    buf_clear(kept);
    buf_add(kept, timeline->now.text.data, timeline->now.text.length);
    process->command = timeline->command;
    process->begins_command = true;
    repeat_filter_add(&timeline->output, &timeline->now);
}

static void show_wrapper(struct timeline *timeline, const struct shell_wrapper *wrapper)
{
    struct timeline_entry note = {
        .kind = ENTRY_PROGRAM, .seq = timeline->now.seq, .time = timeline->now.time};

    buf_printf(&note.text, "in the unfamiliar wrapper %.8s", wrapper->fingerprint.hex);
    if (!strv_contains(&timeline->wrappers, wrapper->fingerprint.hex)) {
        buf_add_text(&note.text, ": ");
        buf_add(&note.text, wrapper->text, wrapper->length);
        describe_clip(&note.text, 0, WRAPPER_TEXT_MAX);
        if (timeline->wrappers.count < WRAPPERS_KEPT)
            strv_add(&timeline->wrappers, wrapper->fingerprint.hex);
    }
    repeat_filter_add(&timeline->output, &note);
    buf_free(&note.text);
}

static bool add_wrapped(struct timeline *timeline, const struct exec_view *exec,
                        struct process_info *process)
{
    struct shell_wrapper wrapper;

    timeline->now.kind = ENTRY_COMMAND;
    buf_clear(&timeline->now.text);
    if (exec->refused)
        buf_add_text(&timeline->now.text, "[refused] ");
    if (!housekeeping_unwrap(housekeeping_built_in(), exec->event, &timeline->now.text, &wrapper))
        return false;
    describe_clip(&timeline->now.text, 0, COMMAND_TEXT_MAX);
    process->role = ROLE_COMMAND;
    process->under_bash_call = true;
    process->in_known_wrapper = wrapper.known;
    begin_command(timeline, process);
    if (!wrapper.known)
        show_wrapper(timeline, &wrapper);
    return true;
}

static const char *command_text(const struct timeline *timeline, int64_t command)
{
    const bool kept = command > 0 && timeline->command - command < COMMANDS_KEPT;

    return kept ? buf_text(&timeline->commands[command % COMMANDS_KEPT]) : NULL;
}

static bool is_spelled(const struct timeline *timeline, const struct exec_view *exec,
                       int64_t command)
{
    const char *code = command_text(timeline, command);

    return code && exec_view_is_argv0_accurate(exec) && !text_ends(code, DESCRIBE_CLIP_END) &&
           shell_literal_has_command(code, exec->argv);
}

static bool has_room(struct timeline *timeline, const char *name)
{
    if (timeline->shown_count == SHOWN_PER_COMMAND ||
        counter_add(&timeline->shown, name)->times > SHOWN_PER_PROGRAM)
        return false;
    timeline->shown_count++;
    return true;
}

/* For a program that a command started, directly or not. */
static void add_program(struct timeline *timeline, const struct exec_view *exec,
                        struct process_info *process, bool direct)
{
    const bool ordinary = exec_view_is_ordinary(exec);
    const bool current = process->command == timeline->command;

    process->role = ROLE_DESCENDANT;
    if (direct && process->under_bash_call && is_spelled(timeline, exec, process->command)) {
        process->role = ROLE_COMMAND;
        if (ordinary)
            return;
    }
    if (ordinary && !(direct && has_room(timeline, exec->program))) {
        fold(timeline, current ? &timeline->folded : &timeline->background, exec->program);
        return;
    }
    describe_program_now(timeline, exec, ENTRY_PROGRAM,
                         ordinary ? PROGRAM_TEXT_MAX : COMMAND_TEXT_MAX);
    if (!current)
        buf_add_text(&timeline->now.text, " (under an earlier command)");
    repeat_filter_add(&timeline->output, &timeline->now);
}

/* Sets the role of a process that is. */
static bool is_housekeeping(const struct timeline *timeline, const struct exec_view *exec,
                            struct process_info *process, struct process_info *parent)
{
    const bool root = process->ppid <= INIT_PID;

    if (timeline->command == 0 && exec_view_is_ordinary(exec) &&
        event_is_housekeeping(exec->event,
                              root ? HOUSEKEEPING_ENTRYPOINT : HOUSEKEEPING_ENTRYPOINT_CHILD)) {
        process->role = ROLE_HOUSEKEEPING;
        return true;
    }
    return parent && process_table_is_housekeeping(parent, exec, &process->role);
}

static void add_unwrapped(struct timeline *timeline, const struct exec_view *exec,
                          struct process_info *process, struct process_info *parent)
{
    const bool root = process->ppid <= INIT_PID;

    if (is_housekeeping(timeline, exec, process, parent)) {
        fold(timeline, &timeline->housekeeping, exec->program);
    } else if (root ||
               (parent && parent->role != ROLE_COMMAND && parent->role != ROLE_DESCENDANT)) {
        process->role = event_is_housekeeping(exec->event, HOUSEKEEPING_AGENT) ? ROLE_AGENT
                        : root                                                 ? ROLE_ROOT
                                                                               : ROLE_COMMAND;
        describe_program_now(timeline, exec, ENTRY_COMMAND, COMMAND_TEXT_MAX);
        begin_command(timeline, process);
    } else {
        add_program(timeline, exec, process, !parent || parent->role == ROLE_COMMAND);
    }
}

static void add_exec(struct timeline *timeline, const cJSON *event)
{
    const struct exec_view exec = exec_view_of(event);
    struct process_info process = {.pid = json_integer(event, "pid"),
                                   .ppid = json_integer(event, "ppid")};
    struct process_info *parent =
        process.ppid > INIT_PID
            ? process_table_parent(&timeline->processes, &process, timeline->command)
            : NULL;

    process.command = parent ? parent->command : timeline->command;
    process.under_bash_call = parent && parent->under_bash_call;
    process.begins_command = parent && parent->pid == process.pid && parent->begins_command;
    if (!add_wrapped(timeline, &exec, &process))
        add_unwrapped(timeline, &exec, &process, parent);
    process_table_add(&timeline->processes, &process, &exec);
}

static void add_reported(struct timeline *timeline, const cJSON *event)
{
    if (timeline->now.level == LEVEL_INFO &&
        housekeeping_matches_report(housekeeping_built_in(), event))
        return;
    describe_now(timeline, event, ENTRY_REPORTED, COMMAND_TEXT_MAX);
    if (json_text(event, "id"))
        open_calls_add(&timeline->calls, json_text(event, "id"), buf_text(&timeline->now.text));
    flush_reported(timeline);
    if (record_is(event, "tool", "call") && json_text(event, "command") &&
        timeline->now.level == LEVEL_INFO) {
        timeline_entry_copy(&timeline->reported, &timeline->now);
        return;
    }
    if (record_is(event, "tool", NULL))
        flush_folds(timeline);
    repeat_filter_add(&timeline->output, &timeline->now);
}

/* Shows the text at hand, and names the command unless that is the latest one. */
static void show_outcome(struct timeline *timeline, const cJSON *event, const char *joint,
                         const char *command)
{
    flush_folds(timeline);
    flush_reported(timeline);
    timeline->now.kind = event_is_failure(event) ? ENTRY_FAILURE : ENTRY_OUTCOME;
    if (command && !text_equal(command, command_text(timeline, timeline->command)))
        buf_printf(&timeline->now.text, "%s%s", joint, command);
    describe_clip(&timeline->now.text, 0, PROGRAM_TEXT_MAX);
    repeat_filter_add(&timeline->output, &timeline->now);
}

static void add_process_exit(struct timeline *timeline, const cJSON *event)
{
    const struct process_info *process =
        process_table_find(&timeline->processes, json_integer(event, "pid"));
    const char *command = process ? command_text(timeline, process->command) : NULL;

    buf_clear(&timeline->now.text);
    if (command && process->begins_command) {
        open_calls_settle(&timeline->calls, command);
        describe_outcome(&timeline->now.text, event);
        show_outcome(timeline, event, ": ", command);
        process_table_end(&timeline->processes, process->pid);
    } else if (event_is_failure(event) && !(process && process->role == ROLE_HOUSEKEEPING)) {
        describe_event(&timeline->now.text, event);
        show_outcome(timeline, event, ", under ", command);
    }
}

/* What a hook says of a call is left out if the kernel has told already. */
static void add_reported_exit(struct timeline *timeline, const cJSON *event)
{
    const bool is_call = record_is(event, "exit", "call") && json_text(event, "result");
    const char *command =
        is_call ? open_calls_find(&timeline->calls, json_text(event, "id")) : NULL;

    if (!command && !record_is(event, "exit", "typed"))
        return;
    buf_clear(&timeline->now.text);
    buf_add_text(&timeline->now.text, "reported: ");
    describe_outcome(&timeline->now.text, event);
    show_outcome(timeline, event, ": ", command);
}

/* Returns whether the event is routine, and the summary or a fold accounts for it. */
static bool fold_routine(struct timeline *timeline, const cJSON *event, const char *type)
{
    if (text_in(type, WORDS("dns", "net"))) {
        const enum contact contact = classify_contact(event);

        if (contact == CONTACT_REACHED && !json_flag(event, "model"))
            fold(timeline, &timeline->reached, json_text_or(event, "host", "?"));
        return contact == CONTACT_REACHED ||
               (contact != CONTACT_BLOCKED && !json_text(event, "reason"));
    }
    return record_is(event, "session", "start") || record_is(event, "session", "ready") ||
           record_is(event, "resource", "peak") || record_is(event, "file", "summary") ||
           record_is(event, "file", "changes") || text_equal(type, "usage");
}

/* Keeps what the alerts that follow this event will want to say. */
static void remember_cause(struct timeline *timeline, const cJSON *event, const char *type)
{
    const bool reported = json_flag(event, "reported");
    const struct process_info *process =
        reported ? NULL : process_table_find(&timeline->processes, json_integer(event, "pid"));
    const char *command = command_text(timeline, process ? process->command : timeline->command);
    AUTO_BUF struct buf what = {0};

    describe_unwrapped(&what, event);
    describe_clip(&what, 0, COMMAND_TEXT_MAX);
    timeline->cause = timeline->now.seq;
    buf_clear(&timeline->origin);
    buf_add_text(&timeline->origin, reported                   ? "reported: "
                                    : text_equal(type, "exec") ? "command: "
                                                               : "event: ");
    text_escape(&timeline->origin, buf_text(&what));
    if (command && !text_equal(command, buf_text(&what))) {
        buf_add_text(&timeline->origin, process ? "\nstarted by: " : "\nlast command: ");
        text_escape(&timeline->origin, command);
    }
}

void timeline_add(struct timeline *timeline, const cJSON *event)
{
    const char *type = json_text(event, "type");
    const char *time = json_text_or(event, "time", "");
    const size_t time_length = strnlen(time, sizeof timeline->now.time.text - 1);
    const bool alert = text_equal(type, "alert");

    timeline->now.level = record_level(event);
    timeline->now.seq = json_integer(event, "seq");
    *(char *)mempcpy(timeline->now.time.text, time, time_length) = '\0';
    if (text_equal(type, "exec")) {
        add_exec(timeline, event);
    } else if (text_equal(type, "exit") && timeline->now.level == LEVEL_INFO) {
        (json_flag(event, "reported") ? add_reported_exit : add_process_exit)(timeline, event);
    } else if (json_flag(event, "reported")) {
        add_reported(timeline, event);
    } else if (timeline->now.level > LEVEL_INFO || !fold_routine(timeline, event, type)) {
        if (text_equal(type, "session"))
            flush_all(timeline);
        describe_now(timeline, event,
                     alert && timeline->now.level > LEVEL_INFO ? ENTRY_ALERT : ENTRY_EVENT,
                     COMMAND_TEXT_MAX);
        repeat_filter_add(&timeline->output, &timeline->now);
    }
    if (timeline->now.level > LEVEL_INFO && !alert)
        remember_cause(timeline, event, type);
}

char *timeline_origin(const struct timeline *timeline, const cJSON *alert)
{
    const bool known = timeline->cause > 0 && timeline->cause == json_integer(alert, "cause");

    return known ? xstrdup(buf_text(&timeline->origin)) : NULL;
}

void timeline_finish(struct timeline *timeline)
{
    flush_all(timeline);
    flush_counter(timeline, &timeline->housekeeping, "housekeeping: ");
}

struct timeline *timeline_new(timeline_sink *sink, void *context)
{
    struct timeline *timeline = xcalloc(1, sizeof *timeline);

    timeline->output = (struct repeat_filter){.sink = sink, .context = context};
    return timeline;
}

void timeline_free(struct timeline *timeline)
{
    if (!timeline)
        return;
    for (size_t i = 0; i < COMMANDS_KEPT; i++)
        buf_free(&timeline->commands[i]);
    open_calls_free(&timeline->calls);
    buf_free(&timeline->origin);
    strv_free(&timeline->wrappers);
    buf_free(&timeline->now.text);
    repeat_filter_free(&timeline->output);
    buf_free(&timeline->reported.text);
    counter_free(&timeline->shown);
    counter_free(&timeline->folded);
    counter_free(&timeline->background);
    counter_free(&timeline->reached);
    counter_free(&timeline->housekeeping);
    free(timeline);
}
