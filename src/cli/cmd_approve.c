#include <stdio.h>
#include <unistd.h>

#include "base/say.h"
#include "base/text.h"
#include "cli/approval.h"
#include "cli/command.h"

static int run(const struct invocation *call, struct error *error)
{
    const char *wanted = invocation_operand(call, 0);
    AUTO_APPROVAL struct approval chosen = {0};

    if (invocation_has(call, "show"))
        return approval_show(wanted, error);
    if (approval_choose(&chosen, wanted, error) < 0)
        return -1;
    if (isatty(STDIN_FILENO) && !invocation_has(call, "yes") && !say_ask("Send it?")) {
        printf("It still waits. To refuse it: claude-sandbox deny %s\n", chosen.id);
        return 1;
    }
    return approval_approve(&chosen, error);
}

const struct command command_approve = {
    .name = "approve",
    .group = GROUP_LIVE,
    .usage = "[--show | --yes] [REQUEST | SESSION]",
    .summary = "let a waiting push or sign-in through",
    .description =
        "Shows the push, LFS upload, API call or sign-in that waits in a live session, asks if "
        "run on a terminal, and has exactly that request sent, once. Run it in another "
        "terminal than the sandbox's, since the sandbox controls what its own shows.",
    .examples = WORDS("claude-sandbox approve", "claude-sandbox approve --show",
                      "claude-sandbox approve --yes 5d41402a"),
    .options =
        (const struct command_option[]){
            {"show", 0, NULL, "show what waits, and answer nothing"},
            {"yes", 'y', NULL, "do not ask"},
            {0},
        },
    .operands_max = 1,
    .run = run,
};
