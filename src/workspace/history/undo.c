/* Takes a history's changes back. What that does is a history too, so it can be taken back. */
#include <time.h>

#include "base/digest.h"
#include "base/say.h"
#include "base/status.h"
#include "base/text.h"
#include "workspace/copies.h"
#include "workspace/history/consent.h"
#include "workspace/history/transition.h"

enum {
    ID_DIGITS = 4
};

/*
 * Whoever repeats an `undo` that a kill or a full disk cut short wants the rest of it, and not its
 * reverse. A hold that a session merely carried is not its doing, but the user can name its path.
 */
static bool is_undoable(const struct selection *selection, const struct change *change)
{
    const bool is_named = selection->request->session;

    if (selection->head->options.undoes &&
        (change->hold || (!is_named && !history_is_delivered(selection->history))))
        return false;
    return !change->carried || selection->paths.count > 0;
}

static struct history *open_journal(const struct history_options *undone, char **id,
                                    struct error *error)
{
    const time_t now = time(NULL);
    struct tm parts;
    char date[32];

    (void)strftime(date, sizeof date, "%Y%m%d-%H%M%S", gmtime_r(&now, &parts));
    *id = xasprintf("undo-%s-%s", date, digest_random(ID_DIGITS).hex);
    const struct history_options options = {undone->state, *id, undone->root, .undoes = undone->id};
    return history_open(&options, error);
}

/* The other sessions on the same copy have the holds too, if they carried or passed them on. */
static void release_in(const struct selection *selection, const struct history_head *head)
{
    struct error ignored;
    struct history *history = history_open(&head->options, &ignored);

    for (size_t i = 0; history && i < selection->count; i++) {
        const struct change *change = &selection->changes[i];
        const struct change *held = change->hold ? history_held(history, &change->key) : NULL;

        if (held && (head == selection->head ||
                     (held->carried && held->after.mtime == change->after.mtime)))
            history_release(history, &change->key);
    }
    history_close(history);
}

/* Held files move to the undo's history, where `apply` finds them until `prune` has been there. */
static int drop_holds(const struct selection *selection, struct history *journal, size_t *count,
                      struct error *error)
{
    const char *copy = selection->head->options.copy;
    AUTO_STRV struct strv paths = {0};

    for (size_t i = 0; i < selection->count; i++) {
        struct change moved = selection->changes[i];

        *count += moved.hold != HOLD_NONE;
        if (!moved.hold || moved.key.kind != CHANGE_FILE)
            continue;
        strv_add(&paths, moved.key.name);
        history_import(journal, selection->history, &moved.before);
        history_import(journal, selection->history, &moved.after);
        if (history_add(journal, &moved) < 0)
            return error_errno(error, "cannot keep the held %s", moved.key.name);
    }
    if (*count == 0)
        return 0;
    if (paths.count > 0 && copy && file_is_folder(copy) && copies_discard(copy, &paths, error) < 0)
        return -1;
    for (size_t i = 0; i < selection->heads.count; i++) {
        if (text_equal(selection->heads.items[i].options.copy, copy))
            release_in(selection, &selection->heads.items[i]);
    }
    return 0;
}

static int take_back(const struct selection *selection, const char *subject, struct error *error)
{
    AUTO_FREE char *id = NULL;
    struct history *journal = open_journal(&selection->head->options, &id, error);
    struct transition transition = {selection, journal, .backwards = true};
    size_t dropped = 0;

    if (!journal)
        return -1;
    transition_run(&transition);
    int result = transition.failed ? 0 : drop_holds(selection, journal, &dropped, error);
    if (result == 0 && !transition.failed)
        history_mark_delivered(journal);
    if (history_close(journal) < 0 && result == 0)
        result = error_errno(error, "cannot write the history of %s", id);
    if (transition.done > 0) {
        say("took back %zu change%s of %s", transition.done, transition.done == 1 ? "" : "s",
            subject);
        say_more("to take this back in turn: claude-sandbox undo %s", id);
    }
    if (dropped > 0 && result == 0) {
        say("dropped %zu held change%s of %s", dropped, dropped == 1 ? "" : "s", subject);
        say_more("to have its files after all: claude-sandbox apply %s", id);
    }
    if (transition.done + dropped == 0)
        say("nothing of %s was taken back", subject);
    return result < 0 ? -1 : transition.failed ? STATUS_ERROR : 0;
}

int changes_undo(const struct changes_request *request, struct error *error)
{
    AUTO_SELECTION struct selection selection = {0};

    if (selection_open(&selection, request, is_undoable, error) < 0)
        return -1;
    if (selection.count == 0) {
        say("there is nothing to undo%s", request->paths->count ? " there" : "");
        return request->paths->count > 0;
    }
    const struct history_options *undone = &selection.head->options;
    AUTO_FREE char *subject = undone->undoes ? xasprintf("the undo of %s", undone->undoes)
                                             : xasprintf("session %s", undone->id);
    if (undone->undoes)
        say("this takes back an undo, %s, and so brings back what that took away", undone->id);
    AUTO_FREE char *question = xasprintf("Take back these changes of %s?", subject);
    const int consent =
        consent_obtain(&selection, (struct diff_style){stderr, .stat = true}, question, error);
    if (consent == 0)
        say("nothing was taken back");
    return consent > 0 ? take_back(&selection, subject, error) : consent < 0 ? -1 : 1;
}
