#include "workspace/copies.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "base/say.h"
#include "base/text.h"
#include "workspace/claim.h"
#include "workspace/far_copy.h"
#include "workspace/history/summary.h"
#include "workspace/stored.h"

enum {
    /* Older clones go when a new one is made, if all their work has reached the user. */
    IDLE_CLONES_KEPT = 3
};

static void drop_event(void *context, cJSON *event)
{
    (void)context;
    if (text_equal(json_text(event, "finding"), "workspace.wipe"))
        say("it had deleted most of the project; that is held, and your folder is whole");
    cJSON_Delete(event);
}

static bool is_of(const struct copy *copy, const char *session)
{
    return session && text_equal(json_text(copy->record, "session"), session);
}

static void say_recovering(const struct copy *copy)
{
    const char *session = json_text_or(copy->record, "session", "?");

    if (copy_is_unfetched(copy))
        say("session %s did not finish, so the rest of its work is fetched from %s now", session,
            far_copy_engine(copy->far));
    else if (copy->far)
        say("session %s did not finish; what had arrived from its pod is brought back now, and any "
            "later change went with the pod",
            session);
    else
        say("session %s did not finish, so the rest of its work is brought back now", session);
}

static void say_unfetched(const struct copy *copy)
{
    say("session %s may have left work on %s; `claude-sandbox apply` fetches it",
        json_text_or(copy->record, "session", "?"), far_copy_engine(copy->far));
}

/*
 * A `launch` calls no engine but its own, so that one that is down does not hold it up. Returns for
 * how many copies an engine could not be had, or -1.
 */
static int recover_all(const struct recovery *recovery, const char *session,
                       const struct session *launch, struct error *error)
{
    AUTO_STRV struct strv folders = {0};
    int unfetched = 0;

    copy_list(recovery->project->state, &folders);
    STRV_FOREACH(folder, &folders) {
        AUTO_COPY struct copy copy = {0};

        if (copy_open(&copy, folder, error) < 0)
            return -1;
        if ((copy.state != COPY_OPEN && !is_of(&copy, session)) || !copy_lock(&copy))
            continue;
        if (launch && copy_is_unfetched(&copy) && !far_copy_serves(copy.far, launch)) {
            say_unfetched(&copy);
            continue;
        }
        if (copy.state == COPY_OPEN)
            say_recovering(&copy);
        if ((copy.state == COPY_OPEN || (copy.state == COPY_CLOSED && is_of(&copy, session))) &&
            copy_recover(&copy, recovery, error) < 0)
            say("%s", error->text);
        unfetched += copy_is_unfetched(&copy);
    }
    return unfetched;
}

int copies_recover(const struct project *project, const struct config *config, const char *session,
                   struct error *error)
{
    const struct recovery recovery = {project, config, .sink = {drop_event, NULL}};

    return project->work_tree ? recover_all(&recovery, session, NULL, error) : 0;
}

void copies_survey_far(const struct project *project, bool says, struct strv *live)
{
    AUTO_STRV struct strv folders = {0};
    struct error ignored;

    copy_list(project->state, &folders);
    STRV_FOREACH(folder, &folders) {
        AUTO_COPY struct copy copy = {0};

        if (copy_open(&copy, folder, &ignored) < 0 || copy.state != COPY_OPEN || !copy.far)
            continue;
        if (!copy_lock(&copy))
            strv_add(live, json_text_or(copy.record, "session", "?"));
        else if (says && copy_is_unfetched(&copy))
            say_unfetched(&copy);
    }
}

int copies_discard(const char *copy, const struct strv *paths, struct error *error)
{
    AUTO_FREE char *path = path_join(copy, COPY_DISCARDED);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR);
    AUTO_BUF struct buf list = {0};

    STRV_FOREACH(each, paths)
        buf_add_string(&list, each);
    if (fd < 0 ? errno == ENOENT : fd_write_all(fd, buf_text(&list), list.length) == 0)
        return 0;
    return error_errno(error, "cannot write %s", path);
}

static void count_file(void *context, const char *name, const struct stamp *stamp)
{
    (void)name, (void)stamp;
    ++*(size_t *)context;
}

/* Worktrees are in no history: only their commits cross. */
static bool has_worktrees(const struct copy *copy)
{
    AUTO_REPLICA struct replica folder = {0};
    struct error ignored;
    size_t count = 0;

    if (replica_open(&folder, copy->folder, (struct file_owner){0}, &ignored) == 0)
        replica_list(&folder, COPY_TREE "/.git/worktrees", count_file, &count);
    return count > 0;
}

static void describe(struct copy *copy, struct copy_info *info)
{
    AUTO_FREE char *record = path_join(copy->folder, STORED_RECORD);
    struct stat status;

    snprintf(info->folder, sizeof info->folder, "%s", copy->folder);
    snprintf(info->session, sizeof info->session, "%s", json_text_or(copy->record, "session", ""));
    info->used = stat(record, &status) == 0 ? status.st_mtime : 0;
    info->live = !copy_lock(copy);
    info->clone = json_flag(copy->record, "clone");
    info->unfinished = copy->state == COPY_OPEN || has_worktrees(copy);
}

static int compare_use(const void *left, const void *right)
{
    const struct copy_info *first = left, *second = right;

    return first->used != second->used ? (first->used < second->used ? -1 : 1)
                                       : strcmp(first->session, second->session);
}

struct copy_info *copies_list(const char *state, size_t *count)
{
    AUTO_STRV struct strv folders = {0};
    struct error ignored;

    copy_list(state, &folders);
    struct copy_info *infos = xcalloc(folders.count + 1, sizeof *infos);
    *count = 0;
    STRV_FOREACH(folder, &folders) {
        AUTO_COPY struct copy copy = {0};
        if (copy_open(&copy, folder, &ignored) == 0)
            describe(&copy, &infos[(*count)++]);
    }
    qsort(infos, *count, sizeof *infos, compare_use);
    return infos;
}

/* Without its record it is an empty copy, so a kill never leaves half a tree to pass for work. */
static int remove_copy(const char *folder, struct engine *engine, struct error *error)
{
    AUTO_COPY struct copy copy = {0};
    AUTO_FREE char *record = path_join(folder, STORED_RECORD);

    if (copy_open(&copy, folder, error) < 0)
        return -1;
    if (!copy_lock(&copy))
        return error_set(error, "%s is in use", folder);
    if (copy_is_unfetched(&copy))
        return error_set(error, "%s has work that was not fetched", folder);
    if (far_copy_remove(copy.far, engine, error) < 0)
        return error_prefix(error, "%s stays", folder);
    if (file_remove(record, error) < 0)
        return -1;
    /* The kernel leaves a folder of root's in an overlay's work folder. The next copy reuses it. */
    if (stored_remove(folder) < 0 && file_remove_tree(copy.lock, COPY_TREE) < 0)
        return error_errno(error, "cannot remove %s", folder);
    return 0;
}

int copies_remove(const char *folder, struct error *error)
{
    return remove_copy(folder, NULL, error);
}

static bool serves(const char *folder, const struct session *session)
{
    AUTO_COPY struct copy copy = {0};
    struct error ignored;

    return copy_open(&copy, folder, &ignored) == 0 && far_copy_serves(copy.far, session);
}

static bool holds_work(const struct session *session, const struct copy_info *info)
{
    const struct project *project = session->project;
    AUTO_REPLICA struct replica user = {0};
    struct error error;

    if (info->unfinished || replica_open(&user, project->work_tree, session->owner, &error) < 0)
        return true;
    struct history *history = history_load(project->state, info->session, &error);
    const bool pending = history ? history_has_pending(history, &user) : error.code != ENOENT;
    history_close(history);
    return pending;
}

static void trim_clones(const struct session *session, const struct copy_info *infos, size_t count)
{
    struct error ignored;

    for (size_t idle = 0; count-- > 0;) {
        const struct copy_info *info = &infos[count];
        if (info->clone && !info->live && serves(info->folder, session) &&
            ++idle > IDLE_CLONES_KEPT && !holds_work(session, info))
            remove_copy(info->folder, session->remote ? session_engine(session) : NULL, &ignored);
    }
}

/* Returns 1 if it has found one, and 0 if the clone is to be a new one. */
static int resume_clone(struct copy *copy, struct session *session, struct error *error)
{
    const char *wanted = session->config->workspace.resume_clone;
    size_t count;
    AUTO_FREE struct copy_info *infos = copies_list(session->project->state, &count);

    for (size_t i = count; (wanted || agent_resumes(&session->spec)) && i-- > 0;) {
        if (!infos[i].clone || (wanted ? !strstr(infos[i].session, wanted) : infos[i].live))
            continue;
        if (!wanted && !serves(infos[i].folder, session))
            continue;
        if (copy_open(copy, infos[i].folder, error) < 0)
            return -1;
        if (!far_copy_serves(copy->far, session))
            return error_set(error,
                             "the clone of session %s can be resumed only where it ran, on %s",
                             infos[i].session,
                             copy->far ? json_text_or(copy->far, "engine", "a cluster (--kube)")
                                       : "this machine's own engine");
        if (!copy_lock(copy))
            return error_set(error, "the clone of session %s is in use", infos[i].session);
        if (copy->state == COPY_OPEN)
            return error_set(error,
                             "the clone of session %s cannot be resumed until its work has "
                             "been brought back",
                             infos[i].session);
        return 1;
    }
    if (wanted)
        return error_set(error, "no clone of this project was last used by a session \"%s\"",
                         wanted);
    trim_clones(session, infos, count);
    return 0;
}

static bool is_usable(const struct copy *copy, const struct session *session, bool clone)
{
    return copy->state == COPY_EMPTY ||
           (!clone && !json_flag(copy->record, "clone") && far_copy_serves(copy->far, session));
}

int claim_copy(struct copy *copy, struct session *session, struct error *error)
{
    const struct project *project = session->project;
    const bool clone = project->url || session->config->workspace.clone;
    AUTO_STRV struct strv folders = {0};
    const struct recovery recovery = {project, session->config,
                                      session->remote ? session_engine(session) : NULL,
                                      session_sink(session)};

    if (recover_all(&recovery, NULL, session, error) < 0)
        return -1;
    const int resumed = clone ? resume_clone(copy, session, error) : 0;
    if (resumed != 0)
        return resumed < 0 ? -1 : 0;
    copy_list(project->state, &folders);
    STRV_FOREACH(folder, &folders) {
        if (copy_open(copy, folder, error) < 0)
            return -1;
        /* The lock is tried last, so as not to keep another launch from a copy that it can use. */
        if (is_usable(copy, session, clone) && copy_lock(copy) && copy->state != COPY_OPEN &&
            is_usable(copy, session, clone))
            return 0;
        copy_close(copy);
    }
    return copy_create(copy, project->state, error);
}
