#include <poll.h>

#include "base/clock.h"
#include "base/say.h"
#include "base/text.h"
#include "cli/command.h"
#include "supervisor/control_client.h"
#include "supervisor/registry.h"

enum {
    END_TIMEOUT_MS = 60000,
    LOOK_EVERY_MS = 20,
};

static int run(const struct invocation *call, struct error *error)
{
    AUTO_FREE char *id = control_choose(invocation_operand(call, 0), error);
    AUTO_JSON cJSON *request = cJSON_CreateObject();

    json_set_flag(request, "now", invocation_has(call, "now"));
    AUTO_JSON cJSON *reply = id ? control_call(id, "stop", request, error) : NULL;
    if (!reply)
        return -1;
    for (const int64_t deadline = clock_ms() + END_TIMEOUT_MS; registry_is_live(id);) {
        if (clock_ms() > deadline)
            return error_set(error, "session %s is still ending; see its terminal", id);
        poll(NULL, 0, LOOK_EVERY_MS);
    }
    say("session %s has ended", id);
    return 0;
}

const struct command command_stop = {
    .name = "stop",
    .group = GROUP_LIVE,
    .usage = "[SESSION] [--now]",
    .summary = "end a live session",
    .description = "Sends the session's command SIGTERM, and ends the sandbox 10 seconds later at "
                   "most." HELP_SESSION,
    .examples = WORDS("claude-sandbox stop", "claude-sandbox stop 3f9a --now"),
    .options = (const struct command_option[]){{"now", 0, NULL, "give it no time"}, {0}},
    .operands_max = 1,
    .run = run,
};
