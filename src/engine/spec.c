#include "engine/spec.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

void spec_free(struct spec *spec)
{
    char *const texts[] = {spec->image,  spec->name,    spec->platform,     spec->hostname,
                           spec->user,   spec->workdir, spec->seccomp_file, spec->seccomp,
                           spec->userns, spec->gpus};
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

void spec_mount(struct spec *spec, enum mount_kind kind, const char *source, const char *target,
                bool read_only)
{
    const struct mount *same = spec_mount_at(spec, target);
    const size_t index = same ? (size_t)(same - spec->mounts) : spec->mount_count;

    if (!same) {
        spec->mounts = xreallocarray(spec->mounts, ++spec->mount_count, sizeof *spec->mounts);
        spec->mounts[index] = (struct mount){.target = xstrdup(target)};
    }
    spec->mounts[index].kind = kind;
    spec->mounts[index].read_only = read_only;
    alloc_replace(&spec->mounts[index].source, source);
}

char *spec_tmpfs_options(const struct mount *mount)
{
    if (text_is_empty(mount->source))
        return xstrdup(mount->read_only ? "ro" : "");
    return xasprintf("%s%s", mount->source, mount->read_only ? ",ro" : "");
}
