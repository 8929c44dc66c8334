#include "base/text.h"
#include "cli/sign_in_session.h"

static int run(const struct invocation *call, struct error *error)
{
    return sign_in_session_run(
        call, invocation_has(call, "console") ? SIGN_IN_CONSOLE : SIGN_IN_SUBSCRIPTION, error);
}

const struct command command_login = {
    .name = "login",
    .group = GROUP_SETUP,
    .usage = "[--console] [OPTIONS] [REPO]",
    .summary = "sign in to a subscription or a Console account",
    .description = "Runs Claude Code's own sign-in in a sandbox that has no workspace. Sandboxes "
                   "can then use that account, and no other. REPO (by default this folder) matters "
                   "only if claude.sign_in gives each project its own.",
    .examples = WORDS("claude-sandbox login", "claude-sandbox login --console"),
    .options =
        (const struct command_option[]){
            {"console", 0, NULL, "choose from all of /login's ways; leave with /exit"},
            {0},
        },
    .operands_max = 1,
    .takes_settings = true,
    .run = run,
};
