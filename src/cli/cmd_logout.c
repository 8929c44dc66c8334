#include "base/text.h"
#include "cli/sign_in_session.h"

static int run(const struct invocation *call, struct error *error)
{
    return sign_in_session_run(call, SIGN_OUT, error);
}

const struct command command_logout = {
    .name = "logout",
    .group = GROUP_SETUP,
    .usage = "[OPTIONS] [REPO]",
    .summary = "end the sign-in",
    .description =
        "Has Claude Code revoke the sign-in and remove it, which a sandbox with an agent "
        "in it may not do. REPO is as for `login`.",
    .examples = WORDS("claude-sandbox logout"),
    .operands_max = 1,
    .takes_settings = true,
    .run = run,
};
