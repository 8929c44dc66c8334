/* Takes held changes into the user's folder. They join their session's history, for `undo`. */
#include <signal.h>
#include <unistd.h>

#include "base/say.h"
#include "base/status.h"
#include "workspace/copies.h"
#include "workspace/history/consent.h"
#include "workspace/history/summary.h"
#include "workspace/history/transition.h"

#define QUESTION "Apply these held changes to your folder?"

static int take_in(const struct selection *selection, struct error *error)
{
    const struct changes_request *request = selection->request;
    const char *id = selection->head->options.id;
    struct transition transition = {.selection = selection, .journal = selection->history};

    transition_run(&transition);
    if (transition.done > 0)
        say("applied %zu change%s of session %s", transition.done, transition.done == 1 ? "" : "s",
            id);
    else if (transition.left + transition.failed == 0)
        say("your folder has all that session %s held", id);
    if (transition.adopted && request->config &&
        copies_recover(request->project, request->config, id, error) < 0)
        return -1;
    return transition.failed ? STATUS_ERROR : transition.left > 0;
}

/* Unless it is named, a session's turn is over once a later one has the hold, or a branch has. */
static bool is_waiting(const struct selection *selection, const struct change *change)
{
    const struct history *history = selection->history;

    if (!selection->request->session &&
        (history_is_passed_on(history, change) ||
         (history_is_delivered(history) && selection->head != selection_latest(selection))))
        return false;
    return history_is_pending(history, change, &selection->user);
}

int changes_apply(const struct changes_request *request, struct error *error)
{
    AUTO_SELECTION struct selection selection = {0};

    if (selection_open(&selection, request, is_waiting, error) < 0)
        return -1;
    if (selection.count == 0) {
        say("nothing is held%s that can be applied", request->paths->count ? " there" : "");
        return request->paths->count > 0;
    }
    const int consent =
        consent_obtain(&selection, (struct diff_style){.out = stderr}, QUESTION, error);
    if (consent == 0)
        say("nothing was applied");
    return consent > 0 ? take_in(&selection, error) : consent < 0 ? -1 : 1;
}

static bool is_new_hold(const struct selection *selection, const struct change *change)
{
    return !selection->head->options.clone && !change->carried &&
           history_is_pending(selection->history, change, &selection->user);
}

/* The launcher keeps its signals blocked, so one that came after the session is still waiting. */
static bool can_ask(void)
{
    sigset_t waiting;

    return isatty(STDERR_FILENO) && tcgetpgrp(STDIN_FILENO) == getpgrp() &&
           sigpending(&waiting) == 0 && !sigismember(&waiting, SIGHUP) &&
           !sigismember(&waiting, SIGTERM) && !sigismember(&waiting, SIGINT);
}

void changes_offer(const struct project *project, const struct config *config, const char *session)
{
    const struct changes_request request = {project, config, session, .paths = &(struct strv){0}};
    AUTO_SELECTION struct selection selection = {0};
    struct error error;

    /* A session that failed early has no history, and has said why. */
    if (!can_ask() || selection_open(&selection, &request, is_new_hold, &error) < 0 ||
        selection.count == 0)
        return;
    const int consent =
        consent_obtain(&selection, (struct diff_style){stderr, .bounded = true}, QUESTION, &error);
    if (consent == 0)
        say("they stay held; later: claude-sandbox apply %s", session);
    else if (consent < 0 || take_in(&selection, &error) < 0)
        say("%s", error.text);
}
