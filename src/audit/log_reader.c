#include "audit/log_reader.h"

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
static int read_state(struct log_reader *reader, struct error *error)
{
    AUTO_FREE char *folder = path_parent(reader->path);
    AUTO_FREE char *path = path_join(folder, LOG_SEAL_FILE);
    AUTO_BUF struct buf seal = {.max = SEAL_SIZE_MAX};

    reader->live = is_locked(reader->fd);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    /* Taken for missing, it would let a log that was cut pass for a crash. */
    if (fd < 0 ? errno != ENOENT : fd_read_all(fd, &seal) < 0)
        return error_errno(error, "cannot read %s (move it away to read the log without it)", path);
    /* After a power cut, a file that was never flushed can be empty. */
    if (*buf_text(&seal))
        alloc_replace(&reader->seal, buf_text(&seal));
    return 0;
}

int log_reader_open(struct log_reader *reader, const char *folder, struct error *error)
{
    struct stat status;

    *reader = (struct log_reader){.path = path_join(folder, LOG_EVENTS_FILE)};
    reader->fd = open(reader->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (reader->fd < 0 || fstat(reader->fd, &status) < 0)
        return error_errno(error, "cannot read %s", reader->path);
    if (!S_ISREG(status.st_mode))
        return error_set(error, "%s is not a file", reader->path);
    return read_state(reader, error);
}

/* Returns how many bytes came, or -1. */
static ssize_t read_more(struct log_reader *reader)
{
    buf_drop(&reader->window, reader->consumed);
    reader->offset += (int64_t)reader->consumed;
    reader->consumed = 0;
    const ssize_t got = pread(reader->fd, buf_reserve(&reader->window, CHUNK_SIZE), CHUNK_SIZE,
                              reader->offset + (int64_t)reader->window.length);
    buf_commit(&reader->window, got > 0 ? (size_t)got : 0);
    return got;
}

static int take_line(struct log_reader *reader, size_t length, size_t ending, struct error *error)
{
    reader->line = reader->window.data + reader->consumed;
    reader->length = length;
    reader->consumed += length + ending;
    reader->event = log_line_parse(&reader->parser, reader->line, length);
    verifier_add(&reader->verifier, reader->line, length, reader->event);

    const int64_t format = reader->verifier.lines == 1 ? json_integer(reader->event, "format") : 0;
    if (format > LOG_FORMAT) {
        return error_set(error,
                         "%s has format %" PRId64 ", and this release reads up to %d; "
                         "update claude-sandbox",
                         reader->path, format, LOG_FORMAT);
    }
    return 1;
}

int log_reader_next(struct log_reader *reader, struct error *error)
{
    for (size_t searched = 0;;) {
        const char *start = buf_text(&reader->window) + reader->consumed;
        const size_t held = reader->window.length - reader->consumed;
        const char *newline = memchr(start + searched, '\n', held - searched);

        if (newline)
            return take_line(reader, (size_t)(newline - start), 1, error);
        if (held > LOG_LINE_SIZE_MAX)
            return take_line(reader, held, 0, error);
        searched = held;
        const ssize_t got = read_more(reader);
        if (got < 0)
            return error_errno(error, "cannot read %s", reader->path);
        if (got == 0) {
            /* The journal takes half a line back, so that is read afresh next time. */
            reader->torn = held > 0;
            buf_clear(&reader->window);
            return 0;
        }
    }
}

int log_reader_wait(struct log_reader *reader, struct error *error)
{
    if (!reader->live)
        return 0;
    poll(NULL, 0, FOLLOW_PAUSE_MS);
    return read_state(reader, error) < 0 ? -1 : 1;
}

void log_reader_skip_to_tail(struct log_reader *reader)
{
    const int64_t tail = lseek(reader->fd, 0, SEEK_END) - CHUNK_SIZE;

    if (tail > reader->offset + (int64_t)reader->consumed) {
        reader->offset = tail;
        reader->consumed = 0;
        buf_clear(&reader->window);
    }
}

enum integrity log_reader_conclude(const struct log_reader *reader, const char *hash,
                                   struct buf *sentence)
{
    const struct verifier_context context = {reader->live, reader->torn, reader->seal, hash};

    return verifier_conclude(&reader->verifier, &context, sentence);
}

void log_reader_close(struct log_reader *reader)
{
    if (reader->path)
        fd_close(&reader->fd);
    free(reader->path);
    free(reader->seal);
    buf_free(&reader->window);
    log_line_parser_free(&reader->parser);
    *reader = (struct log_reader){0};
}
