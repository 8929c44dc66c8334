#include "workspace/far_copy.h"

#include <signal.h>

#include "base/path.h"
#include "base/say.h"
#include "base/text.h"
#include "engine/container.h"
#include "engine/facts.h"
#include "engine/volume.h"
#include "remote/docker.h"
#include "remote/remote.h"
#include "workspace/copy.h"
#include "workspace/stored.h"

#define COPY_LABEL "claude-sandbox.copy"
#define PROJECT_LABEL "claude-sandbox.project"

enum {
    NAME_DIGITS = 32,
    FETCH_LINK_TIMEOUT_S = 30,
    /* The limit pauses a session, which can then go on. The mirror's cap ends it, so it is later.
     */
    INWARD_PER_DISK_LIMIT = 2,
};

/* The session's engine, or one of our own. */
struct access {
    struct engine *engine;
    struct engine *owned;
};

#define AUTO_ACCESS __attribute__((cleanup(access_close)))

const char *far_copy_engine(const cJSON *record)
{
    return json_text(record, "engine");
}

bool far_copy_serves(const cJSON *record, const struct session *session)
{
    const struct engine *engine = session->remote ? session_engine(session) : NULL;

    return !record == !session->remote &&
           text_equal(json_text_or(record, "engine", ""), engine ? engine->address : "");
}

/* The name is random, since users, machines and state folders share an engine. */
int far_copy_open(struct far_copy *far, const cJSON *record, struct session *session,
                  struct error *error)
{
    struct engine *engine = session_engine(session);
    AUTO_FREE char *name = xasprintf("claude-sandbox-copy-%s", digest_random(NAME_DIGITS).hex);
    const char *volume = json_text_or(record, "volume", name);
    const int exists = record && engine ? volume_exists(engine, volume, error) : 0;

    if (exists < 0)
        return error_prefix(error, "cannot look for the volume %s", volume);
    far->is_new = !exists;
    far->record = cJSON_CreateObject();
    json_set_text(far->record, "volume", volume);
    json_set_text(far->record, "engine", engine ? engine->address : NULL);
    json_set_text(far->record, "engine_id", engine ? session->engine_id : NULL);
    json_set_text(far->record, "image", session->spec.image);
    json_set_text(far->record, "platform", session->spec.platform);
    json_set_text(far->record, "user", session->spec.user);
    json_set_text(far->record, "userns", session->spec.userns);
    json_set_integer(far->record, "format", STORED_FORMAT);
    return 0;
}

static int add_shares(struct far_copy *far, struct remote *remote, struct error *error)
{
    const struct sync *sync = far->tree.sync;
    const int64_t limit = sync->options.config->limits.disk;
    const int64_t inward_max =
        limit > INT64_MAX / INWARD_PER_DISK_LIMIT ? 0 : limit * INWARD_PER_DISK_LIMIT;
    AUTO_FREE char *archives = path_join(sync->options.folder, FAR_COPY_ARCHIVES);
    AUTO_FREE char *beside = path_join(sync->options.folder, COPY_BESIDE);

    if (replica_open(&far->beside, beside, sync->options.owner, error) < 0)
        return -1;
    remote_keep(remote, json_text(far->record, "volume"), archives);
    remote_share(remote, &(struct remote_share){.source = sync->sides[SIDE_SANDBOX].path,
                                                .kept_as = COPY_TREE,
                                                .inward_max = inward_max,
                                                .rules = mirrored_rules(&far->tree)});
    remote_share(remote, &(struct remote_share){.source = beside,
                                                .kept_as = COPY_BESIDE,
                                                .inward_max = inward_max,
                                                .rules = mirrored_beside_rules(&far->beside)});
    if (far->home.folder)
        remote_share(remote,
                     &(struct remote_share){.source = far->home.folder,
                                            .kept_as = "home",
                                            .inward_max = inward_max,
                                            .rules = {.flow = home_flow, .context = &far->home}});
    return file_make_scratch_folders(archives, S_IRWXU, error);
}

/* The record comes first, so that no volume is ever without one. */
static int provide_volume(const struct far_copy *far, const struct session *session,
                          struct error *error)
{
    const char *folder = far->tree.sync->options.folder;
    struct engine *engine = session_engine(session);
    AUTO_JSON cJSON *stored = stored_read(folder, FAR_COPY_RECORD, error);
    AUTO_JSON cJSON *labels = cJSON_CreateObject();
    AUTO_FREE char *state = path_state(NULL);

    if (!cJSON_Compare(stored, far->record, true) &&
        stored_write(folder, FAR_COPY_RECORD, far->record, error) < 0)
        return -1;
    if (!engine || !far->is_new)
        return 0;
    json_set_text(labels, REGISTRY_STATE_LABEL, state);
    json_set_text(labels, COPY_LABEL, folder);
    json_set_text(labels, PROJECT_LABEL, session->project->identity);
    return volume_create(engine, json_text(far->record, "volume"), labels, error);
}

void far_copy_clear_temporary(const struct far_copy *far, struct remote *remote)
{
    if (!far->home.folder)
        return;
    AUTO_FREE char *all = path_join(far->home.folder, path_below(INSIDE_TMPDIR, INSIDE_HOME));
    remote_remove(remote, all);
}

int far_copy_share(struct far_copy *far, struct session *session, struct error *error)
{
    const struct sync *sync = far->tree.sync;
    const struct mount *mounted = spec_mount_at(&session->spec, INSIDE_HOME);
    const char *home = session->project->home;

    if (mounted && text_equal(mounted->source, home))
        far->home = (struct remote_home){home, &session->spec, session_may_send_sign_in(session)};
    if (provide_volume(far, session, error) < 0 || add_shares(far, session->remote, error) < 0)
        return -1;
    STRV_FOREACH(path, &sync->unshadowed) {
        AUTO_FREE char *whole = path_join(sync->sides[SIDE_SANDBOX].path, path);
        remote_remove(session->remote, whole);
    }
    far_copy_clear_temporary(far, session->remote);
    if (far->home.folder && home_withholds_state(&far->home))
        session_note(session, "left out",
                     "Claude Code's state file with your MCP servers, as it holds an API key; "
                     "/logout in a local session removes that");
    return 0;
}

void far_copy_close(struct far_copy *far)
{
    cJSON_Delete(far->record);
    mirrored_free(&far->tree);
    replica_close(&far->beside);
}

/* The user's own choice comes first, as a context also names the certificates. */
static int access_open(struct access *access, const cJSON *record, struct engine *at_hand,
                       struct error *error)
{
    const char *address = far_copy_engine(record);

    if (at_hand && text_equal(at_hand->address, address)) {
        access->engine = at_hand;
        return 0;
    }
    AUTO_FREE char *chosen = engine_locate(&(struct engine_choice){0}, error);
    AUTO_FREE char *host = xasprintf("%s%s", *address == '/' ? "unix://" : "", address);
    const struct engine_choice choice = {.host = text_equal(chosen, address) ? NULL : host};

    access->engine = access->owned = engine_connect(&choice, error);
    return access->engine ? 0 : -1;
}

static void access_close(struct access *access)
{
    engine_free(access->owned);
}

/* Returns 1, or 0 if it has been removed; or -1, also if another engine has taken the address. */
static int find_volume(struct engine *engine, const cJSON *record, const char *folder,
                       struct engine_facts *facts, struct error *error)
{
    AUTO_JSON cJSON *info = NULL;
    const char *id = json_text(record, "engine_id");

    if (engine_call(engine, &(struct engine_request){.method = "GET", .path = "/info"}, &info,
                    error) < 0)
        return -1;
    *facts = engine_facts_read(info);
    const int exists = volume_exists(engine, json_text_or(record, "volume", "?"), error);
    if (exists == 0 && !text_is_empty(id) && !text_equal(id, facts->id))
        return error_set(error,
                         "another engine answers there now; if the first is gone for good, remove "
                         "%s/" FAR_COPY_RECORD,
                         folder);
    return exists;
}

/* Its sandbox may still be writing, and two sidecars must never serve one volume. */
static int end_containers(struct engine *engine, const struct strv *labels, struct error *error)
{
    AUTO_JSON cJSON *containers = NULL;
    AUTO_FREE char *state = path_state(NULL);

    if (container_find(engine, labels->items[0], &containers, error) < 0)
        return -1;
    JSON_FOREACH(container, containers) {
        if (text_equal(json_text(json_get(container, "Labels"), REGISTRY_STATE_LABEL), state) &&
            container_remove(engine, json_text_or(container, "Id", ""), error) < 0)
            return error_prefix(error, "its sandbox cannot be ended");
    }
    return 0;
}

static void on_link(void *loop, const char *loss)
{
    (void)loop;
    if (loss)
        say("the link to the engine is down; trying again for %d s", FETCH_LINK_TIMEOUT_S);
}

/* remote_fetch() returns the reason. */
static void on_failure(void *loop, const char *reason)
{
    (void)loop, (void)reason;
}

static void on_news(void *loop)
{
    (void)loop;
}

static bool run_once(void *loop)
{
    return event_base_loop(loop, EVLOOP_ONCE) == 0;
}

static int fetch_through_sidecar(struct far_copy *far, struct engine *engine,
                                 const struct engine_facts *facts, struct error *error)
{
    const struct sync_options *options = &far->tree.sync->options;
    struct event_base *loop = event_base_new();
    struct error ignored;

    if (!loop)
        return error_set(error, "cannot make an event loop");
    struct remote *remote = remote_new(
        &(struct remote_options){
            .loop = loop,
            .driver = &remote_driver_docker,
            .driver_state = remote_docker_new(engine, facts->architecture),
            .session_folder = options->folder,
            .owner = options->owner,
            .link_timeout_s = FETCH_LINK_TIMEOUT_S,
            .handlers = {on_link, on_failure, on_news, run_once, loop, NULL},
        },
        error);
    const bool failed = !remote || add_shares(far, remote, error) < 0 ||
                        remote_open(remote, far->home.spec, error) < 0 ||
                        remote_fetch(remote, error) < 0;

    if (remote && !remote_is_cut_off(remote))
        remote_close(remote, NULL, &ignored);
    remote_free(remote);
    event_base_free(loop);
    return failed ? -1 : 0;
}

int far_copy_fetch(const cJSON *record, struct sync *sync, struct engine *engine,
                   struct error *error)
{
    AUTO_ACCESS struct access access = {0};
    __attribute__((cleanup(spec_free))) struct spec spec = {0};
    __attribute__((cleanup(far_copy_close))) struct far_copy far = {
        .record = cJSON_Duplicate(record, true),
        .tree.sync = sync,
        .home = {.folder = sync->options.project->home, .spec = &spec},
    };
    AUTO_FREE char *state = path_state(NULL);
    struct engine_facts facts;

    signal(SIGPIPE, SIG_IGN);
    alloc_replace(&spec.image, json_text(record, "image"));
    alloc_replace(&spec.platform, json_text(record, "platform"));
    alloc_replace(&spec.user, json_text(record, "user"));
    alloc_replace(&spec.userns, json_text(record, "userns"));
    /* As the session's own, so that the next attempt ends a sidecar that this one leaves. */
    strv_printf(&spec.labels, REGISTRY_SESSION_LABEL "=%s", sync->options.session);
    strv_printf(&spec.labels, REGISTRY_STATE_LABEL "=%s", state);
    if (access_open(&access, record, engine, error) < 0)
        return -1;
    const int exists = find_volume(access.engine, record, sync->options.folder, &facts, error);
    if (exists == 0)
        say("its volume has been removed, so only what had arrived here is left");
    if (exists <= 0)
        return exists;
    if (end_containers(access.engine, &spec.labels, error) < 0)
        return -1;
    return fetch_through_sidecar(&far, access.engine, &facts, error);
}

int far_copy_remove(const cJSON *record, struct engine *engine, struct error *error)
{
    AUTO_ACCESS struct access access = {0};

    if (!far_copy_engine(record))
        return 0;
    if (access_open(&access, record, engine, error) < 0 ||
        volume_remove(access.engine, json_text_or(record, "volume", "?"), error) < 0)
        return error_prefix(error, "its volume is on %s", far_copy_engine(record));
    /* A launch that has the engine at hand is about to need one. */
    if (access.owned)
        remote_docker_remove_idle_inits(access.engine);
    return 0;
}
