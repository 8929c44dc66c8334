#include <unistd.h>

#include "base/say.h"
#include "base/status.h"
#include "cli/command.h"
#include "gateway/process.h"

static int run(const struct invocation *call, struct error *error)
{
    (void)call;
    gateway_process_run(error);
    say("%s", error->text);
    _exit(STATUS_ERROR); /* its confinement forbids what exit handlers do */
}

const struct command command_gateway = {
    .name = "gateway",
    .group = GROUP_INTERNAL,
    .usage = "",
    .summary = "be a session's only way to the network",
    .description = "Serves lookups and connections, confined, for the session that started it.",
    .run = run,
};
