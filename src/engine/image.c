#include "engine/image.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "base/say.h"
#include "base/text.h"
#include "base/units.h"
#include "engine/client.h"
#include "engine/progress.h"

enum {
    PULL_COUNT_INTERVAL_MS = 2000,
    PULL_ERRORS_MAX = 1 << 16,
};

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

const char *image_variable(const cJSON *image, const char *name)
{
    JSON_FOREACH(variable, json_get(json_get(image, "Config"), "Env")) {
        const char *rest =
            cJSON_IsString(variable) ? text_after(variable->valuestring, name) : NULL;

        if (rest && *rest == '=')
            return rest + 1;
    }
    return NULL;
}

const char *image_search_path(const cJSON *image)
{
    const char *path = image_variable(image, "PATH");

    return text_is_empty(path) ? "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
                               : path;
}

struct pull {
    bool quiet;
    int64_t counted_ms; /* when a running count was last shown */
    char *failure;
};

static bool on_pull_progress(void *context, const cJSON *message)
{
    struct pull *pull = context;
    AUTO_FREE char *status = progress_status(message);
    const cJSON *count = json_get(message, "progressDetail");

    if (progress_failure(message))
        alloc_replace(&pull->failure, progress_failure(message));
    if (!status || pull->quiet)
        return true;
    if (!progress_is_count(message)) {
        say_more("%s", status);
    } else if (json_integer(count, "total") &&
               clock_ms() - pull->counted_ms >= PULL_COUNT_INTERVAL_MS) {
        pull->counted_ms = clock_ms();
        say_more("%s %s of %s", status, units_size(json_integer(count, "current")).text,
                 units_size(json_integer(count, "total")).text);
    }
    return true;
}

static int pull_without_login(struct engine *engine, const char *name, const char *platform,
                              bool quiet, struct error *error)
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

/* Its errors quote the registry, so they are escaped on their way to the terminal. */
static void show_errors(int fd)
{
    AUTO_BUF struct buf errors = {.max = PULL_ERRORS_MAX};
    AUTO_STRV struct strv lines = {0};

    while (fd_read_some(fd, &errors) > 0)
        continue;
    strv_split(&lines, buf_text(&errors), "\r\n");
    STRV_FOREACH(line, &lines)
        say_more("%.500s", line);
}

/* The client knows the user's registry logins and credential helpers, and we need not. */
static int pull_with_client(struct strv *argv, const char *name, const char *platform, bool quiet,
                            struct error *error)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(error, "cannot run %s", argv->items[0]);
    AUTO_CLOSE int errors = ends[0];
    const int fds[] = {-1, quiet ? -1 : STDERR_FILENO, ends[1]};
    if (platform)
        strv_add_all(argv, WORDS("--platform", platform));
    strv_add_all(argv, WORDS("--", name));
    const pid_t child = engine_client_start(argv, NULL, fds, error);
    fd_close(&ends[1]);
    if (child < 0)
        return -1;
    show_errors(errors);
    return process_wait(child) == 0 ? 0 : error_set(error, "check its name, and `docker login`");
}

int image_pull(struct engine *engine, const char *name, const char *platform, bool quiet,
               struct error *error)
{
    AUTO_STRV struct strv argv = {0};

    if (!quiet)
        say("pulling the image %s", name);
    if ((engine_client_command(engine, "pull", &argv)
             ? pull_with_client(&argv, name, platform, quiet, error)
             : pull_without_login(engine, name, platform, quiet, error)) < 0)
        return error_prefix(error, "cannot pull the image %s", name);
    return 0;
}

cJSON *image_ensure(struct engine *engine, const char *name, struct error *error)
{
    cJSON *image = image_inspect(engine, name, error);

    if (image || error->code != ENOENT)
        return image;
    return image_pull(engine, name, NULL, false, error) < 0 ? NULL
                                                            : image_inspect(engine, name, error);
}

int image_remove(struct engine *engine, const char *name, struct error *error)
{
    AUTO_FREE char *path = xasprintf("/images/%s", name);

    return engine_call(engine, &(struct engine_request){.method = "DELETE", .path = path}, NULL,
                       error);
}
