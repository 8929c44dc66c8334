#include "audit/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"

enum {
    CHUNK_SIZE = 65536,
    SEAL_SIZE_MAX = 256,
    FOLLOW_PAUSE_MS = 100,
};

/* The journal holds its lock until its process is gone, however that happens. */
static bool is_locked(int fd)
{
    if (flock(fd, LOCK_SH | LOCK_NB) < 0)
        return errno == EWOULDBLOCK;
    flock(fd, LOCK_UN);
    return false;
}

/* Both are looked at before the events, so a session that ends meanwhile doesn't seem cut. */
static void read_state(struct scan *scan)
{
    AUTO_FREE char *folder = path_parent(scan->path);
    AUTO_CLOSE int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_BUF struct buf seal = {.max = SEAL_SIZE_MAX};

    scan->live = is_locked(scan->fd);
    /* After a power cut, a file that was never flushed can be empty. */
    if (file_read_beneath(fd, LOG_SEAL_FILE, &seal) == 0 && *buf_text(&seal))
        alloc_replace(&scan->seal, buf_text(&seal));
}

int scan_open(struct scan *scan, const char *folder, struct error *error)
{
    struct stat status;

    *scan = (struct scan){.path = path_join(folder, LOG_EVENTS_FILE)};
    scan->fd = open(scan->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (scan->fd < 0 || fstat(scan->fd, &status) < 0)
        return error_errno(error, "cannot read %s", scan->path);
    if (!S_ISREG(status.st_mode))
        return error_set(error, "%s is not a file", scan->path);
    read_state(scan);
    return 0;
}

/* Returns how many bytes came, or -1. */
static ssize_t read_more(struct scan *scan)
{
    buf_drop(&scan->window, scan->consumed);
    scan->offset += (int64_t)scan->consumed;
    scan->consumed = 0;
    const ssize_t got = pread(scan->fd, buf_reserve(&scan->window, CHUNK_SIZE), CHUNK_SIZE,
                              scan->offset + (int64_t)scan->window.length);
    buf_commit(&scan->window, got > 0 ? (size_t)got : 0);
    return got;
}

static int take_line(struct scan *scan, size_t length, size_t ending, struct error *error)
{
    scan->line = scan->window.data + scan->consumed;
    scan->length = length;
    scan->consumed += length + ending;
    scan->event = line_read(&scan->reader, scan->line, length);
    verifier_add(&scan->verifier, scan->line, length, scan->event);

    const int64_t format = scan->verifier.lines == 1 ? json_integer(scan->event, "format") : 0;
    if (format > LOG_FORMAT) {
        return error_set(error,
                         "%s has format %" PRId64 ", and this release reads up to %d; "
                         "update claude-sandbox",
                         scan->path, format, LOG_FORMAT);
    }
    return 1;
}

int scan_next(struct scan *scan, struct error *error)
{
    for (size_t searched = 0;;) {
        const char *start = buf_text(&scan->window) + scan->consumed;
        const size_t held = scan->window.length - scan->consumed;
        const char *newline = memchr(start + searched, '\n', held - searched);

        if (newline)
            return take_line(scan, (size_t)(newline - start), 1, error);
        if (held > LINE_SIZE_MAX)
            return take_line(scan, held, 0, error);
        searched = held;
        const ssize_t got = read_more(scan);
        if (got < 0)
            return error_errno(error, "cannot read %s", scan->path);
        if (got == 0) {
            /* The journal takes half a line back, so that is read afresh next time. */
            scan->torn = held > 0;
            buf_clear(&scan->window);
            return 0;
        }
    }
}

bool scan_wait(struct scan *scan)
{
    if (!scan->live)
        return false;
    poll(NULL, 0, FOLLOW_PAUSE_MS);
    read_state(scan);
    return true;
}

void scan_skip_to_tail(struct scan *scan)
{
    const int64_t tail = lseek(scan->fd, 0, SEEK_END) - CHUNK_SIZE;

    if (tail > scan->offset + (int64_t)scan->consumed) {
        scan->offset = tail;
        scan->consumed = 0;
        buf_clear(&scan->window);
    }
}

enum integrity scan_conclude(const struct scan *scan, const char *hash, struct buf *sentence)
{
    const struct evidence evidence = {scan->live, scan->torn, scan->seal, hash};

    return verifier_conclude(&scan->verifier, &evidence, sentence);
}

void scan_close(struct scan *scan)
{
    if (scan->path)
        fd_close(&scan->fd);
    free(scan->path);
    free(scan->seal);
    buf_free(&scan->window);
    line_reader_free(&scan->reader);
    *scan = (struct scan){0};
}
