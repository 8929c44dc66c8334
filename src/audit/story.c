#include "audit/story.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "audit/counter.h"
#include "audit/describe.h"
#include "audit/housekeeping.h"
#include "audit/trait.h"
#include "base/text.h"
#include "base/units.h"

enum {
    PROCESS_SLOTS = 65536, /* the children of a process without one count as direct */
    COMMANDS_KEPT = 1024,
    CAUSES_KEPT = 64,
    WRAPPERS_KEPT = 64,
    COMMAND_TEXT_MAX = 600,
    PROGRAM_TEXT_MAX = 240,
    WRAPPER_TEXT_MAX = 8192,
    SHOWN_PER_PROGRAM = 3,
    SHOWN_PER_COMMAND = 20,
    NAMES_PER_FOLD = 40,
};

/* Says how a process's children are shown. */
enum role {
    ROLE_ROOT,    /* as commands */
    ROLE_AGENT,   /* the same, but for housekeeping */
    ROLE_COMMAND, /* the first few in full, unless the command spells them out */
    ROLE_ERRAND,  /* as commands, but for housekeeping */
    ROLE_INNER,   /* by name */
};

struct process {
    int64_t pid;
    int64_t ppid;
    int64_t command; /* its number, counted from 1 */
    enum role role;
    bool probes_guard;
    bool hooks_git;
    bool under_shell_code; /* its command is a Bash call */
};

struct story {
    struct teller teller;
    struct process processes[PROCESS_SLOTS];
    struct digest hooked_git; /* the arguments that the git hook last got */
    int64_t command;          /* the latest one's number */
    struct buf commands[COMMANDS_KEPT];
    struct entry causes[CAUSES_KEPT];
    size_t cause_count;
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

/* A long list goes out in parts, so that no name is ever left out. */
static void fold(struct story *story, struct counter *counter, const char *name)
{
    counter_add(counter, name);
    if (counter->length < NAMES_PER_FOLD)
        return;
    if (counter == &story->errands)
        flush_counter(story, counter, "housekeeping: ");
    else
        story_flush(story);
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

static struct process *slot_of(struct story *story, int64_t pid)
{
    return &story->processes[(uint64_t)pid % PROCESS_SLOTS];
}

/* The program that a process ran before, else its parent; NULL if neither was seen to exec. */
static struct process *find_parent(struct story *story, const struct process *process)
{
    struct process *before = slot_of(story, process->pid);
    struct process *parent = slot_of(story, process->ppid);

    /* A number that is used again must not pass for the process that had it. */
    if (before->pid == process->pid && before->ppid == process->ppid &&
        (before->role == ROLE_ERRAND || before->command == story->command))
        return before;
    return parent->pid == process->ppid ? parent : NULL;
}

/* A root lives long, and its children must remain commands however many numbers go by. */
static void keep_process(struct story *story, const struct process *process)
{
    struct process *slot = slot_of(story, process->pid);

    if (slot->pid == 0 || slot->pid == process->pid ||
        (slot->role != ROLE_ROOT && slot->role != ROLE_AGENT))
        *slot = *process;
}

static bool is_errand(const cJSON *exec, struct process *parent)
{
    const bool probes_guard = parent->probes_guard;

    parent->probes_guard = false;
    if (parent->role == ROLE_AGENT)
        return housekeeping_is_errand(exec);
    if (parent->role == ROLE_ERRAND)
        return housekeeping_is_part_of_errand(exec);
    return probes_guard && housekeeping_is_guard_probe(exec);
}

static void add_exec(struct story *story, const cJSON *exec)
{
    struct process process = {.pid = json_integer(exec, "pid"), .ppid = json_integer(exec, "ppid")};
    const bool root = process.ppid <= 1;
    struct process *parent = root ? NULL : find_parent(story, &process);
    const bool ordinary = story->now.level == LEVEL_INFO && !json_flag(exec, "refused") &&
                          !json_flag(exec, "unreadable") && !json_get(exec, "omitted");

    process.command = parent ? parent->command : story->command;
    process.under_shell_code = parent && parent->under_shell_code;
    if (add_wrapped(story, exec, &process)) {
        /* That was all. */
    } else if (ordinary && parent && parent->hooks_git &&
               housekeeping_is_hooked_git(exec, &story->hooked_git)) {
        process.role = parent->role;
        fold(story, &story->errands, trait_program(exec));
    } else if (ordinary && ((story->command == 0 && housekeeping_is_set_up(exec)) ||
                            (parent && is_errand(exec, parent)))) {
        process.role = ROLE_ERRAND;
        fold(story, &story->errands, trait_program(exec));
    } else if (root || (parent && parent->role != ROLE_COMMAND && parent->role != ROLE_INNER)) {
        const bool agent = housekeeping_is_agent(exec);
        process.role = agent ? ROLE_AGENT : root ? ROLE_ROOT : ROLE_COMMAND;
        describe_now(story, exec, ENTRY_COMMAND, COMMAND_TEXT_MAX);
        begin_command(story, &process);
    } else {
        add_program(story, exec, &process, !parent || parent->role == ROLE_COMMAND, ordinary);
    }
    process.hooks_git = text_equal(json_text(exec, "path"), GIT_HOOK_PATH);
    if (process.hooks_git)
        story->hooked_git = housekeeping_git_arguments(exec);
    keep_process(story, &process);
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

/* Keeps what an alert about this event will want to say. */
static void remember_cause(struct story *story, const cJSON *event, const char *type)
{
    struct entry *cause = &story->causes[story->cause_count++ % CAUSES_KEPT];
    const int64_t pid = json_integer(event, "pid");
    const struct process *process = slot_of(story, pid);
    const bool traced = pid > 0 && process->pid == pid && !json_flag(event, "reported");
    const char *command = command_text(story, traced ? process->command : story->command);

    cause->seq = story->now.seq;
    buf_clear(&cause->text);
    describe_call(&cause->text, event);
    describe_clip(&cause->text, 0, COMMAND_TEXT_MAX);
    const bool same = text_equal(buf_text(&cause->text), command);
    AUTO_FREE char *what = text_escaped(buf_text(&cause->text));
    AUTO_FREE char *under = command && !same ? text_escaped(command) : NULL;

    buf_clear(&cause->text);
    buf_printf(&cause->text, "%s: %s",
               json_flag(event, "reported") ? "reported"
               : text_equal(type, "exec")   ? "command"
                                            : "event",
               what);
    if (under)
        buf_printf(&cause->text, "\n%s: %s", traced ? "started by" : "last command", under);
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
            story_flush(story);
        describe_now(story, event, alert ? ENTRY_ALERT : ENTRY_EVENT, COMMAND_TEXT_MAX);
        teller_add(&story->teller, &story->now);
    }
    if (story->now.level > LEVEL_INFO && !alert)
        remember_cause(story, event, type);
}

char *story_origin(const struct story *story, const cJSON *alert)
{
    const int64_t seq = json_integer(alert, "cause");

    for (size_t i = 0; seq > 0 && i < CAUSES_KEPT; i++) {
        if (story->causes[i].seq == seq)
            return xstrdup(buf_text(&story->causes[i].text));
    }
    return NULL;
}

void story_flush(struct story *story)
{
    flush_folds(story);
    flush_reported(story);
    teller_flush(&story->teller);
}

void story_finish(struct story *story)
{
    story_flush(story);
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
    for (size_t i = 0; i < CAUSES_KEPT; i++)
        buf_free(&story->causes[i].text);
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
