#include "base/text.h"
#include "cli/approval.h"
#include "cli/command.h"

static int run(const struct invocation *call, struct error *error)
{
    AUTO_APPROVAL struct approval chosen = {0};

    if (approval_choose(&chosen, invocation_operand(call, 0), error) < 0)
        return -1;
    return approval_deny(&chosen, invocation_value(call, "message"), error);
}

const struct command command_deny = {
    .name = "deny",
    .group = GROUP_LIVE,
    .usage = "[-m TEXT] [REQUEST | SESSION]",
    .summary = "refuse a waiting push or sign-in",
    .description =
        "Shows the push, LFS upload, API call or sign-in that waits in a live session, and "
        "refuses it. Git in the sandbox reports a rejected ref, with the reason.",
    .examples = WORDS("claude-sandbox deny", "claude-sandbox deny -m 'use a branch' 5d41402a"),
    .options =
        (const struct command_option[]){
            {"message", 'm', "TEXT", "a reason for the agent to read"},
            {0},
        },
    .operands_max = 1,
    .run = run,
};
