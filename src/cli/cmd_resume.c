#include "base/say.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/command.h"
#include "supervisor/control_client.h"

static int run(const struct invocation *call, struct error *error)
{
    const char *disk = invocation_value(call, "disk");
    AUTO_JSON cJSON *request = cJSON_CreateObject();
    int64_t bytes = 0;

    if (disk && (!units_parse_size(disk, &bytes) || bytes < MIB))
        return error_set(error, "--disk: \"%s\" is not a size, such as 200g", disk);
    if (disk)
        json_set_integer(request, "disk", bytes);

    AUTO_FREE char *id = control_choose(invocation_operand(call, 0), error);
    AUTO_JSON cJSON *reply = id ? control_call(id, "resume", request, error) : NULL;
    if (!reply)
        return -1;
    say("session %s %s", id, json_flag(reply, "resumed") ? "runs again" : "was not paused");
    if (disk)
        say_more("its disk limit is now %s", units_size(bytes).text);
    return 0;
}

const struct command command_resume = {
    .name = "resume",
    .group = GROUP_LIVE,
    .usage = "[SESSION] [--disk SIZE]",
    .summary = "thaw a paused session",
    .description =
        "Lets a session go on that you, the monitor or the disk limit have paused." HELP_SESSION,
    .examples = WORDS("claude-sandbox resume", "claude-sandbox resume --disk 200g"),
    .options = (const struct command_option[]){{"disk", 0, "SIZE", "the new disk limit"}, {0}},
    .operands_max = 1,
    .run = run,
};
