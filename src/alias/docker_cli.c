#include "alias/docker_cli.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "base/say.h"
#include "base/text.h"
#include "base/units.h"

/*
 * Lists the programs that this process has become so far. A `docker` that is a script or a copy of
 * ours hands over to us again under the same process id, and is then passed over.
 */
#define TRIED "CLAUDE_SANDBOX_HANDOVER"
/* Counts every handover above us. A script that starts us through sh -c or timeout has a new id. */
#define DEPTH "CLAUDE_SANDBOX_HANDOVER_DEPTH"

enum {
    DEPTH_MAX = 16
};

static bool is_another_program(const char *path)
{
    AUTO_FREE char *real = realpath(path, NULL);
    struct stat it, ours;

    if (!real || stat(real, &it) < 0 || !S_ISREG(it.st_mode) || access(real, X_OK) < 0 ||
        text_equal(path_name(real), "claude-sandbox"))
        return false;
    return stat("/proc/self/exe", &ours) < 0 || it.st_dev != ours.st_dev ||
           it.st_ino != ours.st_ino;
}

/* The first item says whose list it is: the real docker's plugins must start afresh. */
static void read_tried(struct strv *tried)
{
    const char *list = getenv(TRIED);
    AUTO_FREE char *ours = xasprintf("%d", getpid());
    AUTO_FREE char *parents = xasprintf("%d", getppid());

    strv_split(tried, list ? list : "", ":");
    if (!text_in(strv_array(tried)[0], WORDS(ours, parents)))
        strv_free(tried);
    if (tried->count == 0)
        strv_add(tried, ours);
    else
        alloc_replace(&tried->items[0], ours);
}

char *docker_cli_find(void)
{
    const char *search = getenv("PATH");
    AUTO_STRV struct strv folders = {0};
    AUTO_STRV struct strv tried = {0};

    read_tried(&tried);
    strv_split(&folders, search ? search : "/usr/local/bin:/usr/bin:/bin", ":");
    STRV_FOREACH(folder, &folders) {
        AUTO_FREE char *path = path_join(folder, "docker");
        if (!strv_contains(&tried, path) && is_another_program(path))
            return TAKE(path);
    }
    return NULL;
}

static int count_handover(const char *real, struct error *error)
{
    const char *above = getenv(DEPTH);
    int64_t depth = 0;

    if (above && !units_parse_count(above, DEPTH_MAX, &depth))
        return error_set(error, "%s keeps leading back to claude-sandbox; make it a link instead",
                         real);
    AUTO_FREE char *next = xasprintf("%" PRId64, depth + 1);
    return setenv(DEPTH, next, true) < 0 ? error_errno(error, "cannot set " DEPTH) : 0;
}

int docker_cli_execute(const struct docker_request *request, const struct strv *words,
                       struct error *error)
{
    AUTO_FREE char *real = docker_cli_find();
    AUTO_STRV struct strv argv = {0};
    AUTO_STRV struct strv tried = {0};

    if (!real)
        return error_set(error, "only `docker run` is ours, and PATH has no other docker to do the "
                                "rest; install Docker's client");
    if (count_handover(real, error) < 0)
        return -1;
    read_tried(&tried);
    if (tried.count == 1 &&
        text_in(request->subcommand, WORDS("create", "start", "restart", "exec", "debug", "compose",
                                           "service", "stack")))
        say("warning: what `docker %s` starts runs outside the sandbox, unfiltered and unrecorded",
            request->subcommand);
    strv_add(&tried, real);
    AUTO_FREE char *list = strv_join(&tried, ":");
    strv_add(&argv, real);
    strv_add_all(&argv, strv_array(words));
    if (setenv(TRIED, list, true) == 0)
        execv(real, argv.items);
    return error_errno(error, "cannot run %s", real);
}
