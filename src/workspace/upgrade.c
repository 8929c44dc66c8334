#include "workspace/upgrade.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/digest.h"
#include "base/path.h"
#include "base/say.h"
#include "workspace/aside.h"
#include "workspace/stored.h"
#include "workspace/upgrade_check.h"

#define GUARDED_FOLDER "guarded"
#define METADATA_RECORD "metadata.json"
#define SHADOWS_FOLDER "shadows"

/* Its record is what makes `restore` list it. One that a kill left half made goes. */
static int keep_clone(const char *state, const char *session, bool launched, struct error *error)
{
    AUTO_FREE char *folder = xasprintf("%s/" ASIDE_CLONES_FOLDER "/%s", state, session);
    AUTO_FREE char *work_tree = path_join(folder, "work");
    AUTO_FREE char *kept = path_join(folder, STORED_RECORD);
    AUTO_JSON cJSON *record = cJSON_CreateObject();

    if (file_exists(kept))
        return 0;
    if (!launched || !file_exists(work_tree)) {
        stored_remove(folder);
        return 0;
    }
    json_set_text(record, "session", session);
    json_set_text(record, "path", work_tree);
    json_set_text(record, "time", clock_timestamp().text);
    say("the clone of session %s may hold work, so it is kept: %s", session, work_tree);
    return stored_write(folder, STORED_RECORD, record, error);
}

/* Returns 1 if it was checked, and 0 if it still runs: a session keeps its folder locked. */
static int check_session(const char *state, const char *session, struct record_sink sink,
                         struct error *error)
{
    AUTO_FREE char *folder = xasprintf("%s/" GUARDED_FOLDER "/%s", state, session);
    AUTO_CLOSE int lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (lock < 0 || flock(lock, LOCK_EX | LOCK_NB) < 0)
        return errno == EWOULDBLOCK || errno == ENOENT
                   ? 0
                   : error_errno(error, "cannot lock %s", folder);
    AUTO_JSON cJSON *record = stored_read(folder, STORED_RECORD, error);
    AUTO_JSON cJSON *metadata = record ? stored_read(folder, METADATA_RECORD, error) : NULL;
    if (!metadata && error->code != ENOENT)
        return -1;
    if (metadata && (!json_text(record, "session") || !json_text(record, "work_tree")))
        return error_set(error, "the record in %s is damaged; remove that folder", folder);
    if ((metadata && upgrade_check_run(state, record, metadata, sink, error) < 0) ||
        keep_clone(state, session, metadata != NULL, error) < 0)
        return -1;
    return stored_remove(folder) < 0 ? error_errno(error, "cannot remove %s", folder) : 1;
}

int upgrade_check_killed(const struct project *project, struct record_sink sink,
                         struct error *error)
{
    AUTO_FREE char *guarded = path_join(project->state, GUARDED_FOLDER);
    AUTO_CLOSE int turn = open(guarded, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRV struct strv sessions = {0};

    /* Launches of both releases take turns, so that none starts from a folder half checked. */
    if (turn < 0 ? errno != ENOENT
                 : TEMP_FAILURE_RETRY(flock(turn, LOCK_EX)) < 0 || fd_list(turn, &sessions) < 0)
        return error_errno(error, "cannot read %s", guarded);
    bool changed = aside_settle(project->state);

    strv_sort(&sessions);
    STRV_FOREACH(session, &sessions) {
        const int checked = check_session(project->state, session, sink, error);
        if (checked < 0)
            return -1;
        changed = changed || checked;
    }
    return changed;
}

void upgrade_take_shadow(const char *state, const struct replica *sandbox, const char *path)
{
    AUTO_FREE char *shadows = path_join(state, SHADOWS_FOLDER);
    AUTO_FREE char *kept = xasprintf("%s/%.16s", shadows, digest_sha256(path, strlen(path)).hex);
    AUTO_FREE char *above = xstrndup(path, (size_t)(path_name(path) - path));

    if (!file_is_folder(kept) || replica_make_folder(sandbox, above) < 0)
        return;
    /* This replaces an empty folder and nothing else, so what the copy has built stays. */
    AUTO_CLOSE int folder = replica_open_folder(sandbox, above);
    if (folder >= 0 && renameat(AT_FDCWD, kept, folder, path_name(path)) == 0)
        rmdir(shadows);
}

bool upgrade_has_shadows(const char *state)
{
    AUTO_FREE char *shadows = path_join(state, SHADOWS_FOLDER);

    return file_is_folder(shadows);
}
