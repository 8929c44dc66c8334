/* Tells the host of each exec, and holds it until the host has recorded and judged it. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/path.h"
#include "base/text.h"
#include "init/init.h"

enum {
    RECOVERY_MS = 50,
    POINTERS_AT_ONCE = 32,
};

/* Returns 0, EFAULT, EPERM or E2BIG. */
static int read_arguments(struct page *page, uint64_t vector, struct buf *out)
{
    uint64_t pointers[POINTERS_AT_ONCE];
    size_t pointer_bytes = 0;

    while (vector) {
        const size_t in_page =
            (INIT_PAGE - vector % INIT_PAGE + sizeof *pointers - 1) / sizeof *pointers;
        const size_t count = in_page < POINTERS_AT_ONCE ? in_page : POINTERS_AT_ONCE;

        if (!target_read(page->pid, vector, pointers, count * sizeof *pointers))
            return EFAULT;
        for (size_t i = 0; i < count; i++) {
            if (!pointers[i])
                return 0;
            const int failure = target_read_string(page, pointers[i], out);
            pointer_bytes += sizeof *pointers;
            if (failure || out->length + pointer_bytes > WIRE_ARGUMENTS_MAX)
                return failure ? failure : E2BIG;
        }
        vector += count * sizeof *pointers;
    }
    return 0;
}

static uint32_t status_field(const struct buf *status, const char *name)
{
    const char *line = strstr(buf_text(status), name);

    return line ? (uint32_t)strtoul(line + strlen(name), NULL, 10) : 0;
}

static void add_stream(struct buf *payload, pid_t pid, const char *name)
{
    AUTO_FREE char *stream = target_link(pid, name);
    const bool joins = text_starts(stream, "pipe:") || text_starts(stream, "socket:");

    buf_add_string(payload, joins ? stream : "");
}

static void describe(struct buf *payload, uint32_t flags, pid_t pid, const char *path,
                     const struct buf *arguments)
{
    AUTO_BUF struct buf status = {0};
    AUTO_FREE char *folder = target_link(pid, "cwd");

    target_file(pid, "status", &status);
    buf_add_u32(payload, flags);
    buf_add_u32(payload, status.length ? status_field(&status, "\nTgid:") : (uint32_t)pid);
    buf_add_u32(payload, status_field(&status, "\nPPid:"));
    buf_add_u32(payload, status.length ? status_field(&status, "\nUid:") : getuid());
    buf_add_string(payload, path);
    buf_add_string(payload, folder);
    add_stream(payload, pid, "fd/0");
    add_stream(payload, pid, "fd/1");
    buf_add(payload, arguments->data, arguments->length);
    if (arguments->length && arguments->data[arguments->length - 1])
        buf_add_char(payload, '\0');
}

/*
 * Most execs are a search of PATH that fails. Failing them here keeps them out of the record, and
 * is safe: were the file to appear meanwhile, it would still not run.
 */
static bool surely_missing(const struct init *init, const char *path)
{
    struct stat status;

    /* A privileged caller may see other files than we do, and so does anyone under these two. */
    return !init->privileged && *path == '/' && !path_below(path, "/proc") &&
           !path_below(path, "/dev") && lstat(path, &status) < 0 && errno == ENOENT;
}

static void plan_recovery(struct init *init, pid_t pid)
{
    for (size_t i = 0; i < INIT_RECOVERIES_MAX; i++) {
        struct recovery *recovery = &init->recoveries[i];
        if (recovery->pid && recovery->pid != pid)
            continue;
        buf_free(&recovery->before);
        *recovery = (struct recovery){pid, clock_ms() + RECOVERY_MS, {.max = WIRE_ARGUMENTS_MAX}};
        target_file(pid, "cmdline", &recovery->before);
        return;
    }
}

int exec_observe(struct init *init, int filter, const struct seccomp_notif *call)
{
    const bool at = call->data.nr == SYS_execveat;
    const pid_t pid = (pid_t)call->pid;
    AUTO_BUF struct buf path = {.max = PATH_MAX};
    AUTO_BUF struct buf arguments = {.max = WIRE_ARGUMENTS_MAX};
    AUTO_BUF struct buf payload = {0};
    struct page page = {.pid = pid};
    int failure = target_read_string(&page, call->data.args[at], &path);

    if (failure == E2BIG)
        return ENAMETOOLONG;
    if (!failure && surely_missing(init, path.data))
        return ENOENT;
    if (!failure)
        failure = read_arguments(&page, call->data.args[1 + at], &arguments);
    /* What we could not read, the kernel might: another thread can map it meanwhile. */
    if (failure == EFAULT)
        return EFAULT;

    AUTO_FREE char *program =
        at ? target_join(pid, (int)call->data.args[0], buf_text(&path)) : xstrdup(buf_text(&path));
    describe(&payload,
             failure == E2BIG ? EXEC_TOO_LONG
             : failure        ? EXEC_UNREADABLE
                              : 0,
             pid, program, &arguments);
    /* If the caller has died, its number may already be another's. */
    if (ioctl(filter, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id) < 0 && errno == ENOENT)
        return ENOENT;
    host_send(init, WIRE_EXEC, &payload, -1);

    const int verdict = host_await_verdict(init);
    if (failure == EPERM && !verdict)
        plan_recovery(init, pid);
    return failure == E2BIG ? E2BIG : verdict;
}

/* Returns whether this recovery is over. */
static bool recover(const struct init *init, const struct recovery *recovery)
{
    AUTO_BUF struct buf now = {.max = WIRE_ARGUMENTS_MAX};
    AUTO_BUF struct buf payload = {0};

    if (!target_file(recovery->pid, "cmdline", &now) && !now.overflowed)
        return true;
    if (now.length == 0 || (now.length == recovery->before.length &&
                            memcmp(now.data, recovery->before.data, now.length) == 0))
        return clock_ms() > recovery->deadline;

    AUTO_FREE char *program = target_link(recovery->pid, "exe");
    describe(&payload, EXEC_RECOVERED, recovery->pid, program, &now);
    host_send(init, WIRE_EXEC, &payload, -1);
    return true;
}

bool exec_recover(struct init *init)
{
    bool open = false;

    for (size_t i = 0; i < INIT_RECOVERIES_MAX; i++) {
        struct recovery *recovery = &init->recoveries[i];
        if (recovery->pid && recover(init, recovery)) {
            recovery->pid = 0;
            buf_free(&recovery->before);
        }
        open |= recovery->pid != 0;
    }
    /* The caller polls without waiting meanwhile, and may share its CPU with the process. */
    if (open)
        sched_yield();
    return open;
}
