#include "base/text.h"
#include "cli/changes_call.h"

static int run_undo(const struct invocation *call, struct error *error)
{
    return changes_call(call, changes_undo, true, error);
}

const struct command command_undo = {
    .name = "undo",
    .group = GROUP_REVIEW,
    .usage = "[SESSION] [--yes] [-- PATH...]",
    .summary = "take back what a session did to files and branches",
    .description =
        "Takes back a session's changes and drops what it holds, but spares what you have changed "
        "since. With paths, it takes back only the files and staged entries there. By default it "
        "acts on the latest session, or undo, that changed them." HELP_CHANGES,
    .examples = WORDS("claude-sandbox undo", "claude-sandbox undo 3f9a -- src/main.c"),
    .options =
        (const struct command_option[]){
            OPTION_YES,
            OPTION_REPO,
            {0},
        },
    .operands_max = 1,
    .takes_words = true,
    .run = run_undo,
};
