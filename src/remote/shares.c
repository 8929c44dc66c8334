#include "remote/shares.h"

#include <stdlib.h>
#include <string.h>

#include "base/digest.h"
#include "base/path.h"
#include "base/text.h"
#include "base/units.h"
#include "protocol/sidecar.h"

/* Into a folder such as the sign-in's, for which nobody has set another limit. */
#define INWARD_MAX (256 * MIB)

void shares_init(struct shares *shares, const char *session_folder)
{
    *shares = (struct shares){.session_folder = session_folder};
    STAILQ_INIT(&shares->all);
}

void shares_free(struct shares *shares)
{
    for (struct share *share; (share = STAILQ_FIRST(&shares->all));) {
        STAILQ_REMOVE_HEAD(&shares->all, list);
        free(share->folder);
        free(share->only);
        free(share->place);
        free(share->archive);
        strv_free(&share->in_place);
        free(share);
    }
    free(shares->kept_volume);
    free(shares->archives);
    free(shares->session_volume);
}

/* The same in every session, and one name whatever the path. */
static char *name_for(const char *path)
{
    return xasprintf("%.16s", digest_sha256(path, strlen(path)).hex);
}

static char *place_for_session(const struct shares *shares, const char *source)
{
    if (!shares->session_volume)
        return xasprintf(SIDECAR_SESSION "/%zu", shares->count);
    const char *inner = path_below(source, shares->session_folder);
    AUTO_FREE char *name = name_for(inner ? inner : source);
    return path_join(SHARES_LASTING, name);
}

struct share *shares_add(struct shares *shares, const struct remote_share *description)
{
    struct share *share = xcalloc(1, sizeof *share);
    const char *source = description->source;
    const bool is_file = !description->empty_mode && !file_is_folder(source);
    const bool is_kept = description->kept_as && shares->kept_volume;

    *share = (struct share){
        .folder = is_file ? path_parent(source) : xstrdup(source),
        .only = is_file ? xstrdup(path_name(source)) : NULL,
        .place = is_kept ? path_join(SIDECAR_KEPT, description->kept_as)
                         : place_for_session(shares, source),
        .archive = is_kept ? path_join(shares->archives, description->kept_as) : NULL,
        .empty_mode = description->empty_mode,
        .inward_max = description->inward_max,
        .rules = description->rules,
    };
    STAILQ_INSERT_TAIL(&shares->all, share, list);
    shares->count++;
    return share;
}

/*
 * The engine follows links in a mount's source. So only a share that no sandbox writes may hold
 * what is mounted by itself; a path in any other gets a share of its own.
 */
static struct share *find(const struct shares *shares, const char *path, bool for_mount)
{
    SHARES_FOREACH(share, shares) {
        const char *rest = path_below(path, share->folder);

        if (rest && (share->only ? text_equal(rest, share->only)
                                 : !*rest || !for_mount || !share->rules.flow))
            return share;
    }
    return NULL;
}

static char *place_in(const struct share *share, const char *path)
{
    const char *rest = path_below(path, share->folder);

    return *rest ? path_join(share->place, rest) : xstrdup(share->place);
}

const struct share *shares_find(const struct shares *shares, const char *path)
{
    return find(shares, path, false);
}

char *shares_locate(const struct shares *shares, const char *path)
{
    const struct share *share = shares_find(shares, path);

    return share ? place_in(share, path) : NULL;
}

static enum mirror_flow flow_both_ways(void *context, const char *path, mode_t mode)
{
    (void)context, (void)path, (void)mode;
    return MIRROR_BOTH;
}

static struct share *add_default(struct shares *shares, const struct mount *mount)
{
    AUTO_FREE char *name = name_for(mount->source);
    const bool lasts = mount->read_only && !path_below(mount->source, shares->session_folder);

    return shares_add(shares, &(struct remote_share){
                                  .source = mount->source,
                                  .inward_max = INWARD_MAX,
                                  .kept_as = lasts ? name : NULL,
                                  .rules.flow = mount->read_only ? NULL : flow_both_ways,
                              });
}

static void place_mount(struct shares *shares, struct mount *mount, struct strv *texts)
{
    struct share *share = find(shares, mount->source, true);

    if (!share || (!mount->read_only && !share->rules.flow && !share->empty_mode))
        share = add_default(shares, mount);
    mount->kind = MOUNT_SHARE;
    mount->is_file = !share->empty_mode && !file_is_folder(mount->source);
    if (mount->is_file)
        strv_add_unique(&share->in_place, path_below(mount->source, share->folder));
    mount->source = place_in(share, mount->source);
    strv_add_owned(texts, mount->source);
}

struct placed_spec shares_place(struct shares *shares, const struct spec *spec)
{
    struct placed_spec placed = {.spec = *spec};

    placed.spec.mounts = xcalloc(spec->mount_count + 1, sizeof *spec->mounts);
    for (size_t i = 0; i < spec->mount_count; i++) {
        struct mount *mount = &placed.spec.mounts[i];

        *mount = spec->mounts[i];
        if (mount->kind == MOUNT_BIND && !mount->on_engine)
            place_mount(shares, mount, &placed.texts);
    }
    placed.spec.seccomp_file =
        spec->seccomp_file ? shares_locate(shares, spec->seccomp_file) : NULL;
    return placed;
}

void placed_spec_free(struct placed_spec *placed)
{
    free(placed->spec.mounts);
    free(placed->spec.seccomp_file);
    strv_free(&placed->texts);
}
