#include "services/data.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "engine/container.h"
#include "engine/volume.h"
#include "session/dead_service.h"

/* A file in a set's folder that lists the volumes which a start made and did not see filled. */
#define UNFINISHED "unfinished"
/* On a volume: how that file's name goes on. Names alone would not do, as each engine has them. */
#define START_LABEL "claude-sandbox.start"
/* Starts the name of an empty file for each engine that may have some of a set's volumes. */
#define USED_ON "engine-"

enum {
    START_DIGITS = 16,
    SETS_MAX = 32,
    FRESH_VOLUMES_MAX = 256,
};

static char *set_folder(const char *project_state, int number)
{
    /* The labels must not depend on the way by which the state folder was reached. */
    AUTO_FREE char *real = realpath(project_state, NULL);

    return xasprintf("%s/services/%d", real ? real : project_state, number);
}

/* Two machines may have a project at the same path, and use one engine over the network. */
char *data_set_name(const struct data_set *set, const struct engine *engine)
{
    AUTO_BUF struct buf machine = {0};
    struct error ignored;

    if (engine->on_this_machine)
        return xstrdup(set->folder);
    file_read("/etc/machine-id", &machine, &ignored);
    return xasprintf("%s@%.16s", set->folder,
                     digest_sha256(buf_text(&machine), machine.length).hex);
}

/* Fails with EWOULDBLOCK if another has it. */
static int lock_set(struct data_set *set, const char *project_state, int number)
{
    data_release(set);
    set->number = number;
    set->folder = set_folder(project_state, number);
    set->lock = open(set->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return set->lock < 0 ? -1 : flock(set->lock, LOCK_EX | LOCK_NB);
}

/* `docker commit` copies labels into an image, and so into containers that are the user's. */
static bool is_service(const cJSON *container)
{
    const char *name = cJSON_GetStringValue(json_first(json_get(container, "Names")));
    AUTO_FREE char *middle =
        xasprintf("-%s-", json_text_or(json_get(container, "Labels"), SERVICE_LABEL, ""));

    return name && text_starts(name, "/" DATA_CONTAINER_PREFIX) && strstr(name, middle);
}

/* Whoever has the lock knows that these are a dead session's, which may still be shutting down. */
static int remove_containers(const struct data_set *set, struct engine *engine, struct error *error)
{
    AUTO_FREE char *set_name = data_set_name(set, engine);
    AUTO_FREE char *label = xasprintf(DATA_SET_LABEL "=%s", set_name);
    AUTO_JSON cJSON *containers = NULL;

    if (container_find(engine, label, &containers, error) < 0)
        return -1;
    JSON_FOREACH(container, containers) {
        if (!is_service(container))
            continue;
        dead_service_stop(engine, container);
        if (container_remove(engine, json_text_or(container, "Id", ""), error) < 0)
            return error_prefix(error, "cannot remove an earlier session's service");
    }
    return 0;
}

static bool has_file_starting(const struct data_set *set, const char *prefix)
{
    AUTO_CLOSE int folder = open(set->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRV struct strv names = {0};

    fd_list(folder, &names);
    STRV_FOREACH(name, &names) {
        if (text_starts(name, prefix))
            return true;
    }
    return false;
}

static char *used_on_file(const struct data_set *set, const struct engine *engine)
{
    return xasprintf("%s/" USED_ON "%.16s", set->folder,
                     digest_sha256(engine->address, strlen(engine->address)).hex);
}

static char *unfinished_file(const struct data_set *set, const char *start)
{
    return xasprintf("%s/" UNFINISHED "%s", set->folder, start);
}

static const char *start_of(const cJSON *volume)
{
    return path_name(json_text_or(json_get(volume, "Labels"), START_LABEL, ""));
}

static void forget_start(const struct data_set *set, const cJSON *volume)
{
    AUTO_FREE char *path = unfinished_file(set, start_of(volume));

    unlink(path);
}

static int find_volumes(const struct data_set *set, struct engine *engine, cJSON **volumes,
                        struct error *error)
{
    AUTO_FREE char *set_name = data_set_name(set, engine);
    AUTO_FREE char *label = xasprintf(DATA_SET_LABEL "=%s", set_name);

    return volume_find(engine, label, volumes, error);
}

/* A file that lists nothing on this engine stays, for the engine that it is about. */
static int remove_unfinished(const struct data_set *set, struct engine *engine, struct error *error)
{
    AUTO_JSON cJSON *volumes = NULL;
    AUTO_STRV struct strv done = {0};

    if (has_file_starting(set, UNFINISHED) && find_volumes(set, engine, &volumes, error) < 0)
        return -1;
    JSON_FOREACH(volume, volumes) {
        const char *name = json_text_or(volume, "Name", "?");
        AUTO_FREE char *path = unfinished_file(set, start_of(volume));
        AUTO_BUF struct buf listed = {0};

        if (!file_exists(path))
            continue;
        if (file_read(path, &listed, error) < 0)
            return -1;
        if (strstr(buf_text(&listed), name) && volume_remove(engine, name, error) < 0)
            return -1;
        strv_add_unique(&done, path);
    }
    STRV_FOREACH(path, &done) {
        if (file_remove(path, error) < 0)
            return -1;
    }
    return 0;
}

int data_claim(struct data_set *set, struct engine *engine, const char *project_state,
               struct error *error)
{
    for (int number = 1; number <= SETS_MAX; number++) {
        AUTO_FREE char *folder = set_folder(project_state, number);

        if (file_make_folders(folder, 0700, error) < 0)
            return -1;
        if (lock_set(set, project_state, number) == 0) {
            AUTO_FREE char *used_on = used_on_file(set, engine);

            set->start = xasprintf("-%s", digest_random(START_DIGITS).hex);
            data_mark_used(set);
            return (!file_exists(used_on) && file_write(used_on, "", 0, 0600, error) < 0) ||
                           remove_containers(set, engine, error) < 0
                       ? -1
                       : remove_unfinished(set, engine, error);
        }
        if (errno != EWOULDBLOCK)
            return error_errno(error, "cannot lock %s", folder);
    }
    return error_set(error, "%d sessions of this project have services already; end one", SETS_MAX);
}

char *data_volume(struct data_set *set, struct engine *engine, const char *service, const char *key,
                  struct error *error)
{
    AUTO_FREE char *set_name = data_set_name(set, engine);
    AUTO_FREE char *whole = xasprintf("%s\n%s", set_name, key);
    AUTO_FREE char *name =
        xasprintf("claude-sandbox-data-%.24s", digest_sha256(whole, strlen(whole)).hex);
    AUTO_FREE char *path = unfinished_file(set, set->start);
    AUTO_JSON cJSON *labels = cJSON_CreateObject();
    const int exists = volume_exists(engine, name, error);

    if (exists != 0)
        return exists < 0 ? NULL : TAKE(name);
    if (set->fresh.count == FRESH_VOLUMES_MAX) {
        error_set(error, "the services have more than %d volumes", FRESH_VOLUMES_MAX);
        return NULL;
    }
    strv_add(&set->fresh, name);
    AUTO_FREE char *fresh = strv_join(&set->fresh, "\n");
    json_set_text(labels, DATA_SET_LABEL, set_name);
    json_set_text(labels, SERVICE_LABEL, service);
    json_set_text(labels, START_LABEL, set->start);
    if (file_write(path, fresh, strlen(fresh), 0600, error) < 0 ||
        volume_create(engine, name, labels, error) < 0)
        return NULL;
    return TAKE(name);
}

int data_settle(struct data_set *set, struct error *error)
{
    AUTO_FREE char *path = unfinished_file(set, set->start);

    if (set->fresh.count > 0 && file_remove(path, error) < 0)
        return -1;
    strv_free(&set->fresh);
    return 0;
}

void data_mark_used(const struct data_set *set)
{
    futimens(set->lock, NULL);
}

void data_release(struct data_set *set)
{
    fd_close(&set->lock);
    free(TAKE(set->folder));
    free(TAKE(set->start));
    strv_free(&set->fresh);
}

/* What is done with each of a set's volumes. */
struct visit {
    const struct strv *services; /* NULL or empty: all */
    const char *verb;
    bool removes;
};

static int visit_volumes(const struct data_set *set, struct engine *engine,
                         const struct visit *visit, struct error *error)
{
    AUTO_JSON cJSON *volumes = NULL;
    int count = 0;

    if ((visit->removes && remove_containers(set, engine, error) < 0) ||
        find_volumes(set, engine, &volumes, error) < 0)
        return -1;
    JSON_FOREACH(volume, volumes) {
        const char *service = json_text_or(json_get(volume, "Labels"), SERVICE_LABEL, "?");
        const char *name = json_text_or(volume, "Name", "");
        AUTO_FREE char *line = xasprintf("%s the data of %s in set %d (the volume %s)", visit->verb,
                                         service, set->number, name);
        AUTO_FREE char *safe = text_escaped(line);

        if (visit->services && visit->services->count && !strv_contains(visit->services, service))
            continue;
        if (visit->removes && volume_remove(engine, name, error) < 0)
            return -1;
        if (visit->removes && !(visit->services && visit->services->count))
            forget_start(set, volume);
        puts(safe);
        count++;
    }
    return count;
}

static int visit_sets(struct engine *engine, const char *project_state, const struct visit *visit,
                      struct error *error)
{
    __attribute__((cleanup(data_release))) struct data_set set = {.lock = -1};
    int total = 0;

    for (int number = 1; number <= SETS_MAX; number++) {
        data_release(&set);
        set = (struct data_set){
            .lock = -1, .number = number, .folder = set_folder(project_state, number)};
        if (!file_exists(set.folder))
            continue;
        if (visit->removes && lock_set(&set, project_state, number) < 0)
            return errno == EWOULDBLOCK
                       ? error_set(error, "a live session is using this project's data; end it "
                                          "first (`claude-sandbox ps` lists it)")
                       : error_errno(error, "cannot lock %s", set.folder);
        const int count = visit_volumes(&set, engine, visit, error);
        if (count < 0)
            return -1;
        total += count;
    }
    return total;
}

int data_list(struct engine *engine, const char *project_state, struct error *error)
{
    return visit_sets(engine, project_state, &(struct visit){.verb = "keeping"}, error);
}

int data_reset(struct engine *engine, const char *project_state, const struct strv *services,
               struct error *error)
{
    return visit_sets(engine, project_state, &(struct visit){services, "removed", true}, error);
}

/* The time 0 marks it as empty. Were it removed, two sessions could each lock a set N. */
static void mark_pruned(const struct data_set *set, const struct engine *engine,
                        struct timespec last_used)
{
    AUTO_FREE char *used_on = used_on_file(set, engine);

    unlink(used_on);
    if (!has_file_starting(set, USED_ON))
        last_used = (struct timespec){0};
    futimens(set->lock, (const struct timespec[2]){last_used, last_used});
}

/* The engine is reached only if there is something to remove: logs are pruned without one. */
static int prune_project(struct engine **engine, const char *project_state, int64_t age,
                         bool dry_run, struct error *error)
{
    const struct visit visit = {.verb = dry_run ? "would remove" : "removed", .removes = !dry_run};
    __attribute__((cleanup(data_release))) struct data_set set = {.lock = -1};
    struct stat status;
    int total = 0;

    for (int number = 1; number <= SETS_MAX; number++) {
        AUTO_FREE char *folder = set_folder(project_state, number);

        if (stat(folder, &status) < 0 || status.st_mtime == 0 ||
            time(NULL) - status.st_mtime < age || lock_set(&set, project_state, number) < 0)
            continue;
        if (!*engine)
            *engine = engine_connect(NULL, error);
        const int count = *engine ? visit_volumes(&set, *engine, &visit, error) : -1;
        if (count < 0)
            return error_prefix(error, "cannot prune the services' data");
        if (!dry_run)
            mark_pruned(&set, *engine, status.st_mtim);
        total += count;
    }
    return total;
}

int data_prune(int64_t age, bool dry_run, struct error *error)
{
    AUTO_FREE char *projects = path_state("projects");
    AUTO_CLOSE int all = open(projects, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRV struct strv names = {0};
    struct engine *engine = NULL;
    int total = 0;

    fd_list(all, &names);
    for (size_t i = 0; i < names.count && total >= 0; i++) {
        AUTO_FREE char *state = path_join(projects, names.items[i]);
        const int count = prune_project(&engine, state, age, dry_run, error);

        total = count < 0 ? -1 : total + count;
    }
    engine_free(engine);
    return total;
}
