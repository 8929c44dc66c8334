#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/resource.h>
#include <unistd.h>

#include "agent/image.h"
#include "alias/plan.h"
#include "alias/plan_network.h"
#include "alias/plan_root.h"
#include "alias/plan_user.h"
#include "base/file.h"
#include "base/path.h"
#include "base/say.h"
#include "base/text.h"
#include "base/units.h"
#include "config/limits.h"
#include "engine/driver.h"
#include "supervisor/container_mounts.h"
#include "supervisor/container_spec.h"

static int check_flags(const struct docker_request *request, const struct engine_facts *facts,
                       struct error *error)
{
    const struct spec *asked = &request->spec;

    if (asked->tty && asked->open_stdin && !asked->detached && !isatty(STDIN_FILENO))
        return error_set(error, "-it needs a terminal, and the input is not one; leave out -t");
    if (asked->storage_options.count && facts->containerd_store)
        return error_set(error, "--storage-opt: this engine's containerd image store would ignore "
                                "it; leave it out, and keep the root read-only");
    if (request->relabels && facts->selinux)
        return error_set(error, "--volume: :z and :Z are not supported; label the folder yourself "
                                "(`chcon -R -t container_file_t FOLDER`) and leave them out");
    return 0;
}

/* Init takes the entrypoint's place, so the engine no longer puts the two parts together. */
static int set_command(struct launch *launch, const struct docker_request *request,
                       const cJSON *defaults, struct error *error)
{
    struct strv *command = &launch->spec.command;

    if (!request->entrypoint)
        json_get_texts(json_get(defaults, "Entrypoint"), command);
    else if (*request->entrypoint)
        strv_add(command, request->entrypoint);

    AUTO_FREE char *entrypoint = strv_join(command, " ");
    launch->entrypoint =
        !request->entrypoint && text_equal(entrypoint, "/bin/sh " IMAGE_ENTRYPOINT);
    if (launch->entrypoint || !*entrypoint)
        strv_free(command);
    if (request->spec.command.count)
        strv_add_all(command, strv_array(&request->spec.command));
    else if (!request->entrypoint)
        json_get_texts(json_get(defaults, "Cmd"), command);
    if (command->count == 0)
        return error_set(error, "there is no command to run; name one after the image");
    return 0;
}

static void take_plain_flags(struct spec *spec, struct spec *asked, const cJSON *defaults)
{
    const char *user = json_text(defaults, "User"), *workdir = json_text(defaults, "WorkingDir");

    *spec = (struct spec){
        .image = xstrdup(asked->image),
        .tty = asked->tty,
        .open_stdin = asked->open_stdin,
        .detached = asked->detached,
        .keep = asked->keep,
        .engine_logs = asked->engine_logs,
        .writable_root = asked->writable_root,
    };
    spec->name = TAKE(asked->name);
    spec->platform = TAKE(asked->platform);
    spec->hostname = TAKE(asked->hostname);
    alloc_replace(&spec->user, asked->user || text_is_empty(user) ? asked->user : user);
    spec->workdir =
        asked->workdir || text_is_empty(workdir) ? TAKE(asked->workdir) : xstrdup(workdir);
    strv_add_all(&spec->groups, strv_array(&asked->groups));
    strv_add_all(&spec->labels, strv_array(&asked->labels));
    strv_add_all(&spec->ulimits, strv_array(&asked->ulimits));
    strv_add_all(&spec->storage_options, strv_array(&asked->storage_options));
    strv_add_all(&spec->security_options, strv_array(&asked->security_options));
}

static int set_swap(struct launch *launch, int64_t total, struct error *error)
{
    if (total == 0)
        return 0;
    if (!launch->facts.limits_swap)
        return error_set(error, "--memory-swap: the engine cannot limit swap; leave it out");
    if (total > 0 && total < launch->spec.memory)
        return error_set(error, "--memory-swap counts memory too, so it must be at least %s",
                         units_size(launch->spec.memory).text);
    launch->spec.memory_swap = total;
    return 0;
}

/* Programs ask for the host's because Docker's is small. The limit on memory bounds ours. */
static void enlarge_shm(struct docker_request *request, struct launch *launch)
{
    const struct limits limits =
        limits_fit(launch->config, launch->facts.memory, launch->facts.cpus);

    if (config_layer_of(launch->config, "limits.shm_size") == LAYER_DEFAULT)
        launch->spec.shm_size = limits.memory;
    strv_printf(&request->notes,
                "--ipc host: /dev/shm holds up to %s, but is the sandbox's own, not the host's",
                units_size(launch->spec.shm_size).text);
}

/*
 * NVIDIA's line asks to lock any amount of memory, which is only for speed. An engine that may not
 * raise a limit would refuse the whole line for it: a rootless one, or one in a container.
 */
static void fit_memlock(struct docker_request *request, struct launch *launch)
{
    struct strv *ulimits = &launch->spec.ulimits;
    struct rlimit own;

    if ((!launch->facts.rootless && cap_get_bound(CAP_SYS_RESOURCE) != 0) ||
        getrlimit(RLIMIT_MEMLOCK, &own) < 0 || own.rlim_max == RLIM_INFINITY)
        return;
    for (size_t i = ulimits->count; i-- > 0;) {
        if (!text_equal(ulimits->items[i], "memlock=-1:-1"))
            continue;
        strv_remove_at(ulimits, i);
        strv_add(&request->notes,
                 "--ulimit memlock=-1 has no effect: this engine may not raise it");
    }
}

static int bind_path(struct launch *launch, const struct mount *mount, bool may_create,
                     struct error *error)
{
    AUTO_FREE char *source = path_expand(NULL, mount->source);
    /* A folder in a socket's place would keep its server from starting. */
    const bool creates = may_create && launch->engine->on_this_machine && !file_exists(source) &&
                         !text_ends(source, ".sock");

    if (creates && file_make_folders(source, 0755, error) < 0)
        return -1;
    if (container_mounts_add_bind(launch, source, mount->target, mount->read_only, error) == 0 &&
        container_mounts_find_on_engine(launch, error) == 0)
        return 0;
    if (creates)
        rmdir(source);
    return -1;
}

static int add_mount(struct launch *launch, const struct docker_request *request,
                     const struct mount *mount, struct error *error)
{
    if (mount->kind == MOUNT_BIND)
        return bind_path(launch, mount, strv_contains(&request->folders, mount->source), error);
    if (mount->kind == MOUNT_VOLUME)
        return container_mounts_add_volume(launch, mount->source, mount->target, mount->read_only,
                                           error);
    spec_mount(&launch->spec, MOUNT_TMPFS, mount->source, mount->target, mount->read_only);
    return 0;
}

static int add_mounts(struct launch *launch, const struct docker_request *request,
                      struct error *error)
{
    for (size_t i = 0; i < request->spec.mount_count; i++) {
        if (add_mount(launch, request, &request->spec.mounts[i], error) < 0)
            return -1;
    }
    return 0;
}

static void add_volume(struct spec *spec, const char *path)
{
    AUTO_FREE char *target = path_normalize("/", path);

    if (!spec_mount_at(spec, target))
        spec_mount(spec, MOUNT_VOLUME, NULL, target, false);
}

/* The engine would mount these anyway. In the spec, they count as places meant for writing. */
static int add_image_volumes(struct spec *spec, const cJSON *defaults, struct error *error)
{
    JSON_FOREACH(volume, json_get(defaults, "Volumes")) {
        if (!volume->string || strstr(volume->string, INSIDE_SHARED))
            return error_set(error, "the image has a volume where the sandbox keeps its init");
        add_volume(spec, volume->string);
    }
    return 0;
}

/* To Docker, -e NAME with no value on the host takes the image's own away. */
static void unset_variables(struct spec *spec, const struct strv *variables)
{
    STRV_FOREACH(variable, variables) {
        if (!strchr(variable, '=') && !getenv(variable))
            spec_set_env(spec, variable, NULL);
    }
}

static void prepare_our_image(struct spec *spec)
{
    agent_permit_root(spec);
    if (!spec->writable_root)
        add_volume(spec, INSIDE_HOME);
}

int plan_launch(struct docker_request *request, struct launch *launch, struct error *error)
{
    container_spec_choose_path(launch);
    if (container_spec_check_engine(&launch->facts, error) < 0 ||
        check_flags(request, &launch->facts, error) < 0)
        return -1;
    AUTO_JSON cJSON *image = plan_image(request, launch, error);
    const cJSON *defaults = json_get(image, "Config");
    if (!image)
        return -1;

    take_plain_flags(&launch->spec, &request->spec, defaults);
    plan_root_grant(request, launch);
    if (set_command(launch, request, defaults, error) < 0 ||
        container_spec_harden(launch, error) < 0 ||
        set_swap(launch, request->spec.memory_swap, error) < 0 ||
        container_mounts_find_on_engine(launch, error) < 0 ||
        add_mounts(launch, request, error) < 0 ||
        add_image_volumes(&launch->spec, defaults, error) < 0 ||
        plan_user(request, image, launch, error) < 0)
        return -1;
    plan_root_confine(launch);
    plan_network(request, defaults, launch);
    fit_memlock(request, launch);
    if (request->host_ipc)
        enlarge_shm(request, launch);
    if (launch->entrypoint)
        prepare_our_image(&launch->spec);
    if (launch->engine->driver->unsets_variables)
        unset_variables(&launch->spec, &launch->config->env);
    launch->owner = (struct file_owner){getuid(), getgid()};
    launch->brokered = request->brokered;
    /* `docker port` knows nothing of our ports, so the summary must name the one we chose. */
    launch->quiet = !request->free_port;
    STRV_FOREACH(note, &request->notes)
        say("%s", note);
    return 0;
}
