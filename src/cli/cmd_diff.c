#include "base/text.h"
#include "cli/changes_call.h"

static int run_diff(const struct invocation *call, struct error *error)
{
    return changes_call(call, changes_diff, false, error);
}

const struct command command_diff = {
    .name = "diff",
    .group = GROUP_REVIEW,
    .usage = "[SESSION] [--stat] [-- PATH...]",
    .summary = "show what a session changed",
    .description = "Shows what the agent changed, and none of your own edits, during a session or "
                   "after it; by default, this project's latest. Held changes are marked. Piped, "
                   "the output is a patch for git." HELP_CHANGES,
    .examples = WORDS("claude-sandbox diff", "claude-sandbox diff 3f9a --stat",
                      "claude-sandbox diff -- src"),
    .options =
        (const struct command_option[]){
            {"stat", 0, NULL, "a line for each file"},
            OPTION_REPO,
            {0},
        },
    .operands_max = 1,
    .takes_words = true,
    .run = run_diff,
};
