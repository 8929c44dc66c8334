#include "remote/docker.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/asset.h"
#include "base/digest.h"
#include "base/path.h"
#include "base/text.h"
#include "engine/container.h"
#include "engine/tar.h"
#include "engine/volume.h"
#include "protocol/sidecar.h"

#define INIT_VOLUME "init"
#define INIT_VOLUME_PREFIX "claude-sandbox-init-"
/* Apart from the sandbox's limit. The session's volume, with the services' seed files, has half. */
#define SIDECAR_MEMORY (2 * GIB)

enum {
    SIDECAR_PIDS = 1024,
    REDIAL_TIMEOUT_S = 20,
    HASH_DIGITS = 24,
};

struct docker {
    struct engine *engine;
    struct engine *redialling; /* for `dial` alone */
    char *architecture;
    char *root; /* in the sidecar; random, so that no image has a link there */
    char *program;
    char *user;
    char *sidecar;     /* its id, or NULL */
    cJSON *inspection; /* of that, which says where the engine keeps its volumes */
    bool has_stray;    /* a container may have been made whose id never reached us */
    bool has_removed_sandbox;
};

void *remote_docker_new(struct engine *engine, const char *architecture)
{
    struct docker *docker = xcalloc(1, sizeof *docker);

    docker->engine = engine;
    docker->redialling = engine_duplicate(engine);
    docker->redialling->timeout_s = REDIAL_TIMEOUT_S;
    docker->architecture = xstrdup(architecture);
    docker->root = xasprintf("/claude-sandbox-%s", digest_random(16).hex);
    docker->program = xasprintf("%s/" INIT_VOLUME "/" SIDECAR_NAME, docker->root);
    return docker;
}

void remote_docker_remove_idle_inits(struct engine *engine)
{
    AUTO_JSON cJSON *reply = NULL;
    struct error ignored;

    engine_call(engine, &(struct engine_request){.method = "GET", .path = "/volumes"}, &reply,
                &ignored);
    JSON_FOREACH(volume, json_get(reply, "Volumes")) {
        const char *name = json_text_or(volume, "Name", "");
        const char *hash = text_after(name, INIT_VOLUME_PREFIX);

        if (hash && strlen(hash) == HASH_DIGITS && strspn(hash, "0123456789abcdef") == HASH_DIGITS)
            volume_remove(engine, name, &ignored);
    }
}

static bool is_unanswered(const struct error *error)
{
    return error->code == ENOTCONN || error->code == EINTR;
}

static char *create_container(struct docker *docker, const struct spec *spec, struct strv *warnings,
                              struct error *error)
{
    char *id = container_create(docker->engine, spec, warnings, error);

    docker->has_stray |= !id && is_unanswered(error);
    return id;
}

static struct mount *mount_volume(const struct docker *docker, struct spec *spec, const char *place,
                                  const char *name, bool read_only)
{
    AUTO_FREE char *target = path_join(docker->root, place);

    spec_mount(spec, MOUNT_VOLUME, name, target, read_only);
    spec->mounts[spec->mount_count - 1].starts_empty = true;
    return &spec->mounts[spec->mount_count - 1];
}

/* It has the engine's own seccomp profile, as Podman could read ours only once it is sent. */
static void describe_sidecar(const struct docker *docker, const struct sidecar_plan *plan,
                             struct spec *spec)
{
    const struct spec *sandbox = plan->sandbox;

    /* Not after the sandbox, or `docker ps --filter name=` would find both. */
    spec->name = xasprintf("claude-sandbox-sidecar-%s", digest_random(8).hex);
    alloc_replace(&spec->image, sandbox->image);
    alloc_replace(&spec->platform, sandbox->platform);
    alloc_replace(&spec->userns, sandbox->userns);
    alloc_replace(&spec->user, "0:0");
    alloc_replace(&spec->workdir, "/");
    strv_add_all(&spec->cap_add, WORDS("CHOWN", "SETGID", "SETUID"));
    strv_add(&spec->entrypoint, docker->program);
    strv_add_all(&spec->command, WORDS(docker->root, plan->user));
    strv_printf(&spec->command, "%" PRId64, plan->link_timeout_s);
    STRV_FOREACH(label, &sandbox->labels) {
        if (text_starts(label, "claude-sandbox."))
            strv_add(&spec->labels, label);
    }
    strv_add(&spec->labels, REMOTE_SIDECAR_LABEL "=1");
    spec->open_stdin = true;
    /* Where the sandbox has a limit, the engine can enforce one. */
    spec->memory = sandbox->memory ? SIDECAR_MEMORY : 0;
    spec->memory_swap = sandbox->memory_swap ? SIDECAR_MEMORY : 0;
    spec->pids = sandbox->pids ? SIDECAR_PIDS : 0;
    mount_volume(docker, spec, SIDECAR_SESSION, plan->session_volume, false)->memory_size =
        plan->session_volume ? 0 : SIDECAR_MEMORY / 2;
    if (plan->kept_volume)
        mount_volume(docker, spec, SIDECAR_KEPT, plan->kept_volume, false);
}

/* The link comes last, so that another launch never starts half a file. */
static int deliver_init(const struct docker *docker, const struct asset *init, struct error *error)
{
    AUTO_FREE char *name = xasprintf("copy-%s", digest_random(16).hex);
    AUTO_FREE char *path =
        xasprintf("/containers/%s/archive?path=%s/" INIT_VOLUME, docker->sidecar, docker->root);
    char link[] = SIDECAR_NAME;
    AUTO_BUF struct buf tar = {0};

    tar_add(&tar,
            &(struct tar_entry){.kind = TAR_FILE,
                                .name = name,
                                .mode = 0755,
                                .content = reader_over(init->data, init->size)},
            time(NULL));
    tar_add(&tar, &(struct tar_entry){.kind = TAR_LINK, .name = link, .target = name, .mode = 0777},
            time(NULL));
    tar_end(&tar);
    return engine_call(docker->engine,
                       &(struct engine_request){.method = "PUT", .path = path, .tar = &tar}, NULL,
                       error);
}

/* Returns the connection, or -1. */
static int start_sidecar(struct docker *docker, const struct sidecar_plan *plan,
                         const struct asset *init, bool delivers, struct error *error)
{
    __attribute__((cleanup(spec_free))) struct spec spec = {0};
    AUTO_STRV struct strv warnings = {0};
    AUTO_FREE char *volume = xasprintf(INIT_VOLUME_PREFIX "%.*s", HASH_DIGITS,
                                       digest_sha256(init->data, init->size).hex);

    describe_sidecar(docker, plan, &spec);
    mount_volume(docker, &spec, INIT_VOLUME, volume, !delivers);
    docker->sidecar = create_container(docker, &spec, &warnings, error);
    if (!docker->sidecar || (delivers && deliver_init(docker, init, error) < 0))
        return -1;
    AUTO_CLOSE int socket = container_attach(docker->engine, docker->sidecar, true, error);
    if (socket < 0 || container_act(docker->engine, docker->sidecar, "start", error) < 0)
        return -1;
    return fd_take(&socket);
}

/* Most engines have init from an earlier session, and to try costs no more than to ask. */
static int open_sidecar(void *state, const struct sidecar_plan *plan,
                        struct remote_transport *transport, struct error *error)
{
    struct docker *docker = state;
    const struct asset *init = asset_init(docker->architecture);

    if (!init)
        return error_set(error, "this build has no init for the engine's processor (%s); %s",
                         docker->architecture, ASSET_INIT_ADVICE);
    docker->user = xstrdup(plan->user);
    *transport = (struct remote_transport){start_sidecar(docker, plan, init, false, error), true};
    if (transport->socket < 0 && docker->sidecar && !is_unanswered(error) &&
        container_remove(docker->engine, docker->sidecar, error) == 0) {
        free(TAKE(docker->sidecar));
        transport->socket = start_sidecar(docker, plan, init, true, error);
    }
    return transport->socket < 0 ? error_prefix(error, "the engine cannot start the sidecar") : 0;
}

/* By an exec, since an attach that has died would hold up every other until the engine notices. */
static int dial(const void *state, struct remote_transport *transport, struct error *error)
{
    const struct docker *docker = state;
    AUTO_FREE char *create = xasprintf("/containers/%s/exec", docker->sidecar);
    AUTO_JSON cJSON *exec = cJSON_CreateObject(), *made = NULL, *options = cJSON_CreateObject();

    /* A new bridge would need a fork, and perhaps the user's passphrase. */
    if (poll(&(struct pollfd){.fd = docker->redialling->lifeline}, 1, 0) > 0) {
        error_set(error, "the process that held the connection to the engine was killed");
        error->code = ESHUTDOWN;
        return -1;
    }
    json_set_texts(exec, "Cmd", WORDS(docker->program, SIDECAR_JOIN, docker->root));
    json_set_text(exec, "User", docker->user);
    for (const char *const *key = WORDS("AttachStdin", "AttachStdout", "AttachStderr"); *key; key++)
        json_set_flag(exec, *key, true);
    const struct engine_request request = {.method = "POST", .path = create, .json = exec};
    if (engine_call(docker->redialling, &request, &made, error) < 0) {
        /* It is there, but does not run. */
        error->code = error->code == EEXIST ? ENOENT : error->code;
        return -1;
    }
    AUTO_FREE char *start = xasprintf("/exec/%s/start", json_text_or(made, "Id", ""));
    *transport = (struct remote_transport){
        engine_open_stream(docker->redialling, start, options, true, error), true};
    return transport->socket < 0 ? -1 : 0;
}

static int locate_volumes(void *state, struct error *error)
{
    struct docker *docker = state;

    docker->inspection = container_inspect(docker->engine, docker->sidecar, error);
    return docker->inspection ? 0 : error_prefix(error, "the sidecar has ended");
}

/* On the engine's machine. The caller frees it. */
static char *path_of_share(const struct docker *docker, const char *share)
{
    AUTO_FREE char *inside = path_join(docker->root, share);

    JSON_FOREACH(mount, json_get(docker->inspection, "Mounts")) {
        const char *rest = path_below(inside, json_text_or(mount, "Destination", "?"));
        if (rest && !text_is_empty(json_text(mount, "Source")))
            return path_join(json_text(mount, "Source"), rest);
    }
    return NULL;
}

/*
 * Before API 1.45 a part of a volume cannot be mounted, so each share is a bind from where the
 * engine keeps the volume. No sandbox can have put a link on the way: it gets only the last folder.
 */
static char *create(void *state, const struct spec *spec, struct strv *warnings,
                    struct error *error)
{
    struct docker *docker = state;
    AUTO_FREE struct mount *mounts = xcalloc(spec->mount_count + 1, sizeof *mounts);
    AUTO_FREE char *profile = spec->seccomp_file ? path_of_share(docker, spec->seccomp_file) : NULL;
    AUTO_STRV struct strv sources = {0};
    struct spec bound = *spec; /* which owns nothing */

    for (size_t i = 0; i < spec->mount_count; i++) {
        mounts[i] = spec->mounts[i];
        if (mounts[i].kind != MOUNT_SHARE)
            continue;
        mounts[i].kind = MOUNT_BIND;
        mounts[i].source = path_of_share(docker, spec->mounts[i].source);
        if (!mounts[i].source) {
            error_set(error, "it does not say where it keeps a volume");
            return NULL;
        }
        strv_add_owned(&sources, mounts[i].source);
    }
    bound.mounts = mounts;
    bound.seccomp_file = profile;
    return create_container(docker, &bound, warnings, error);
}

static int start(void *state, const char *id, struct error *error)
{
    const struct docker *docker = state;

    return container_act(docker->engine, id, "start", error);
}

static void act(void *state, const char *id, enum remote_action action, engine_handler *handler,
                void *context)
{
    const struct docker *docker = state;

    container_act_async(docker->engine, id, remote_action_name(action), handler, context);
}

static void on_sandbox_removed(void *state, const struct error *failure)
{
    struct docker *docker = state;

    docker->has_removed_sandbox = !failure || failure->code == ENOENT;
}

/* Both at once where the engine is on a loop. A failure leaves them to the next run's sweep. */
static int remove_containers(void *state, const char *id, struct error *error)
{
    struct docker *docker = state;
    struct engine *engine = docker->engine;

    if (id && engine->async)
        container_remove_async(engine, id, on_sandbox_removed, docker);
    if ((docker->sidecar && container_remove(engine, docker->sidecar, error) < 0) ||
        (id && !docker->has_removed_sandbox && container_remove(engine, id, error) < 0))
        return -1;
    return docker->has_stray ? error_set(error, "the engine may have made another container") : 0;
}

static void free_state(void *state)
{
    struct docker *docker = state;

    engine_free(docker->redialling);
    cJSON_Delete(docker->inspection);
    free(docker->architecture);
    free(docker->root);
    free(docker->program);
    free(docker->user);
    free(docker->sidecar);
    free(docker);
}

const struct remote_driver remote_driver_docker = {
    .open = open_sidecar,
    .prepare = locate_volumes,
    .dial = dial,
    .create = create,
    .start = start,
    .act = act,
    .remove = remove_containers,
    .free = free_state,
};
