#include "supervisor/container_mounts.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/path_trace.h"
#include "base/text.h"
#include "engine/bridge.h"
#include "engine/container.h"
#include "engine/engine_path.h"
#include "engine/volume.h"
#include "remote/docker.h"
#include "supervisor/engine_names.h"

#define ENGINE_SOCKET "the engine's socket, and with it the host"
/* How scripts/launcher/claude-sandbox starts the name of the volume that is our state folder. */
#define LAUNCHER_VOLUME "claude-sandbox-launcher-"
/* Not all that start with the product's name, which a user may well give to a cache. */
#define OUR_VOLUMES                                                                                \
    "claude-sandbox-init-", "claude-sandbox-files-", "claude-sandbox-copy-",                       \
        "claude-sandbox-data-", LAUNCHER_VOLUME

enum {
    MADE_UP_NAME_LENGTH = 64
};

static bool nests(const char *one, const char *other)
{
    return path_below(one, other) || path_below(other, one);
}

static bool is_engine_socket(const char *path)
{
    return text_in(path_name(path), WORDS("docker.sock", "podman.sock", "containerd.sock"));
}

/*
 * Whether two paths, with links resolved, are the same or one holds the other. `other` need not
 * exist yet: a log folder is made after this check, and a sandbox could make a config file.
 */
static bool overlaps(const char *real, const char *other)
{
    if (!other)
        return false;
    AUTO_FREE char *resolved =
        file_exists(other) ? realpath(other, NULL) : path_follow(other, NULL);

    return nests(resolved ? resolved : other, real);
}

/* Whoever can write in `real` decides where `path` leads, if a link on the way to it lies there. */
static bool controls(const char *real, const char *path)
{
    return overlaps(real, path) || (path && path_reaches(path, real));
}

static bool has_link_below(const char *path, const char *root)
{
    AUTO_FREE char *rest = xstrdup(path);
    struct stat status;

    for (char *slash; (slash = strrchr(rest, '/')); *slash = '\0') {
        AUTO_FREE char *parent = path_parent(rest);
        AUTO_FREE char *real_parent = realpath(parent, NULL);
        if (real_parent && path_below(real_parent, root) && lstat(rest, &status) == 0 &&
            S_ISLNK(status.st_mode))
            return true;
    }
    return false;
}

static const char *why_it_opens(const struct launch *launch, const char *real, bool read_only)
{
    const struct project *project = launch->project;
    bool (*const exposes)(const char *, const char *) = read_only ? overlaps : controls;
    AUTO_FREE char *state = path_state(NULL);
    AUTO_FREE char *bridges = bridge_parent_folder();
    AUTO_FREE char *usual_config = path_config("config.json");

    if (text_equal(real, "/"))
        return "the whole host";
    if (is_engine_socket(real) || overlaps(real, "/var/run/docker.sock") ||
        overlaps(real, "/run/containerd") || overlaps(real, "/run/podman") ||
        (launch->engine && launch->engine->on_this_machine &&
         overlaps(real, launch->engine->socket_path)))
        return ENGINE_SOCKET;
    if (overlaps(real, "/proc"))
        return "the host's processes";
    if (exposes(real, state) || exposes(real, launch->config->monitor.log_dir))
        return "its own logs and controls";
    /* Whichever engine this session uses, another may use a remote one. */
    if (exposes(real, bridges))
        return "the sockets by which your remote engines are reached";
    /* The usual file counts under --config too, since the next launch may read it. */
    if (!read_only && (controls(real, launch->config->user_file) || controls(real, usual_config)))
        return "its own config to change";
    /* A write there would pass by the private copy, and the sync would take it for the user's. */
    if (!read_only && project && project->root &&
        (path_below(project->root, real) || overlaps(real, project->git_common_dir)))
        return "the workspace's git hooks and settings to change";
    return NULL;
}

static bool holds_socket_of_ssh(const struct engine *engine, const char *path)
{
    const char *host = engine ? text_after(engine->address, "ssh://") : NULL;
    const char *socket = host ? strchr(host, '/') : NULL;

    return socket && nests(path, socket);
}

/* Each name that we may have for it must be harmless. */
static const char *why_it_opens_ours(const struct launch *launch, const char *path, bool read_only)
{
    AUTO_STRV struct strv ours = {0};

    strv_add(&ours, path);
    if (launch->engine && launch->engine->on_this_machine)
        engine_names_find_ours(path, &ours);
    STRV_FOREACH(name, &ours) {
        AUTO_FREE char *real = realpath(name, NULL);
        const char *danger = real ? why_it_opens(launch, real, read_only) : NULL;

        if (danger)
            return danger;
    }
    return NULL;
}

/* By the text alone, for a machine whose files we cannot see. */
static const char *why_it_opens_there(const struct launch *launch, const char *path)
{
    const char *unaliased = path_below(path, "/var/run") ? path + strlen("/var") : path;
    const char *of_user = path_below(unaliased, "/run/user");
    const char *in_runtime = of_user ? strchrnul(of_user, '/') : NULL;

    if (text_equal(path, "/"))
        return "the engine's whole machine";
    if (is_engine_socket(path) || text_equal(path, "/var") ||
        holds_socket_of_ssh(launch->engine, path) ||
        (in_runtime && (!*in_runtime || text_starts(in_runtime, "/docker") ||
                        text_starts(in_runtime, "/podman"))))
        return ENGINE_SOCKET;
    for (const char *const *place =
             WORDS("/run/docker", "/run/containerd", "/run/podman", "/run/desktop",
                   "/run/guest-services", "/run/host-services", "/mnt/wsl/docker-desktop");
         *place; place++) {
        if (nests(unaliased, *place))
            return ENGINE_SOCKET;
    }
    if (nests(path, "/proc"))
        return "the processes of the engine's machine";
    if ((*launch->facts.data_root && nests(path, launch->facts.data_root)) ||
        nests(path, "/var/lib/containerd"))
        return "the engine's data, with the files of every other sandbox";
    return NULL;
}

static int refuse(const struct launch *launch, const char *source, const char *danger,
                  struct error *error)
{
    if (!danger || strv_contains(&launch->config->security.permit, source))
        return 0;
    return error_set(error, "mounting %s would give the sandbox %s" PERMIT_HINT, source, danger,
                     source);
}

static int check_here(const struct launch *launch, const char *source, const char *real,
                      bool read_only, struct error *error)
{
    const char *root = launch->project ? launch->project->root : NULL;

    /* A link that stays in the workspace crosses, and may lead to a hidden file or to `.git`. */
    if (root && has_link_below(source, root))
        return error_set(error,
                         "%s goes through a link in the workspace, which a sandbox could have "
                         "made; if you mean it, mount %s",
                         source, real);
    return refuse(launch, source, why_it_opens(launch, real, read_only), error);
}

static int check_target(const char *source, const char *target, struct error *error)
{
    if (text_starts(target, INSIDE_SHARED) ||
        text_in(target, WORDS("/", "/run", "/var/run", "/proc")))
        return error_set(error, "the sandbox needs %s for itself; mount %s elsewhere", target,
                         source);
    return 0;
}

static int add_from_here(struct launch *launch, const char *source, const char *target,
                         bool read_only, struct error *error)
{
    AUTO_FREE char *real = realpath(source, NULL);

    if (!real)
        return error_errno(error, "cannot mount %s", source);
    if (check_here(launch, source, real, read_only, error) < 0 ||
        check_target(source, target, error) < 0)
        return -1;
    spec_mount(&launch->spec, MOUNT_BIND, real, target, read_only);
    return 0;
}

bool container_mounts_may_be_ours(const struct launch *launch, const char *path)
{
    return launch->engine && launch->engine->on_this_machine && file_exists(path);
}

/*
 * A virtual machine, a shared home or a launcher's own mounts can give the engine our files under
 * our names, and nothing tells for sure. So a path that we have too must be harmless in both
 * places.
 */
static int add_from_there(struct launch *launch, const char *source, const char *target,
                          bool read_only, struct error *error)
{
    AUTO_FREE char *real = realpath(source, NULL);
    AUTO_FREE char *path =
        path_normalize("/", real && container_mounts_may_be_ours(launch, real) ? real : source);

    if (refuse(launch, source, why_it_opens_there(launch, path), error) < 0 ||
        (real && check_here(launch, source, real, read_only, error) < 0) ||
        refuse(launch, source, why_it_opens_ours(launch, path, read_only), error) < 0 ||
        check_target(source, target, error) < 0)
        return -1;
    spec_mount_on_engine(&launch->spec, path, target, read_only);
    return 0;
}

int container_mounts_add_bind(struct launch *launch, const char *source, const char *target,
                              bool read_only, struct error *error)
{
    if ((launch->facts.elsewhere ? add_from_there(launch, source, target, read_only, error)
                                 : add_from_here(launch, source, target, read_only, error)) < 0)
        return -1;
    if (!read_only && !launch->project)
        strv_add(&launch->extras.shared_folders, target);
    return 0;
}

int container_mounts_add_import(struct launch *launch, const char *source, const char *target,
                                struct error *error)
{
    return add_from_here(launch, source, target, true, error);
}

static int explain_absence(const struct launch *launch, const char *source, struct error *error)
{
    if (error->code == ENOENT || strstr(error->text, "does not exist"))
        return error_set(error,
                         "cannot mount %s: the engine's machine (%s) has no such path; a mount "
                         "names what is on that machine, so create it or copy it there",
                         source, launch->engine->address);
    return error_prefix(error, "cannot mount %s from the engine's machine (%s)", source,
                        launch->engine->address);
}

/* A sandbox that had the folder above may have left a link, which the engine would follow. */
static int find_on_engine(const struct launch *launch, struct mount *mount, struct error *error)
{
    AUTO_ENGINE_PATH struct engine_path path = {
        .files.engine = launch->engine,
        .image = launch->spec.image,
        .rootless = launch->facts.rootless,
        .may_be_shared_alone = container_mounts_may_be_ours(launch, mount->source)};

    if (engine_path_open(&path, mount->source, error) < 0)
        return explain_absence(launch, mount->source, error);
    /* Docker Desktop may lead to our file by a link of its own, and knows it best by our name. */
    if (!text_equal(engine_names_on_desktop(path.real), engine_names_on_desktop(mount->source))) {
        const char *danger = why_it_opens_there(launch, path.real);

        if (!danger)
            danger = why_it_opens_ours(launch, path.real, mount->read_only);
        if (refuse(launch, mount->source, danger, error) < 0)
            return error_prefix(error, "a link there leads to %s", path.real);
        alloc_replace(&mount->source, path.real);
    }
    if (engine_path_stat(&path, &mount->found, error) < 0)
        return explain_absence(launch, mount->source, error);
    return 0;
}

static int find_volume_folders(const struct launch *launch, struct strv *folders, bool read_only,
                               struct error *error)
{
    STRV_FOREACH(folder, folders) {
        struct mount mount = {.source = xstrdup(folder), .read_only = read_only};
        const int result = find_on_engine(launch, &mount, error);

        free(mount.source);
        if (result < 0)
            return error_prefix(error, "a volume stands for %s", folder);
    }
    strv_free(folders);
    return 0;
}

int container_mounts_find_on_engine(struct launch *launch, struct error *error)
{
    if (!launch->engine)
        return 0;
    for (size_t i = 0; i < launch->spec.mount_count; i++) {
        struct mount *mount = &launch->spec.mounts[i];

        if (mount->on_engine && !mount->found.st_mode && find_on_engine(launch, mount, error) < 0)
            return -1;
    }
    if (find_volume_folders(launch, &launch->extras.read_volume_folders, true, error) < 0)
        return -1;
    return find_volume_folders(launch, &launch->extras.written_volume_folders, false, error);
}

/* Returns 1, 0 or -1. A sidecar's volume for the session has a name of the engine's making. */
static int is_our_volume(const struct launch *launch, const char *name, struct error *error)
{
    AUTO_JSON cJSON *sidecars = NULL;

    for (const char *const *prefix = WORDS(OUR_VOLUMES); *prefix; prefix++) {
        if (text_starts(name, *prefix))
            return 1;
    }
    if (!launch->engine || strlen(name) != MADE_UP_NAME_LENGTH)
        return 0;
    if (container_find(launch->engine, REMOTE_SIDECAR_LABEL, &sidecars, error) < 0)
        return -1;
    JSON_FOREACH(sidecar, sidecars) {
        JSON_FOREACH(mount, json_get(sidecar, "Mounts")) {
            if (text_equal(json_text(mount, "Name"), name))
                return 1;
        }
    }
    return 0;
}

int container_mounts_add_volume(struct launch *launch, const char *name, const char *target,
                                bool read_only, struct error *error)
{
    const int ours = name ? is_our_volume(launch, name, error) : 0;
    AUTO_FREE char *folder = NULL;
    const char *danger = ours && text_starts(name, LAUNCHER_VOLUME)
                             ? "its own logs and controls"
                             : "the init or the files of other sandboxes";

    if (ours < 0 || (ours && refuse(launch, name, danger, error) < 0))
        return -1;
    if (name && launch->engine && volume_host_folder(launch->engine, name, &folder, error) < 0)
        return -1;
    if (folder && container_mounts_add_bind(launch, folder, target, read_only, error) < 0)
        return error_prefix(error, "the volume %s", name);
    if (folder && launch->facts.elsewhere)
        strv_add_owned(read_only ? &launch->extras.read_volume_folders
                                 : &launch->extras.written_volume_folders,
                       path_normalize("/", folder));
    spec_mount(&launch->spec, MOUNT_VOLUME, name, target, read_only);
    return 0;
}

int container_mounts_add_configured(struct launch *launch, struct error *error)
{
    STRV_FOREACH(mount, &launch->config->mounts) {
        AUTO_STRV struct strv fields = {0};

        strv_split(&fields, mount, ":");
        const char *source = fields.items[0], *target = fields.items[1];
        const bool read_only = fields.count > 2;
        if (*source == '/'
                ? container_mounts_add_bind(launch, source, target, read_only, error) < 0
                : container_mounts_add_volume(launch, source, target, read_only, error) < 0)
            return -1;
    }
    return 0;
}
