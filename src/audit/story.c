#include "audit/story.h"

#include <stdlib.h>
#include <string.h>

#include "audit/counter.h"
#include "audit/describe.h"
#include "audit/housekeeping.h"
#include "audit/lineage.h"
#include "audit/trait.h"
#include "base/text.h"

enum {
    INIT_PID = 1,
    COMMANDS_KEPT = 1024,
    WRAPPERS_KEPT = 64,
    COMMAND_TEXT_MAX = 600,
    PROGRAM_TEXT_MAX = 240,
    WRAPPER_TEXT_MAX = 8192,
    SHOWN_PER_PROGRAM = 3,
    SHOWN_PER_COMMAND = 20,
    NAMES_PER_FOLD = 40,
};

struct story {
    struct teller teller;
    struct lineage lineage;
    int64_t command; /* the latest one's number */
    struct buf commands[COMMANDS_KEPT];
    int64_t cause;        /* the latest event above INFO... */
    struct buf origin;    /* ...and what led to it */
    struct strv wrappers; /* fingerprints of the unfamiliar ones that were shown */

    struct entry now;      /* the event at hand */
    struct entry reported; /* a Bash call that no exec has borne out yet, if it has text */

    struct counter shown; /* these four are of the latest command */
    struct counter folded;
    struct counter background;
    struct counter reached;
    int64_t shown_count;
    struct counter errands;
};

static void flush_counter(struct story *story, struct counter *counter, const char *label)
{
    if (counter->length == 0)
        return;
    struct entry fold = {.kind = ENTRY_FOLDED, .seq = story->now.seq, .time = story->now.time};
    buf_add_text(&fold.text, label);
    counter_describe(&fold.text, counter, counter->length, true);
    teller_add(&story->teller, &fold);
    buf_free(&fold.text);
    counter_free(counter);
}

static void flush_folds(struct story *story)
{
    flush_counter(story, &story->folded, "also ran: ");
    flush_counter(story, &story->background, "earlier commands also ran: ");
    flush_counter(story, &story->reached, "reached: ");
}

static void flush_reported(struct story *story)
{
    if (story->reported.text.length == 0)
        return;
    teller_add(&story->teller, &story->reported);
    buf_clear(&story->reported.text);
}

/* Passes on what was held back in the hope of folding it. */
static void flush_all(struct story *story)
{
    flush_folds(story);
    flush_reported(story);
    teller_flush(&story->teller);
}

/* A long list goes out in parts, so that no name is ever left out. */
static void fold(struct story *story, struct counter *counter, const char *name)
{
    counter_add(counter, name);
    if (counter->length < NAMES_PER_FOLD)
        return;
    if (counter == &story->errands)
        flush_counter(story, counter, "housekeeping: ");
    else
        flush_all(story);
}

static void describe_now(struct story *story, const cJSON *event, enum entry_kind kind, size_t max)
{
    story->now.kind = kind;
    buf_clear(&story->now.text);
    describe_call(&story->now.text, event);
    describe_clip(&story->now.text, 0, max);
}

/* Makes the text at hand the latest command. */
static void begin_command(struct story *story, struct process *process)
{
    struct buf *kept = &story->commands[++story->command % COMMANDS_KEPT];

    flush_folds(story);
    if (text_equal(buf_text(&story->reported.text), buf_text(&story->now.text)))
        buf_clear(&story->reported.text);
    flush_reported(story);
    counter_free(&story->shown);
    story->shown_count = 0;
    buf_clear(kept);
    buf_add_text(kept, buf_text(&story->now.text));
    process->command = story->command;
    teller_add(&story->teller, &story->now);
}

static void show_wrapper(struct story *story, const struct wrapper *wrapper)
{
    struct entry note = {.kind = ENTRY_PROGRAM, .seq = story->now.seq, .time = story->now.time};

    buf_printf(&note.text, "in the unfamiliar wrapper %.8s", wrapper->fingerprint.hex);
    if (!strv_contains(&story->wrappers, wrapper->fingerprint.hex)) {
        buf_add_text(&note.text, ": ");
        buf_add(&note.text, wrapper->text, wrapper->length);
        describe_clip(&note.text, 0, WRAPPER_TEXT_MAX);
        if (story->wrappers.count < WRAPPERS_KEPT)
            strv_add(&story->wrappers, wrapper->fingerprint.hex);
    }
    teller_add(&story->teller, &note);
    buf_free(&note.text);
}

static bool add_wrapped(struct story *story, const cJSON *exec, struct process *process)
{
    struct wrapper wrapper;

    story->now.kind = ENTRY_COMMAND;
    buf_clear(&story->now.text);
    if (json_flag(exec, "refused"))
        buf_add_text(&story->now.text, "[refused] ");
    if (!housekeeping_unwrap(exec, &story->now.text, &wrapper))
        return false;
    describe_clip(&story->now.text, 0, COMMAND_TEXT_MAX);
    process->role = ROLE_COMMAND;
    process->under_shell_code = true;
    process->probes_guard = wrapper.known;
    begin_command(story, process);
    if (!wrapper.known)
        show_wrapper(story, &wrapper);
    return true;
}

static const char *command_text(const struct story *story, int64_t command)
{
    const bool kept = command > 0 && story->command - command < COMMANDS_KEPT;

    return kept ? buf_text(&story->commands[command % COMMANDS_KEPT]) : NULL;
}

static bool is_spelled(const struct story *story, const cJSON *exec, int64_t command)
{
    const char *code = command_text(story, command);

    return code && trait_is_named_truly(exec) && !text_ends(code, DESCRIBE_CLIP_END) &&
           housekeeping_is_spelled(code, json_get(exec, "argv"));
}

static bool has_room(struct story *story, const char *name)
{
    if (story->shown_count == SHOWN_PER_COMMAND ||
        counter_add(&story->shown, name)->times > SHOWN_PER_PROGRAM)
        return false;
    story->shown_count++;
    return true;
}

/* For a program that a command started, directly or not. */
static void add_program(struct story *story, const cJSON *exec, struct process *process,
                        bool direct, bool ordinary)
{
    const bool current = process->command == story->command;

    process->role = ROLE_INNER;
    if (direct && process->under_shell_code && is_spelled(story, exec, process->command)) {
        process->role = ROLE_COMMAND;
        if (ordinary)
            return;
    }
    if (ordinary && !(direct && has_room(story, trait_program(exec)))) {
        fold(story, current ? &story->folded : &story->background, trait_program(exec));
        return;
    }
    describe_now(story, exec, ENTRY_PROGRAM, ordinary ? PROGRAM_TEXT_MAX : COMMAND_TEXT_MAX);
    if (!current)
        buf_add_text(&story->now.text, " (under an earlier command)");
    teller_add(&story->teller, &story->now);
}

static void add_unwrapped(struct story *story, const cJSON *exec, struct process *process,
                          struct process *parent)
{
    const bool root = process->ppid <= INIT_PID;
    const bool ordinary = story->now.level == LEVEL_INFO && !json_flag(exec, "refused") &&
                          !json_flag(exec, "unreadable") && !json_get(exec, "omitted");

    if (ordinary && story->command == 0 && housekeeping_is_set_up(exec)) {
        process->role = ROLE_ERRAND;
        fold(story, &story->errands, trait_program(exec));
    } else if (ordinary && parent &&
               lineage_is_housekeeping(&story->lineage, parent, exec, &process->role)) {
        fold(story, &story->errands, trait_program(exec));
    } else if (root || (parent && parent->role != ROLE_COMMAND && parent->role != ROLE_INNER)) {
        process->role = housekeeping_is_agent(exec) ? ROLE_AGENT : root ? ROLE_ROOT : ROLE_COMMAND;
        describe_now(story, exec, ENTRY_COMMAND, COMMAND_TEXT_MAX);
        begin_command(story, process);
    } else {
        add_program(story, exec, process, !parent || parent->role == ROLE_COMMAND, ordinary);
    }
}

static void add_exec(struct story *story, const cJSON *exec)
{
    struct process process = {.pid = json_integer(exec, "pid"), .ppid = json_integer(exec, "ppid")};
    struct process *parent =
        process.ppid > INIT_PID ? lineage_parent(&story->lineage, &process, story->command) : NULL;

    process.command = parent ? parent->command : story->command;
    process.under_shell_code = parent && parent->under_shell_code;
    if (!add_wrapped(story, exec, &process))
        add_unwrapped(story, exec, &process, parent);
    lineage_keep(&story->lineage, process, exec);
}

static void add_reported(struct story *story, const cJSON *event)
{
    if (story->now.level == LEVEL_INFO && housekeeping_is_errand_report(event))
        return;
    describe_now(story, event, ENTRY_REPORTED, COMMAND_TEXT_MAX);
    flush_reported(story);
    if (record_is(event, "tool", "call") && json_text(event, "command") &&
        story->now.level == LEVEL_INFO) {
        entry_copy(&story->reported, &story->now);
        return;
    }
    if (record_is(event, "tool", NULL))
        flush_folds(story);
    teller_add(&story->teller, &story->now);
}

/* Returns whether the event is routine, and the summary or a fold accounts for it. */
static bool fold_routine(struct story *story, const cJSON *event, const char *type)
{
    if (text_in(type, WORDS("dns", "net"))) {
        const enum contact contact = trait_contact(event);

        if (contact == CONTACT_REACHED && !json_flag(event, "model"))
            fold(story, &story->reached, json_text_or(event, "host", "?"));
        return contact == CONTACT_REACHED ||
               (contact != CONTACT_BLOCKED && !json_text(event, "reason"));
    }
    return record_is(event, "session", "start") || record_is(event, "session", "ready") ||
           record_is(event, "resource", "peak") || record_is(event, "file", "summary");
}

/* Keeps what the alerts that follow this event will want to say. */
static void remember_cause(struct story *story, const cJSON *event, const char *type)
{
    const bool reported = json_flag(event, "reported");
    const struct process *process =
        reported ? NULL : lineage_find(&story->lineage, json_integer(event, "pid"));
    const char *command = command_text(story, process ? process->command : story->command);
    AUTO_BUF struct buf what = {0};

    describe_call(&what, event);
    describe_clip(&what, 0, COMMAND_TEXT_MAX);
    story->cause = story->now.seq;
    buf_clear(&story->origin);
    buf_add_text(&story->origin, reported                   ? "reported: "
                                 : text_equal(type, "exec") ? "command: "
                                                            : "event: ");
    text_escape(&story->origin, buf_text(&what));
    if (command && !text_equal(command, buf_text(&what))) {
        buf_add_text(&story->origin, process ? "\nstarted by: " : "\nlast command: ");
        text_escape(&story->origin, command);
    }
}

void story_add(struct story *story, const cJSON *event)
{
    const char *type = json_text(event, "type");
    const char *time = json_text_or(event, "time", "");
    const size_t time_length = strnlen(time, sizeof story->now.time.text - 1);
    const bool alert = text_equal(type, "alert");

    story->now.level = record_level(event);
    story->now.seq = json_integer(event, "seq");
    *(char *)mempcpy(story->now.time.text, time, time_length) = '\0';
    if (text_equal(type, "exec")) {
        add_exec(story, event);
    } else if (json_flag(event, "reported")) {
        add_reported(story, event);
    } else if (story->now.level > LEVEL_INFO || !fold_routine(story, event, type)) {
        if (text_equal(type, "session"))
            flush_all(story);
        describe_now(story, event, alert ? ENTRY_ALERT : ENTRY_EVENT, COMMAND_TEXT_MAX);
        teller_add(&story->teller, &story->now);
    }
    if (story->now.level > LEVEL_INFO && !alert)
        remember_cause(story, event, type);
}

char *story_origin(const struct story *story, const cJSON *alert)
{
    const bool known = story->cause > 0 && story->cause == json_integer(alert, "cause");

    return known ? xstrdup(buf_text(&story->origin)) : NULL;
}

void story_finish(struct story *story)
{
    flush_all(story);
    flush_counter(story, &story->errands, "housekeeping: ");
}

struct story *story_new(entry_sink *sink, void *context)
{
    struct story *story = xcalloc(1, sizeof *story);

    story->teller = (struct teller){.sink = sink, .context = context};
    return story;
}

void story_free(struct story *story)
{
    if (!story)
        return;
    for (size_t i = 0; i < COMMANDS_KEPT; i++)
        buf_free(&story->commands[i]);
    buf_free(&story->origin);
    strv_free(&story->wrappers);
    buf_free(&story->now.text);
    teller_free(&story->teller);
    buf_free(&story->reported.text);
    counter_free(&story->shown);
    counter_free(&story->folded);
    counter_free(&story->background);
    counter_free(&story->reached);
    counter_free(&story->errands);
    free(story);
}
