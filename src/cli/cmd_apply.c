#include "base/text.h"
#include "cli/changes_call.h"

static int run_apply(const struct invocation *call, struct error *error)
{
    return changes_call(call, changes_apply, true, error);
}

const struct command command_apply = {
    .name = "apply",
    .group = GROUP_REVIEW,
    .usage = "[SESSION] [--yes] [-- PATH...]",
    .summary = "take in what is held, or a clone's work",
    .description = "Shows the changes that a session holds, asks, and makes them in your folder; "
                   "by default, those of the latest session that holds any. A file that you have "
                   "changed since is merged. If that fails it is left, unless you name it or it is "
                   "held as a conflict; your version is then kept for `undo`." HELP_CHANGES,
    .examples = WORDS("claude-sandbox apply", "claude-sandbox apply --yes -- .vscode/tasks.json"),
    .options =
        (const struct command_option[]){
            OPTION_YES,
            OPTION_REPO,
            {0},
        },
    .operands_max = 1,
    .takes_words = true,
    .run = run_apply,
};
