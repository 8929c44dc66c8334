/* A session's private folder. Its supervisor holds a lock on it, which tells live from dead. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/path.h"
#include "engine/container.h"
#include "supervisor/control.h"
#include "supervisor/supervisor.h"

/* In the folder of a session whose container outlives it: the sweep only kills that one. */
#define KEEP_MARK "keep"
/* There while the engine makes the container, which it finishes even if we die meanwhile. */
#define CREATING_MARK "creating"

enum {
    CREATING_MAX_S = 120
};

static void choose_id(struct session *session)
{
    const time_t now = time(NULL);
    struct tm utc;

    const size_t used =
        strftime(session->id, sizeof session->id, "%Y%m%d-%H%M%S", gmtime_r(&now, &utc));
    snprintf(session->id + used, sizeof session->id - used, "-%.4s", digest_random(4).hex);
}

int session_folder_open(struct session *session, struct error *error)
{
    AUTO_FREE char *runs = path_state("run");

    if (file_make_folders(runs, 0700, error) < 0)
        return error_advise(error, "make it writable, or set XDG_STATE_HOME");
    /* A sweep holds this lock alone, so it never sees a folder that is made but not yet locked. */
    AUTO_CLOSE int all = open(runs, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    choose_id(session);
    if (all < 0 || flock(all, LOCK_SH) < 0 || mkdirat(all, session->id, 0700) < 0) {
        error_errno(error, "cannot write in %s", runs);
        return error_advise(error, "make it writable, or set XDG_STATE_HOME");
    }
    session->folder = path_join(runs, session->id);
    session->shared_folder = path_join(session->folder, "shared");

    const int lock = openat(all, session->id, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    session->spine->lock = lock;
    if (lock < 0 || flock(lock, LOCK_EX) < 0 || mkdirat(lock, "shared", 0755) < 0 ||
        fchmodat(lock, "shared", 0755, 0) < 0 ||
        (session->spec.keep && mkdirat(lock, KEEP_MARK, 0700) < 0))
        return error_errno(error, "cannot set up %s", session->folder);
    return 0;
}

void session_folder_mark_creating(const struct session *session, bool creating)
{
    if (creating)
        mkdirat(session->spine->lock, CREATING_MARK, 0700);
    else
        unlinkat(session->spine->lock, CREATING_MARK, AT_REMOVEDIR);
}

void session_folder_close(struct session *session, bool container_gone)
{
    if (session->folder && container_gone)
        file_remove_tree(AT_FDCWD, session->folder);
    fd_close(&session->spine->lock);
    free(TAKE(session->folder));
    free(TAKE(session->shared_folder));
}

bool session_is_live(const char *id)
{
    AUTO_FREE char *runs = path_state("run");
    AUTO_FREE char *path = path_join(runs, id);
    AUTO_CLOSE int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    return folder >= 0 && flock(folder, LOCK_SH | LOCK_NB) < 0;
}

static bool container_may_yet_appear(int all, const char *id)
{
    AUTO_FREE char *mark = path_join(id, CREATING_MARK);
    struct stat status;

    return fstatat(all, mark, &status, 0) == 0 && time(NULL) - status.st_mtime < CREATING_MAX_S;
}

static void sweep_one(struct engine *engine, int all, const char *id)
{
    AUTO_FREE char *label = xasprintf("claude-sandbox.session=%s", id);
    AUTO_FREE char *mark = path_join(id, KEEP_MARK);
    AUTO_FREE char *socket = path_join(id, CONTROL_SOCKET);
    AUTO_STRV struct strv containers = {0};
    struct error ignored;

    unlinkat(all, socket, 0);
    if (container_find(engine, label, &containers, &ignored) < 0 ||
        (containers.count == 0 && container_may_yet_appear(all, id)))
        return;
    STRV_FOREACH(container, &containers) {
        if (faccessat(all, mark, F_OK, 0) == 0)
            container_act(engine, container, "kill", &ignored);
        else if (container_remove(engine, container, &ignored) < 0)
            return;
    }
    file_remove_tree(all, id);
}

void session_folder_sweep(struct engine *engine)
{
    AUTO_FREE char *runs = path_state("run");
    AUTO_CLOSE int all = open(runs, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRV struct strv ids = {0};

    if (all < 0 || flock(all, LOCK_EX) < 0 || fd_list(all, &ids) < 0 || flock(all, LOCK_UN) < 0)
        return;
    STRV_FOREACH(id, &ids) {
        if (!session_is_live(id))
            sweep_one(engine, all, id);
    }
}
