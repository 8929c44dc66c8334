#include "services/output.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/path.h"
#include "base/secret_text.h"
#include "base/text.h"
#include "protocol/keeper.h"

/* So that no sum of them overflows. */
#define DISK_SIZE_MAX (INT64_MAX / 256)

enum {
    FRAME_HEADER_SIZE = 8,
    FRAME_STDERR = 2,
    LINE_BYTES_MAX = 8192, /* the rest of a line is left out */
    LAST_LINES_MAX = 12,
    SECRET_LENGTH_MIN = 6,
    LOG_BYTES_MAX = 16 << 20, /* of each service, in the log folder... */
    LOG_SIZE_PARTS = 4,       /* ...and all together a quarter of limits.log_size */
    SHARED_BYTES_MAX = 1 << 20,
    SHARED_MODE = 0644,
};

static int open_shared(struct service_output *output)
{
    fd_close(&output->shared);
    output->shared_size = 0;
    output->shared = open(output->shared_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return output->shared < 0 ? -1 : fchmod(output->shared, SHARED_MODE);
}

int output_open(struct service_output *output, const struct session *session, const char *name,
                const struct strv *secrets, struct error *error)
{
    const struct config *config = session->config;
    const int64_t parts = LOG_SIZE_PARTS * (int64_t)config->services.count;
    AUTO_FREE char *log = path_join(session->log_folder, SESSION_SERVICES_LOG);
    AUTO_FREE char *folder = path_join(session->shared_folder, OUTPUT_FOLDER);

    *output = (struct service_output){
        .name = name,
        .secrets = secrets,
        .log = open(log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600),
        .log_left = MIN(LOG_BYTES_MAX, config->limits.log_size / parts),
        .shared_path = xasprintf("%s/%s.log", folder, name),
        .shared = -1,
    };
    if (output->log < 0)
        return error_errno(error, "cannot write %s", log);
    if (file_make_scratch_folders(folder, 0700, error) < 0)
        return -1;
    if (chmod(folder, 0755) < 0 || open_shared(output) < 0)
        return error_errno(error, "cannot write %s", output->shared_path);
    return 0;
}

/* The log folder keeps the first lines, which tell of the start, and cannot be pushed out. */
static void write_log(struct service_output *output, const char *line)
{
    if (output->log_left <= 0)
        return;
    AUTO_FREE char *entry = xasprintf("[%s] [%s] %s\n", clock_timestamp().text, output->name, line);
    AUTO_FREE char *notice = NULL;

    /* Not for the agent, which may need a token that the service makes up. */
    secret_text_mask(entry);
    output->log_left -= (int64_t)strlen(entry);
    if (output->log_left <= 0)
        notice = xasprintf("[%s] [%s] claude-sandbox: its further output is left out\n",
                           clock_timestamp().text, output->name);
    fd_write_all(output->log, notice ? notice : entry, strlen(notice ? notice : entry));
}

/* The sandbox gets the last lines, which tell of what it just did. One write takes many. */
static void write_shared(struct service_output *output)
{
    struct buf *lines = &output->unshared;

    if (lines->length == 0)
        return;
    if (output->shared_size >= SHARED_BYTES_MAX) {
        AUTO_FREE char *older = xasprintf("%s.1", output->shared_path);
        rename(output->shared_path, older);
        open_shared(output);
    }
    output->shared_size += (int64_t)lines->length;
    fd_write_all(output->shared, lines->data, lines->length);
    buf_clear(lines);
}

static void keep_line(struct service_output *output, const char *line)
{
    write_log(output, line);
    buf_add_text(&output->unshared, line);
    buf_add_char(&output->unshared, '\n');
}

static void mask(const struct service_output *output, char *line)
{
    STRV_FOREACH(secret, output->secrets) {
        const size_t length = strlen(secret);

        for (char *at = line; length >= SECRET_LENGTH_MIN && (at = strstr(at, secret));
             at += length)
            memset(at, '*', length);
    }
}

static void write_line(struct service_output *output, const char *text)
{
    AUTO_FREE char *masked = xstrdup(text);

    mask(output, masked);
    AUTO_FREE char *line = text_escaped(masked);
    keep_line(output, line);
    if (!*text_trim(masked))
        return;
    if (output->last_lines.count == LAST_LINES_MAX)
        strv_remove_at(&output->last_lines, 0);
    strv_add(&output->last_lines, line);
}

static int64_t take_size(const char **text)
{
    char *rest;
    const long long size = strtoll(*text, &rest, 10);

    *text = rest;
    return MAX(0, MIN(size, DISK_SIZE_MAX));
}

static void take_disk_usage(struct service_output *output, const char *numbers)
{
    output->disk.untouched = take_size(&numbers);
    output->disk.changed = take_size(&numbers);
    output->disk.born = take_size(&numbers);
    output->disk.blind = take_size(&numbers) > 0;
    output->measuring = false;
}

static void end_line(struct service_output *output, enum output_stream stream)
{
    struct buf *line = &output->lines[stream];

    if (stream == STREAM_KEEPER && text_equal(buf_text(line), KEEPER_READY))
        output->ready = true;
    else if (stream == STREAM_KEEPER && text_starts(buf_text(line), KEEPER_DISK))
        take_disk_usage(output, line->data + strlen(KEEPER_DISK));
    else
        write_line(output, buf_text(line));
    buf_clear(line);
}

void output_take(struct service_output *output, enum output_stream stream, const char *bytes,
                 size_t count)
{
    struct buf *line = &output->lines[stream];

    for (size_t i = 0; i < count; i++) {
        if (bytes[i] == '\n')
            end_line(output, stream);
        else if (line->length < LINE_BYTES_MAX && bytes[i] && bytes[i] != '\r')
            buf_add(line, bytes[i] == '\t' ? " " : &bytes[i], 1);
    }
    write_shared(output);
}

void output_feed(struct service_output *output, const char *bytes, size_t count)
{
    struct buf *header = &output->frame_header;

    for (size_t taken; count > 0; bytes += taken, count -= taken) {
        if (output->frame_left > 0) {
            taken = MIN(count, output->frame_left);
            output->frame_left -= taken;
            output_take(output, output->frame_stream, bytes, taken);
            continue;
        }
        taken = MIN(count, FRAME_HEADER_SIZE - header->length);
        buf_add(header, bytes, taken);
        if (header->length == FRAME_HEADER_SIZE) {
            struct reader fields = reader_over(header->data, header->length);
            output->frame_stream =
                reader_u32(&fields) >> 24 == FRAME_STDERR ? STREAM_KEEPER : STREAM_SERVICE;
            output->frame_left = reader_u32(&fields);
            buf_clear(header);
        }
    }
}

void output_flush(struct service_output *output)
{
    for (enum output_stream stream = 0; stream < STREAM_COUNT; stream++) {
        if (output->lines[stream].length > 0)
            end_line(output, stream);
    }
    write_shared(output);
}

void output_remark(struct service_output *output, const char *line)
{
    AUTO_FREE char *ours = xasprintf("claude-sandbox: %s", line);

    keep_line(output, ours);
    write_shared(output);
}

void output_close(struct service_output *output)
{
    fd_close(&output->log);
    fd_close(&output->shared);
    free(TAKE(output->shared_path));
    strv_free(&output->last_lines);
    buf_free(&output->unshared);
    buf_free(&output->frame_header);
    for (enum output_stream stream = 0; stream < STREAM_COUNT; stream++)
        buf_free(&output->lines[stream]);
}
