#include "alias/docker_cli.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/say.h"
#include "base/text.h"
#include "base/units.h"
#include "engine/client.h"

/* Counts every handover above us. A script that starts us through sh -c or timeout has a new id. */
#define DEPTH "CLAUDE_SANDBOX_HANDOVER_DEPTH"

enum {
    DEPTH_MAX = 16
};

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
    AUTO_FREE char *real = engine_client_find();
    AUTO_STRV struct strv argv = {0};
    AUTO_STRV struct strv tried = {0};

    if (!real)
        return error_set(error, "only `docker run` is ours, and PATH has no other docker to do the "
                                "rest; install Docker's client");
    if (count_handover(real, error) < 0)
        return -1;
    engine_client_tried(&tried);
    if (tried.count == 1 && text_in(request->subcommand, WORDS("start", "restart", "exec", "debug",
                                                               "compose", "service", "stack")))
        say("warning: what `docker %s` starts runs outside the sandbox, unfiltered and unrecorded",
            request->subcommand);
    strv_add(&tried, real);
    AUTO_FREE char *list = strv_join(&tried, ":");
    strv_add(&argv, real);
    strv_add_all(&argv, strv_array(words));
    if (setenv(ENGINE_CLIENT_TRIED, list, true) == 0)
        execv(real, argv.items);
    return error_errno(error, "cannot run %s", real);
}
