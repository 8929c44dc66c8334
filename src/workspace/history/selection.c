#include "workspace/history/selection.h"

#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "workspace/history/ledger.h"
#include "workspace/project.h"

static bool has_session(const struct project *project, const char *session)
{
    AUTO_HEADS struct heads heads = {0};
    struct error ignored;

    heads_add(&heads, project->state);
    return heads_find(&heads, session, &ignored) != NULL;
}

int changes_locate(struct project *project, const char *repo, const char *session,
                   struct error *error)
{
    AUTO_STRV struct strv states = {0};
    AUTO_HEADS struct heads heads = {0};
    const int result = project_locate(project, repo, error);

    if (repo || !session || (result == 0 && has_session(project, session)))
        return result;
    project_free(project);
    heads_projects(&states);
    STRV_FOREACH(state, &states)
        heads_add(&heads, state);
    const struct history_head *head = heads_find(&heads, session, error);
    if (!head)
        return -1;
    /* The checkout of a URL lies in the state folder, and is no project of its own. */
    if (path_below(head->options.root, head->options.state))
        project->identity = xstrdup(head->options.root);
    else if (project_locate(project, head->options.root, error) < 0)
        return error_prefix(error, "the folder of session %s", head->options.id);
    alloc_replace(&project->state, head->options.state);
    return 0;
}

/* From outside the project, a relative path that does not lead into it starts at its top. */
static int resolve_paths(struct selection *selection, struct error *error)
{
    const char *root = selection->user.path;
    AUTO_FREE char *here = getcwd(NULL, 0);

    strv_free(&selection->paths);
    STRV_FOREACH(given, selection->request->paths) {
        AUTO_FREE char *near = path_normalize(here ? here : root, given);
        AUTO_FREE char *far = path_normalize(root, given);
        const char *path = path_below(near, root);

        if (!path && !path_below(here ? here : root, root))
            path = path_below(far, root);
        if (!path || !*given)
            return error_set(error, "\"%s\" is not a path in %s", given, root);
        strv_add(&selection->paths, path);
    }
    return 0;
}

char *selection_path(const struct change_key *key)
{
    const char *repository = text_is_empty(key->repository) ? "" : key->repository;

    return xasprintf("%s%s%s%s", repository, *repository ? "/" : "",
                     key->kind == CHANGE_STATE ? ".git/" : "", key->name);
}

static bool is_at_paths(const struct strv *paths, const struct change_key *key)
{
    if (paths->count == 0)
        return true;
    if (key->kind != CHANGE_FILE && key->kind != CHANGE_STAGED)
        return false;
    AUTO_FREE char *path = selection_path(key);
    STRV_FOREACH(folder, paths) {
        if (!*folder || path_below(path, folder))
            return true;
    }
    return false;
}

static char *keep_text(struct selection *selection, const char *text)
{
    if (!text)
        return NULL;
    strv_add(&selection->texts, text);
    return selection->texts.items[selection->texts.count - 1];
}

struct selecting {
    struct selection *selection;
    selection_filter *filter;
    size_t capacity;
};

static void select_change(void *context, const struct change *change)
{
    struct selecting *selecting = context;
    struct selection *selection = selecting->selection;

    if (!is_at_paths(&selection->paths, &change->key) || !selecting->filter(selection, change))
        return;
    if (selection->count == selecting->capacity) {
        selecting->capacity = 2 * selecting->capacity + 1;
        selection->changes = xreallocarray(selection->changes, selecting->capacity, sizeof *change);
    }
    struct change *copy = &selection->changes[selection->count++];
    *copy = *change;
    copy->key.repository = keep_text(selection, change->key.repository);
    copy->key.name = keep_text(selection, change->key.name);
    copy->before.value = keep_text(selection, change->before.value);
    copy->after.value = keep_text(selection, change->after.value);
}

static void leave_history(struct selection *selection)
{
    history_close(TAKE(selection->history));
    replica_close(&selection->user);
    selection->head = NULL;
}

static int select_in(struct selection *selection, const struct history_head *head,
                     selection_filter *filter, struct error *error)
{
    selection->head = head;
    selection->history = history_open(&head->options, error);
    if (!selection->history || heads_open_root(head, &selection->user, error) < 0 ||
        resolve_paths(selection, error) < 0)
        return -1;
    history_each(selection->history, select_change, &(struct selecting){selection, filter, 0});
    return 0;
}

int selection_open(struct selection *selection, const struct changes_request *request,
                   selection_filter *filter, struct error *error)
{
    selection->request = request;
    heads_add(&selection->heads, request->project->state);
    if (request->session) {
        const struct history_head *head = heads_find(&selection->heads, request->session, error);
        return head ? select_in(selection, head, filter, error) : -1;
    }
    for (size_t i = 0; i < selection->heads.count && selection->count == 0; i++) {
        if (select_in(selection, &selection->heads.items[i], filter, error) < 0)
            return -1;
        if (selection->count == 0)
            leave_history(selection);
    }
    return 0;
}

void selection_free(struct selection *selection)
{
    leave_history(selection);
    heads_free(&selection->heads);
    strv_free(&selection->paths);
    strv_free(&selection->texts);
    alloc_free(selection->changes);
}

const struct history_head *selection_latest(const struct selection *selection)
{
    for (size_t i = 0; i < selection->heads.count; i++) {
        if (!selection->heads.items[i].options.undoes)
            return &selection->heads.items[i];
    }
    return NULL;
}

bool selection_has_later(const struct selection *selection, size_t index)
{
    const struct change *change = &selection->changes[index], *next = change + 1;

    return index + 1 < selection->count && !next->hold &&
           change_key_compare(&change->key, &next->key) == 0;
}
