#include "engine/image.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/path.h"
#include "base/say.h"
#include "base/text.h"
#include "base/units.h"

enum {
    PULL_COUNT_INTERVAL_MS = 2000,
    TAR_BLOCK = 512,
    TAR_NAME_MAX = 99,
    TAR_MODE = 100, /* offsets of a header's fields */
    TAR_SIZE = 124,
    TAR_CHECKSUM = 148,
    TAR_TYPE = 156,
};

static const char zeros[2 * TAR_BLOCK];

cJSON *image_inspect(struct engine *engine, const char *name, struct error *error)
{
    AUTO_FREE char *path = xasprintf("/images/%s/json", name);
    cJSON *reply = NULL;

    if (engine_call(engine, &(struct engine_request){.method = "GET", .path = path}, &reply,
                    error) == 0 &&
        !reply)
        error_set(error, "the engine's description of %s is not JSON", name);
    return reply;
}

bool image_suits(const cJSON *image, const char *platform)
{
    AUTO_STRV struct strv parts = {0};

    strv_split(&parts, platform ? platform : "", "/");
    for (size_t i = 0; i < parts.count && i < 2; i++) {
        const char *part = parts.items[i];

        part = text_equal(part, "x86_64") ? "amd64" : text_equal(part, "aarch64") ? "arm64" : part;
        if (!text_equal(part, json_text(image, "Os")) &&
            !text_equal(part, json_text(image, "Architecture")))
            return false;
    }
    return true;
}

/* A failure comes as one more message of a successful reply. */
static const char *failure_in(const cJSON *message)
{
    return json_text_or(json_get(message, "errorDetail"), "message", json_text(message, "error"));
}

struct pull {
    bool quiet;
    int64_t counted_ms; /* when a running count was last shown */
    char *failure;
};

static bool on_pull_progress(void *context, const cJSON *message)
{
    struct pull *pull = context;
    const char *status = json_text(message, "status"), *layer = json_text(message, "id");
    const cJSON *count = json_get(message, "progressDetail");

    if (failure_in(message))
        alloc_replace(&pull->failure, failure_in(message));
    if (!status || pull->quiet)
        return true;
    if (!json_integer(count, "total")) {
        say_more("%s%s%s", layer ? layer : "", layer ? ": " : "", status);
    } else if (clock_ms() - pull->counted_ms >= PULL_COUNT_INTERVAL_MS) {
        pull->counted_ms = clock_ms();
        say_more("%s: %s %s of %s", layer ? layer : "", status,
                 units_size(json_integer(count, "current")).text,
                 units_size(json_integer(count, "total")).text);
    }
    return true;
}

int image_pull(struct engine *engine, const char *name, const char *platform, bool quiet,
               struct error *error)
{
    struct pull pull = {.quiet = quiet};
    AUTO_BUF struct buf path = {0};

    buf_add_text(&path, "/images/create");
    engine_query(&path, "fromImage", name);
    /* With no tag, the engine would pull them all. */
    engine_query(&path, "tag", strpbrk(path_name(name), ":@") ? NULL : "latest");
    engine_query(&path, "platform", platform);

    const struct engine_request request = {
        .method = "POST", .path = path.data, .on_progress = on_pull_progress, .context = &pull};
    const int result = engine_call(engine, &request, NULL, error);
    AUTO_FREE char *failure = pull.failure;
    return failure ? error_set(error, "%s", failure) : result;
}

int image_context_add(struct buf *context, const char *name, const void *bytes, size_t count,
                      struct error *error)
{
    char header[TAR_BLOCK] = {0};
    unsigned checksum = 0;

    if (strlen(name) > TAR_NAME_MAX)
        return error_set(error, "the name \"%s\" is too long for an image's build", name);
    snprintf(header, TAR_NAME_MAX + 1, "%s", name);
    snprintf(header + TAR_MODE, 8, "%07o", 0644U);
    snprintf(header + TAR_SIZE, 12, "%011o", (unsigned)count);
    header[TAR_TYPE] = '0';
    memset(header + TAR_CHECKSUM, ' ', 8);
    for (size_t i = 0; i < sizeof header; i++)
        checksum += (unsigned char)header[i];
    snprintf(header + TAR_CHECKSUM, 7, "%06o", checksum & 0777777);

    buf_add(context, header, sizeof header);
    buf_add(context, bytes, count);
    buf_add(context, zeros, -count % TAR_BLOCK);
    return context->overflowed ? error_set(error, "%s makes the image's build too large", name) : 0;
}

/* Drops the colour codes that the builder wraps a step's stderr in. */
static void strip_colours(char *line)
{
    for (char *start; (start = strstr(line, "\033["));) {
        const char *end = start + 2 + strspn(start + 2, "0123456789;");
        end += *end == 'm';
        memmove(start, end, strlen(end) + 1);
    }
}

static bool on_build_progress(void *context, const cJSON *message)
{
    AUTO_FREE char *text = xstrdup(json_text_or(message, "stream", ""));
    AUTO_STRV struct strv lines = {0};

    if (failure_in(message))
        alloc_replace(context, failure_in(message));
    if (json_text(message, "status") && !json_text(message, "progress"))
        say_more("%s %s", json_text(message, "status"), json_text_or(message, "id", ""));
    strip_colours(text);
    strv_split(&lines, text, "\r\n");
    STRV_FOREACH(line, &lines) {
        if (!text_starts(line, " --->") && !text_starts(line, "Removing intermediate"))
            say_more("%.160s", line);
    }
    return true;
}

int image_build(struct engine *engine, struct image_build *build, struct error *error)
{
    AUTO_FREE char *arguments = json_print(build->arguments);
    AUTO_FREE char *failure = NULL;
    AUTO_BUF struct buf path = {0};

    buf_printf(&path, "/build?networkmode=host&forcerm=1&nocache=%d", build->fresh);
    engine_query(&path, "t", build->tag);
    engine_query(&path, "buildargs", arguments);
    buf_add(&build->context, zeros, sizeof zeros);

    const struct engine_request request = {.method = "POST",
                                           .path = path.data,
                                           .tar = &build->context,
                                           .on_progress = on_build_progress,
                                           .context = &failure};
    if (engine_call(engine, &request, NULL, error) < 0)
        return -1;
    return failure ? error_set(error, "%s", failure) : 0;
}
