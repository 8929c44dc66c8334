#include "supervisor/registry.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/path.h"
#include "base/text.h"
#include "engine/container.h"
#include "session/dead_service.h"

#define DESCRIPTION_FILE "session.json"
/* In the folder of a session whose container outlives it: the sweep only kills that one. */
#define KEEP_MARK "keep"
#define CREATING_MARK "creating"
#define ENGINELESS_MARK "engineless"
/* A link whose target is the id in the container's label, where that is another session's. */
#define MAKER_MARK "maker"
/* Links whose targets are the address of the session's engine, and its id if it keeps one. */
#define ENGINE_MARK "engine"
#define ENGINE_ID_MARK "engine-id"
#define STATE_ADVICE "make it writable, or set XDG_STATE_HOME"

enum {
    CREATING_MAX_S = 120,
    CLAIMS_MAX = 100,
};

static int open_folder(int parent, const char *name)
{
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static int open_all(void)
{
    AUTO_FREE char *runs = path_state("run");

    return open_folder(AT_FDCWD, runs);
}

int registry_open(const char *id)
{
    AUTO_CLOSE int all = open_all();

    return open_folder(all, id);
}

static void choose_id(struct session *session, time_t now)
{
    struct tm utc;
    const size_t used =
        strftime(session->id, sizeof session->id, "%Y%m%d-%H%M%S", gmtime_r(&now, &utc));

    snprintf(session->id + used, sizeof session->id - used, "-%.4s", digest_random(4).hex);
}

/*
 * Returns the locked folder, or -1 with errno set; EEXIST asks for another id. A sweep may meet the
 * folder before it is locked, and take it for a dead session's: it then holds the lock itself until
 * the folder is gone, so one of the two steps here fails.
 */
static int claim_folder(int all, const char *id)
{
    if (mkdirat(all, id, 0700) < 0)
        return -1;
    AUTO_CLOSE int folder = open_folder(all, id);
    if (folder >= 0 && flock(folder, LOCK_EX | LOCK_NB) == 0 &&
        mkdirat(folder, "shared", 0755) == 0)
        return fd_take(&folder);
    if (errno == ENOENT || errno == EWOULDBLOCK)
        errno = EEXIST;
    return -1;
}

/*
 * Logs outlast sessions, and a --log-dir may be shared with other users and machines, so the log
 * folder is claimed too. If it cannot be made at all, the journal will say why.
 */
static bool claim_log_folder(struct session *session)
{
    const char *chosen = session->config->monitor.log_dir;
    AUTO_FREE char *usual = path_state("logs");
    AUTO_FREE char *listed = path_join(usual, session->id);
    AUTO_FREE char *folder = path_join(chosen ? chosen : usual, session->id);
    struct error ignored;
    struct stat status;

    file_make_folders(chosen ? chosen : usual, 0700, &ignored);
    if (lstat(listed, &status) == 0 || (mkdir(folder, 0700) < 0 && errno == EEXIST))
        return false;
    session->log_folder = TAKE(folder);
    return true;
}

static int claim_id(struct session *session, int all, time_t now)
{
    for (int claims = 0; claims < CLAIMS_MAX; claims++) {
        choose_id(session, now);
        AUTO_CLOSE int folder = claim_folder(all, session->id);
        if (folder < 0 && errno != EEXIST)
            return -1;
        if (folder >= 0 && claim_log_folder(session))
            return fd_take(&folder);
        if (folder >= 0)
            file_remove_tree(all, session->id);
    }
    errno = EEXIST;
    return -1;
}

int registry_claim(struct session *session, time_t now, int *lock, struct error *error)
{
    AUTO_FREE char *runs = path_state("run");

    if (file_make_folders(runs, 0700, error) < 0)
        return error_advise(error, STATE_ADVICE);
    AUTO_CLOSE int all = open_all();
    *lock = all < 0 ? -1 : claim_id(session, all, now);
    if (*lock < 0) {
        error_errno(error, "cannot write in %s", runs);
        return error_advise(error, STATE_ADVICE);
    }
    session->folder = path_join(runs, session->id);
    session->shared_folder = path_join(session->folder, "shared");
    if (fchmodat(*lock, "shared", 0755, 0) < 0 ||
        (session->spec.keep && mkdirat(*lock, KEEP_MARK, 0700) < 0))
        return error_errno(error, "cannot set up %s", session->folder);
    return 0;
}

void registry_mark_creating(int lock, bool creating)
{
    if (creating)
        mkdirat(lock, CREATING_MARK, 0700);
    else
        unlinkat(lock, CREATING_MARK, AT_REMOVEDIR);
}

int registry_mark_engine(int lock, const struct engine *engine, const char *engine_id,
                         struct error *error)
{
    if ((engine ? symlinkat(engine->address, lock, ENGINE_MARK)
                : mkdirat(lock, ENGINELESS_MARK, 0700)) == 0 &&
        (!*engine_id || symlinkat(engine_id, lock, ENGINE_ID_MARK) == 0))
        return 0;
    error_errno(error, "cannot write in the session's folder");
    return error_advise(error, STATE_ADVICE);
}

int registry_adopt_container(int lock, const char *maker, struct error *error)
{
    if (symlinkat(maker, lock, MAKER_MARK) == 0)
        return 0;
    error_errno(error, "cannot write in the session's folder");
    return error_advise(error, STATE_ADVICE);
}

int registry_describe(const struct session *session, const cJSON *description, struct error *error)
{
    AUTO_FREE char *path = path_join(session->folder, DESCRIPTION_FILE);
    AUTO_FREE char *text = json_print(description);

    return file_write_scratch(path, text, strlen(text), 0600, error);
}

void registry_release(struct session *session, int *lock, bool container_gone)
{
    /* It is still empty if the launch failed before the journal opened. */
    if (session->log_folder)
        rmdir(session->log_folder);
    if (session->folder && container_gone)
        file_remove_tree(AT_FDCWD, session->folder);
    fd_close(lock);
    free(TAKE(session->folder));
    free(TAKE(session->shared_folder));
    free(TAKE(session->log_folder));
}

/* If it is not, the caller has the lock, shared with others who look, until it closes `folder`. */
static bool is_locked(int folder)
{
    return flock(folder, LOCK_SH | LOCK_NB) < 0;
}

bool registry_is_live(const char *id)
{
    AUTO_CLOSE int folder = registry_open(id);

    return folder >= 0 && is_locked(folder);
}

cJSON *registry_list(void)
{
    AUTO_CLOSE int all = open_all();
    AUTO_STRV struct strv ids = {0};
    cJSON *sessions = cJSON_CreateArray();

    fd_list(all, &ids);
    strv_sort(&ids);
    STRV_FOREACH(id, &ids) {
        AUTO_CLOSE int folder = open_folder(all, id);
        AUTO_BUF struct buf text = {0};
        if (faccessat(folder, REGISTRY_CONTROL_SOCKET, F_OK, 0) < 0 || !is_locked(folder))
            continue;
        file_read_beneath(folder, DESCRIPTION_FILE, &text);
        cJSON *description = cJSON_Parse(buf_text(&text));
        description = description ? description : cJSON_CreateObject();
        json_set_text(description, "id", id);
        cJSON_AddItemToArray(sessions, description);
    }
    return sessions;
}

/* Another user of the same engine may have drawn the same id. */
static bool is_ours(const cJSON *container)
{
    AUTO_FREE char *state = path_state(NULL);
    AUTO_FREE char *ours = realpath(state, NULL);
    AUTO_FREE char *theirs =
        realpath(json_text_or(json_get(container, "Labels"), REGISTRY_STATE_LABEL, ""), NULL);

    return ours && text_equal(ours, theirs);
}

static bool container_may_yet_appear(int folder)
{
    struct stat status;

    return fstatat(folder, CREATING_MARK, &status, 0) == 0 &&
           time(NULL) - status.st_mtime < CREATING_MAX_S;
}

/* One engine may have several addresses. */
static bool had_another_engine(const struct engine *engine, const char *engine_id, int folder)
{
    char address[PATH_MAX + 1] = "", id[PATH_MAX + 1] = "";

    if (readlinkat(folder, ENGINE_ID_MARK, id, PATH_MAX) > 0 && text_equal(id, engine_id))
        return false;
    return readlinkat(folder, ENGINE_MARK, address, PATH_MAX) > 0 &&
           !text_equal(address, engine->address);
}

/* Returns whether it needs no more seeing to. */
static bool end_container(struct engine *engine, const cJSON *container, bool keep)
{
    const char *id = json_text_or(container, "Id", "");
    struct error ignored;

    dead_service_stop(engine, container);
    if (!keep)
        return container_remove(engine, id, &ignored) == 0;
    /* Unless it is paused, it has ended with its supervisor or is about to. */
    return container_act(engine, id, "kill", &ignored) == 0 ||
           !text_equal(json_text(container, "State"), "paused");
}

/* Returns whether the session has no container any more that needs seeing to. */
static bool end_containers(struct engine *engine, const char *engine_id, int folder, const char *id)
{
    char maker[NAME_MAX + 1] = "";
    const bool adopted = readlinkat(folder, MAKER_MARK, maker, NAME_MAX) > 0;
    AUTO_FREE char *label = xasprintf(REGISTRY_SESSION_LABEL "=%s", adopted ? maker : id);
    AUTO_JSON cJSON *containers = NULL;
    struct error ignored;
    bool found = false;

    if (container_find(engine, label, &containers, &ignored) < 0)
        return false;
    JSON_FOREACH(container, containers) {
        if (!is_ours(container))
            continue;
        found = true;
        if (!end_container(engine, container, faccessat(folder, KEEP_MARK, F_OK, 0) == 0))
            return false;
    }
    return found ||
           !(container_may_yet_appear(folder) || had_another_engine(engine, engine_id, folder));
}

void registry_sweep(struct engine *engine, const char *engine_id)
{
    AUTO_CLOSE int all = open_all();
    AUTO_STRV struct strv ids = {0};

    fd_list(all, &ids);
    STRV_FOREACH(id, &ids) {
        AUTO_CLOSE int folder = open_folder(all, id);
        if (folder < 0 || is_locked(folder))
            continue;
        unlinkat(folder, REGISTRY_CONTROL_SOCKET, 0);
        if (faccessat(folder, ENGINELESS_MARK, F_OK, 0) == 0 ||
            (engine && end_containers(engine, engine_id, folder, id)))
            file_remove_tree(all, id);
    }
}
