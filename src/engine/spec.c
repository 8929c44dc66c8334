#include "engine/spec.h"

#include <stdlib.h>
#include <string.h>

#include "base/buf.h"
#include "base/text.h"

void spec_free(struct spec *spec)
{
    char *const texts[] = {spec->image,  spec->name,    spec->platform,     spec->hostname,
                           spec->user,   spec->workdir, spec->seccomp_file, spec->seccomp,
                           spec->userns, spec->gpus,    spec->network_of};
    struct strv *const lists[] = {
        &spec->groups,           &spec->entrypoint, &spec->command, &spec->env,
        &spec->labels,           &spec->cap_add,    &spec->ulimits, &spec->storage_options,
        &spec->security_options, &spec->cdi_devices};

    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        free(texts[i]);
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
        strv_free(lists[i]);
    for (size_t i = 0; i < spec->mount_count; i++) {
        free(spec->mounts[i].source);
        free(spec->mounts[i].target);
        free(spec->mounts[i].overlay_options);
    }
    free(spec->mounts);
    *spec = (struct spec){0};
}

static size_t env_index(const struct spec *spec, const char *name)
{
    size_t i = 0;

    for (; i < spec->env.count; i++) {
        const char *rest = text_after(spec->env.items[i], name);
        if (rest && (*rest == '=' || !*rest))
            break;
    }
    return i;
}

void spec_set_env(struct spec *spec, const char *name, const char *value)
{
    const size_t index = env_index(spec, name);

    strv_add_owned(&spec->env, value ? xasprintf("%s=%s", name, value) : xstrdup(name));
    if (index + 1 < spec->env.count)
        strv_remove_at(&spec->env, index);
}

const char *spec_env(const struct spec *spec, const char *name)
{
    const size_t index = env_index(spec, name);

    return index < spec->env.count ? text_after(spec->env.items[index] + strlen(name), "=") : NULL;
}

const struct mount *spec_mount_at(const struct spec *spec, const char *target)
{
    for (size_t i = 0; i < spec->mount_count; i++) {
        if (text_equal(spec->mounts[i].target, target))
            return &spec->mounts[i];
    }
    return NULL;
}

static struct mount *set_mount(struct spec *spec, enum mount_kind kind, const char *source,
                               const char *target, bool read_only)
{
    const struct mount *same = spec_mount_at(spec, target);
    const size_t index = same ? (size_t)(same - spec->mounts) : spec->mount_count;

    if (!same) {
        spec->mounts = xreallocarray(spec->mounts, ++spec->mount_count, sizeof *spec->mounts);
        spec->mounts[index] = (struct mount){.target = xstrdup(target)};
    }
    spec->mounts[index].kind = kind;
    spec->mounts[index].read_only = read_only;
    spec->mounts[index].starts_empty = false;
    spec->mounts[index].on_engine = false;
    spec->mounts[index].found = (struct stat){0};
    alloc_replace(&spec->mounts[index].source, source);
    alloc_replace(&spec->mounts[index].overlay_options, NULL);
    return &spec->mounts[index];
}

void spec_mount(struct spec *spec, enum mount_kind kind, const char *source, const char *target,
                bool read_only)
{
    set_mount(spec, kind, source, target, read_only);
}

void spec_mount_on_engine(struct spec *spec, const char *source, const char *target, bool read_only)
{
    set_mount(spec, MOUNT_BIND, source, target, read_only)->on_engine = true;
}

void spec_list_bound(const struct spec *spec, bool writable_only, struct strv *sources)
{
    for (size_t i = 0; i < spec->mount_count; i++) {
        const struct mount *mount = &spec->mounts[i];

        if (mount->kind == MOUNT_BIND && !(writable_only && mount->read_only))
            strv_add(sources, mount->source);
    }
}

int spec_mount_stat(const struct mount *mount, struct stat *status)
{
    if (!mount->on_engine)
        return stat(mount->source, status);
    *status = mount->found;
    return status->st_mode ? 0 : -1;
}

bool spec_mount_is_file(const struct mount *mount)
{
    struct stat status;

    return mount->kind == MOUNT_BIND &&
           (spec_mount_stat(mount, &status) < 0 || !S_ISDIR(status.st_mode));
}

void spec_mount_empty_volume(struct spec *spec, const char *target)
{
    set_mount(spec, MOUNT_VOLUME, NULL, target, false)->starts_empty = true;
}

/*
 * The kernel takes a backslash before any character. The engine knows none of that: it cuts at each
 * comma, and takes a piece such as "ro" or "addr=x" for itself. So what follows a comma gets one
 * too.
 */
static void add_layer(struct buf *options, const char *name, const char *path)
{
    buf_printf(options, "%s=", name);
    for (const char *letter = path; *letter; letter++) {
        if (strchr(",:\\\"", *letter) || (letter > path && letter[-1] == ','))
            buf_add_char(options, '\\');
        buf_add_char(options, *letter);
    }
    /* Nor may a path's last comma leave an empty piece. */
    buf_add_text(options, "/,");
}

void spec_mount_overlay(struct spec *spec, const char *lower, const char *upper, const char *work,
                        const char *target)
{
    struct buf options = {0};

    add_layer(&options, "lowerdir", lower);
    add_layer(&options, "upperdir", upper);
    add_layer(&options, "workdir", work);
    /* Whatever the kernel's defaults, `upper` must hold whole files under their own names. */
    buf_add_text(&options, "metacopy=off,redirect_dir=off,index=off");
    set_mount(spec, MOUNT_OVERLAY, lower, target, false)->overlay_options = buf_take(&options);
}

char *spec_tmpfs_options(const struct mount *mount)
{
    if (text_is_empty(mount->source))
        return xstrdup(mount->read_only ? "ro" : "");
    return xasprintf("%s%s", mount->source, mount->read_only ? ",ro" : "");
}

char *spec_network_mode(const struct spec *spec)
{
    return spec->network_of ? xasprintf("container:%s", spec->network_of) : xstrdup("none");
}
