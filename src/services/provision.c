#include "services/provision.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/path.h"
#include "base/text.h"
#include "protocol/init.h"
#include "protocol/keeper.h"
#include "remote/remote.h"
#include "services/seed.h"
#include "session/dead_service.h"

/* Nothing answers there, so a lookup fails at once, and is no event of the sandbox's. */
#define NO_RESOLVER "nameserver 127.0.0.1\noptions attempts:1 timeout:1\n"
#define TMPFS_OPTIONS "rw,exec,nosuid,nodev,mode=1777"

struct provision {
    struct session *session;
    struct data_set *data;
    char *folder; /* at INSIDE_SHARED in every service, in place of the sandbox's own */
    char *keeper; /* its name in there */
    struct seed_budget budget;
    size_t seed_count;
    struct error *error;
};

static void provision_free(struct provision *provision)
{
    free(provision->folder);
    free(provision->keeper);
}

static void add_names(struct buf *hosts, const char *const *names, struct session *session)
{
    for (; *names; names++) {
        if (plan_is_local_name(*names))
            buf_printf(hosts, "127.0.0.1 %s\n", *names);
        else
            session_note(session, "warning", "%s could be a real host, so it names no service",
                         *names);
    }
}

static int write_common(const struct provision *provision, const char *name, const char *text)
{
    AUTO_FREE char *path = path_join(provision->folder, name);

    if (file_write_scratch(path, text, strlen(text), 0600, provision->error) < 0)
        return -1;
    return chmod(path, 0644) < 0 ? error_errno(provision->error, "cannot write %s", path) : 0;
}

static int provide_names(const struct provision *provision)
{
    struct session *session = provision->session;
    const struct service_list *services = &session->config->services;
    AUTO_FREE char *path = path_join(session->shared_folder, "hosts");
    AUTO_BUF struct buf hosts = {0};

    if (file_read(path, &hosts, provision->error) < 0)
        return -1;
    for (size_t i = 0; i < services->count; i++) {
        add_names(&hosts, WORDS(services->items[i].name), session);
        add_names(&hosts, strv_array(&services->items[i].aliases), session);
    }
    add_names(&hosts, strv_array(&session->config->compose_apps), session);
    if (session_share_file(session, "hosts", hosts.data, hosts.length, 0644, provision->error) <
            0 ||
        write_common(provision, "hosts", hosts.data) < 0)
        return -1;
    return write_common(provision, "resolv.conf", NO_RESOLVER);
}

/* By a name that no image can have foreseen, and so lead to a program of its own. */
static int provide_keeper(struct provision *provision)
{
    const struct session *session = provision->session;
    AUTO_FREE char *init = path_join(session->shared_folder, path_name(WIRE_INIT_PATH));

    provision->folder = path_join(session->folder, "services");
    provision->keeper = xasprintf(KEEPER_NAME "%s", digest_random(16).hex);
    AUTO_FREE char *keeper = path_join(provision->folder, provision->keeper);
    if (mkdir(provision->folder, 0700) < 0 || chmod(provision->folder, 0755) < 0 ||
        (!session->remote && link(init, keeper) < 0))
        return error_errno(provision->error, "cannot create %s", keeper);
    if (session->remote) {
        remote_share(session->remote, &(struct remote_share){.source = provision->folder});
        remote_link_init(session->remote, keeper);
    }
    return 0;
}

/* `shared` is the name by which services share a volume, or NULL. */
static int mount_data(struct provision *provision, struct service_plan *plan, const char *shared,
                      const char *target)
{
    const char *service = plan->service->name;
    AUTO_FREE char *key = shared ? xstrdup(shared) : xasprintf("%s:%s", service, target);
    AUTO_FREE char *volume = data_volume(provision->data, session_engine(provision->session),
                                         service, key, provision->error);

    if (!volume)
        return -1;
    plan->has_old_data |= !strv_contains(&provision->data->fresh, volume);
    spec_mount(&plan->spec, MOUNT_VOLUME, volume, target, false);
    return 0;
}

static char *name_seed(struct provision *provision)
{
    return xasprintf("%s/seed-%zu", provision->session->folder, ++provision->seed_count);
}

static int mount_contents(struct provision *provision, struct service_plan *plan)
{
    STRV_FOREACH(item, &plan->service->contents) {
        AUTO_FREE char *copy = name_seed(provision);
        AUTO_FREE char *target = NULL;
        const char *text = text_cut(item, '=', &target);

        if (seed_write(text, target, copy, &provision->budget, provision->error) < 0)
            return -1;
        spec_mount(&plan->spec, MOUNT_BIND, copy, target, true);
    }
    return 0;
}

static int mount_seed(struct provision *provision, struct service_plan *plan, const char *path,
                      const char *target)
{
    AUTO_FREE char *copy = name_seed(provision);

    if (seed_copy(provision->session, path, copy, &provision->budget, provision->error) < 0)
        return -1;
    spec_mount(&plan->spec, MOUNT_BIND, copy, target, true);
    return 0;
}

static bool is_image_volume(const struct service_plan *plan, const char *target)
{
    JSON_FOREACH(volume, json_get(plan->image, "Volumes")) {
        AUTO_FREE char *path = path_normalize("/", volume->string ? volume->string : "");
        if (path_below(target, path))
            return true;
    }
    return false;
}

/* "./pgdata:/var/lib/postgresql/data" is written as "./init:/docker-entrypoint-initdb.d" is. */
static int mount_bind(struct provision *provision, struct service_plan *plan, const char *path,
                      const char *target)
{
    const enum seed_kind kind = seed_kind_of(provision->session->project, path);

    if (kind == SEED_OTHER || (kind == SEED_FOLDER && !is_image_volume(plan, target)))
        return mount_seed(provision, plan, path, target);
    session_note(provision->session, "compose", "%s has a volume in place of %s",
                 plan->service->name, path);
    AUTO_FREE char *shared = xasprintf("./%s", path);
    return mount_data(provision, plan, shared, target);
}

typedef int mounter(struct provision *provision, struct service_plan *plan, const char *source,
                    const char *target);

static int mount_each(struct provision *provision, struct service_plan *plan,
                      const struct strv *items, mounter *mount)
{
    STRV_FOREACH(item, items) {
        AUTO_FREE char *first = NULL;
        const char *second = text_cut(item, ':', &first);

        if (mount(provision, plan, second ? first : NULL, second ? second : first) < 0)
            return -1;
    }
    return 0;
}

static int mount_all(struct provision *provision, struct service_plan *plan)
{
    const struct service *service = plan->service;

    STRV_FOREACH(target, &service->tmpfs)
        spec_mount(&plan->spec, MOUNT_TMPFS, TMPFS_OPTIONS, target, false);
    if (mount_each(provision, plan, &service->data, mount_data) < 0 ||
        mount_each(provision, plan, &service->binds, mount_bind) < 0 ||
        mount_each(provision, plan, &service->files, mount_seed) < 0 ||
        mount_contents(provision, plan) < 0)
        return -1;
    JSON_FOREACH(volume, json_get(plan->image, "Volumes")) {
        AUTO_FREE char *target = path_normalize("/", volume->string ? volume->string : "");
        if (!spec_mount_at(&plan->spec, target) && mount_data(provision, plan, NULL, target) < 0)
            return -1;
    }
    spec_mount(&plan->spec, MOUNT_BIND, provision->folder, INSIDE_SHARED, true);
    for (const char *const *name = WORDS("hosts", "resolv.conf"); *name; name++) {
        AUTO_FREE char *source = path_join(provision->folder, *name);
        AUTO_FREE char *target = path_join("/etc", *name);
        spec_mount(&plan->spec, MOUNT_BIND, source, target, true);
    }
    return 0;
}

static void describe(const struct provision *provision, struct service_plan *plan)
{
    const struct spec *sandbox = &provision->session->spec;
    const struct service *service = plan->service;
    struct spec *spec = &plan->spec;
    AUTO_FREE char *set_name = data_set_name(provision->data, session_engine(provision->session));

    spec->image = xstrdup(service->image);
    spec->name = xasprintf(DATA_CONTAINER_PREFIX "%s-%s-%s", provision->session->id, service->name,
                           digest_random(4).hex);
    alloc_replace(&spec->platform, service->platform);
    alloc_replace(&spec->user, service->user);
    alloc_replace(&spec->workdir, service->workdir);
    strv_add_owned(&spec->entrypoint, path_join(INSIDE_SHARED, provision->keeper));
    if (provision->session->remote)
        strv_add(&spec->command, KEEPER_REMOTE);
    plan_keeper_arguments(plan, &spec->command);
    STRV_FOREACH(variable, &service->env) {
        AUTO_FREE char *name = NULL;
        const char *value = config_variable(variable, &name);
        if (value)
            spec_set_env(spec, name, value);
    }
    /* With the sandbox's labels, it is swept up with the sandbox if the session is killed. */
    strv_add_all(&spec->labels, strv_array(&sandbox->labels));
    strv_printf(&spec->labels, DATA_SET_LABEL "=%s", set_name);
    strv_printf(&spec->labels, SERVICE_LABEL "=%s", service->name);

    spec->open_stdin = !provision->session->remote;
    spec->writable_root = true;
    strv_add_all(&spec->cap_add, WORDS(KEEPER_CAPABILITIES));
    alloc_replace(&spec->seccomp, sandbox->seccomp);
    alloc_replace(&spec->seccomp_file, sandbox->seccomp_file);
    alloc_replace(&spec->userns, sandbox->userns);
}

int provision_all(struct service_plan *plans, size_t count, struct session *session,
                  struct data_set *data, struct error *error)
{
    __attribute__((cleanup(provision_free))) struct provision provision = {
        .session = session, .data = data, .error = error};

    if (provide_keeper(&provision) < 0 || provide_names(&provision) < 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        describe(&provision, &plans[i]);
        if (mount_all(&provision, &plans[i]) < 0)
            return error_prefix(error, "the service %s", plans[i].service->name);
    }
    return 0;
}
