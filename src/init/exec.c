#include "init/exec.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "init/exits.h"
#include "init/lookup.h"
#include "init/pause.h"
#include "init/proc.h"
#include "init/supervisor_link.h"

enum {
    CMDLINE_POLL_MS = 50,
    POINTERS_AT_ONCE = 32,
    /* A verdict that takes this long is several times slower than a local one. */
    LONG_WAIT_MS = 2,
    /* Of one call, which then fails. Reports without end would put off our consent to a pause. */
    REPORTS_MAX = 3,
};

/* What a process is to run. */
struct exec_command {
    int failure; /* in reading it: 0, EPERM or E2BIG */
    int doom;    /* the errno value with which the exec is sure to fail, or 0 */
    char *path;
    char *folder;
    struct buf arguments;
};

#define AUTO_COMMAND __attribute__((cleanup(command_free)))

static void command_free(struct exec_command *command)
{
    free(command->path);
    free(command->folder);
    buf_free(&command->arguments);
}

/* Returns 0, EFAULT, EPERM or E2BIG. */
static int read_arguments(struct proc_page *page, uint64_t vector, struct buf *out)
{
    uint64_t pointers[POINTERS_AT_ONCE];
    size_t pointer_bytes = 0;

    while (vector) {
        const size_t in_page =
            (PROC_PAGE_SIZE - vector % PROC_PAGE_SIZE + sizeof *pointers - 1) / sizeof *pointers;
        const size_t count = in_page < POINTERS_AT_ONCE ? in_page : POINTERS_AT_ONCE;

        if (!proc_read_memory(page->pid, vector, pointers, count * sizeof *pointers))
            return EFAULT;
        for (size_t i = 0; i < count; i++) {
            if (!pointers[i])
                return 0;
            const int failure = proc_read_string(page, pointers[i], out);
            pointer_bytes += sizeof *pointers;
            if (failure || out->length + pointer_bytes > WIRE_ARGUMENTS_MAX)
                return failure ? failure : E2BIG;
        }
        vector += count * sizeof *pointers;
    }
    return 0;
}

static void add_stream(struct buf *payload, pid_t pid, const char *name)
{
    AUTO_FREE char *stream = proc_read_link(pid, name);
    const bool joins = text_starts(stream, "pipe:") || text_starts(stream, "socket:");

    buf_add_string(payload, joins ? stream : "");
}

static void encode_exec(struct buf *payload, uint32_t flags, pid_t pid,
                        const struct exec_command *command)
{
    const struct buf *arguments = &command->arguments;
    AUTO_BUF struct buf status = {0};

    proc_read_file(pid, "status", &status);
    buf_add_u32(payload, flags);
    buf_add_u32(payload, status.length ? proc_status_field(&status, "Tgid") : (uint32_t)pid);
    buf_add_u32(payload, proc_status_field(&status, "PPid"));
    buf_add_u32(payload, status.length ? proc_status_field(&status, "Uid") : getuid());
    buf_add_string(payload, command->path);
    buf_add_string(payload, command->folder);
    add_stream(payload, pid, "fd/0");
    add_stream(payload, pid, "fd/1");
    buf_add(payload, arguments->data, arguments->length);
    if (arguments->length && arguments->data[arguments->length - 1])
        buf_add_char(payload, '\0');
}

static void start_cmdline_poll(struct init *init, pid_t pid)
{
    for (size_t i = 0; i < INIT_CMDLINE_POLLS_MAX; i++) {
        struct cmdline_poll *pending = &init->cmdline_polls[i];
        if (pending->pid && pending->pid != pid)
            continue;
        buf_free(&pending->before);
        *pending =
            (struct cmdline_poll){pid, clock_ms() + CMDLINE_POLL_MS, {.max = WIRE_ARGUMENTS_MAX}};
        proc_read_file(pid, "cmdline", &pending->before);
        return;
    }
}

/* Returns 0, or the errno value of a call that is to fail unrecorded. */
static int read_command(const struct init *init, const struct observed_call *call,
                        struct exec_command *command)
{
    const bool at = call->notice.data.nr == SYS_execveat;
    const int folder = at ? (int)call->notice.data.args[0] : AT_FDCWD;
    const pid_t pid = (pid_t)call->notice.pid;
    AUTO_BUF struct buf path = {.max = PATH_MAX};
    struct proc_page page = {.pid = pid};
    struct lookup lookup = {0};
    int failure = proc_read_string(&page, call->notice.data.args[at], &path);

    if (failure == E2BIG)
        return ENAMETOOLONG;
    if (!failure)
        lookup = lookup_program(init, pid, folder, path.data);
    if (lookup.failure && !lookup.found)
        return lookup.failure;
    command->arguments.max = WIRE_ARGUMENTS_MAX;
    if (!failure)
        failure = read_arguments(&page, call->notice.data.args[1 + at], &command->arguments);
    /* What we could not read, the kernel might: another thread can map it meanwhile. */
    if (failure == EFAULT)
        return EFAULT;
    command->failure = failure;
    command->doom = lookup.failure;
    command->path = at ? proc_path_at(pid, folder, buf_text(&path)) : xstrdup(buf_text(&path));
    command->folder = proc_read_link(pid, "cwd");
    return 0;
}

/* All of it in one run of bytes, to be compared. */
static void flatten(const struct exec_command *command, struct buf *out)
{
    buf_add_u32(out, (uint32_t)command->failure);
    buf_add_string(out, command->path);
    buf_add_string(out, command->folder);
    buf_add(out, command->arguments.data, command->arguments.length);
}

static bool is_same(const struct buf *one, const struct buf *other)
{
    return one->length == other->length && memcmp(buf_text(one), buf_text(other), one->length) == 0;
}

static bool is_hooks_report(const struct exec_command *command)
{
    struct reader words = reader_over(command->arguments.data, command->arguments.length);

    reader_string(&words);
    return text_equal(command->path, WIRE_INIT_PATH) &&
           text_equal(reader_string(&words), WIRE_REPORT_ARGUMENT);
}

/*
 * What could not be read may yet be refused. A hook's report waits too: the agent's next tool call
 * then starts only when it, and so all before it, has been judged.
 */
static bool may_run_ahead(const struct init *init, const struct exec_command *command)
{
    return (init->flags & SETUP_RUN_AHEAD) && init->verdicts.ahead < WIRE_AHEAD_MAX &&
           !init->paused && !command->failure && !command->doom && !is_hooks_report(command);
}

/* Returns the call's answer. */
static int report(struct init *init, const struct observed_call *call,
                  const struct exec_command *command, unsigned reports)
{
    const pid_t pid = (pid_t)call->notice.pid;
    const bool ahead = may_run_ahead(init, command);
    struct verdict_due due = {
        .call = *call, .failure = command->failure, .asked_ms = clock_ms(), .reports = reports};
    AUTO_BUF struct buf payload = {0};
    uint32_t flags = ahead ? EXEC_AHEAD : 0;

    if (command->failure)
        flags = command->failure == E2BIG ? EXEC_TOO_LONG : EXEC_UNREADABLE;
    encode_exec(&payload, flags, pid, command);
    if (!call_is_waiting(call))
        return ENOENT;
    supervisor_link_send(init, WIRE_EXEC, &payload, -1);

    due.caller = ahead ? CALLER_RAN_AHEAD : command->doom ? CALLER_DONE : CALLER_WAITS;
    if (due.caller == CALLER_WAITS)
        flatten(command, &due.shown);
    verdicts_add(&init->verdicts, &due);
    if (!ahead)
        return command->doom ? command->doom : CALL_PENDING;
    exits_note_exec_ahead(pid);
    return CALL_CONTINUE;
}

int exec_report(struct init *init, const struct observed_call *call)
{
    AUTO_COMMAND struct exec_command command = {0};
    const int failure = read_command(init, call, &command);

    return failure ? failure : report(init, call, &command, 1);
}

/* Returns the call's answer. */
static int admit(struct init *init, const struct verdict_due *due, bool follows)
{
    const pid_t pid = (pid_t)due->call.notice.pid;

    if (!pause_admit_exec(init, pid))
        return EPERM;
    if (due->failure == EPERM)
        start_cmdline_poll(init, pid);
    exits_note_exec(pid, follows);
    return CALL_CONTINUE;
}

/*
 * The kernel reads the arguments anew, and until then the caller's other threads can change them.
 * A slow verdict must not give them longer for that than a quick one does. So we look again, and
 * what has changed is reported as another exec. Meanwhile the caller may also have died, and its
 * number gone to another.
 */
static int admit_after_long_wait(struct init *init, const struct verdict_due *due, bool follows)
{
    AUTO_COMMAND struct exec_command command = {0};
    AUTO_BUF struct buf now = {0};
    const int failure = read_command(init, &due->call, &command);

    if (failure || !call_is_waiting(&due->call))
        return failure ? failure : ENOENT;
    flatten(&command, &now);
    if (is_same(&now, &due->shown))
        return admit(init, due, follows);
    return due->reports < REPORTS_MAX ? report(init, &due->call, &command, due->reports + 1)
                                      : EPERM;
}

/* Returns the call's answer. */
static int carry_out(struct init *init, const struct verdict_due *due, int verdict)
{
    if (due->failure == E2BIG)
        return E2BIG;
    if (verdict && verdict != VERDICT_FOLLOW)
        return verdict;
    if (clock_ms() - due->asked_ms >= LONG_WAIT_MS)
        return admit_after_long_wait(init, due, verdict == VERDICT_FOLLOW);
    return admit(init, due, verdict == VERDICT_FOLLOW);
}

void exec_take_verdict(struct init *init, struct reader *message)
{
    const int verdict = (int)reader_u32(message);
    struct verdict_due due;

    if (message->failed || !verdicts_take(&init->verdicts, &due))
        init_exit(init);
    if (due.caller == CALLER_RAN_AHEAD)
        exits_take_verdict((pid_t)due.call.notice.pid, verdict == VERDICT_FOLLOW);

    const int answer = due.caller == CALLER_WAITS ? carry_out(init, &due, verdict) : CALL_PENDING;
    if (answer != CALL_PENDING)
        call_answer(&due.call, answer);
    buf_free(&due.shown);
    while (due.consents-- > 0)
        pause_consent(init);
}

/* Returns whether this poll is over. */
static bool poll_cmdline(const struct init *init, const struct cmdline_poll *pending)
{
    AUTO_COMMAND struct exec_command command = {.arguments.max = WIRE_ARGUMENTS_MAX};
    AUTO_BUF struct buf payload = {0};
    struct buf *now = &command.arguments;

    if (!proc_read_file(pending->pid, "cmdline", now) && !now->overflowed)
        return true;
    if (now->length == 0 || is_same(now, &pending->before))
        return clock_ms() > pending->deadline;

    command.path = proc_read_link(pending->pid, "exe");
    command.folder = proc_read_link(pending->pid, "cwd");
    encode_exec(&payload, EXEC_RECOVERED, pending->pid, &command);
    supervisor_link_send(init, WIRE_EXEC, &payload, -1);
    return true;
}

bool exec_poll_cmdlines(struct init *init)
{
    bool open = false;

    for (size_t i = 0; i < INIT_CMDLINE_POLLS_MAX; i++) {
        struct cmdline_poll *pending = &init->cmdline_polls[i];
        if (pending->pid && poll_cmdline(init, pending)) {
            pending->pid = 0;
            buf_free(&pending->before);
        }
        open |= pending->pid != 0;
    }
    /* The caller polls without waiting meanwhile, and may share its CPU with the process. */
    if (open)
        sched_yield();
    return open;
}
