/*
 * The boundary for all that leaves the sandbox as a file. It judges one path by the proposal, the
 * settings and the user's side alone. So whatever would give another file a new meaning must be
 * held itself: a HEAD that makes a repository of its folder, a link in the place of a folder.
 */
#include <errno.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "workspace/rules/host_file.h"
#include "workspace/rules/names.h"
#include "workspace/rules/policy_state.h"
#include "workspace/rules/settings.h"

enum {
    HEAD_BYTES_MAX = 256, /* git reads no more */
    OBJECT_NAME_MIN = 40,
    WIPE_OF_NEARLY_ALL_MIN = 3,
    WIPE_OF_MOST_MIN = 10,
};

bool policy_is_wipe(size_t deleted, size_t files)
{
    return (deleted >= WIPE_OF_NEARLY_ALL_MIN && deleted * 4 >= files * 3) ||
           (deleted >= WIPE_OF_MOST_MIN && deleted * 2 > files);
}

bool policy_is_dot_git(const char *name)
{
    if ((unsigned char)*name < 0x80 && *name != '.' && !(strchr("gG", *name) && strchr(name, '~')))
        return false;
    AUTO_FREE char *folded = names_fold(name);
    const char *rest = text_after(folded, *folded == '.' ? ".git" : "git~1");

    /* Windows drops dots and spaces at the end, and a colon starts the name of a stream. */
    return rest && strchr(":\\", rest[strspn(rest, ". ")]);
}

bool policy_is_git_head(const struct buf *bytes)
{
    const char *ref = text_after(buf_text(bytes), "ref:");

    return ref ? text_starts(ref + strspn(ref, " \t\n\v\f\r"), "refs/")
               : strspn(buf_text(bytes), "0123456789abcdefABCDEF") >= OBJECT_NAME_MIN;
}

bool policy_trusts_history(const char *path)
{
    AUTO_FREE char *name = names_fold(path_name(path));

    return !text_equal(name, CONFIG_REPOSITORY_FILE);
}

/* An entry that cannot be looked at counts as a file. */
static mode_t users_mode(const struct policy *policy, const char *folder, const char *name)
{
    AUTO_FREE char *path = path_join(folder, name);
    struct stamp stamp;

    return replica_stat(policy->options.user, path, &stamp) < 0 ? S_IFREG : stamp.mode;
}

static bool has_git_head(const struct policy *policy, const char *folder)
{
    AUTO_FREE char *path = path_join(folder, "HEAD");
    AUTO_BUF struct buf head = {0};
    const mode_t mode = users_mode(policy, path, "");

    if (!S_ISREG(mode))
        return S_ISLNK(mode);
    return host_file_read(policy->options.user, path, HEAD_BYTES_MAX, &head) < 0
               ? errno != ENOENT
               : policy_is_git_head(&head);
}

bool policy_guards_secret(struct policy *policy, const char *path)
{
    AUTO_FREE char *part = xstrdup(path);

    for (char *end = strchr(part, '\0'); end; end = strrchr(part, '/')) {
        *end = '\0';
        const mode_t mode = policy_is_secret(policy, part) ? users_mode(policy, part, "") : 0;
        if (mode && !S_ISDIR(mode))
            return true;
    }
    return false;
}

/* Files come folder by folder, so the last that was plain spares most looks at the disk. */
static enum hold check_folder(struct policy *policy, const char *folder)
{
    const bool is_plain = policy->plain_folder && path_below(policy->plain_folder, folder);
    bool marked = false;

    if (policy_is_dot_git(path_name(folder)) || (!is_plain && has_git_head(policy, folder)))
        return HOLD_REPOSITORY;
    for (const char *const *marker = POLICY_CACHE_MARKERS; !is_plain && *marker; marker++)
        marked |= users_mode(policy, folder, *marker) != 0;
    if (policy_sharing(policy, folder, true, marked) != SHARING_SYNCED)
        return HOLD_UNSHARED;
    const size_t above = (size_t)(path_name(folder) - folder);
    const bool above_is_plain =
        above == 0 || (policy->plain_folder && !strncmp(policy->plain_folder, folder, above - 1) &&
                       strchr("/", policy->plain_folder[above - 1]));
    if (!is_plain && !marked && above_is_plain)
        alloc_replace(&policy->plain_folder, folder);
    return HOLD_NONE;
}

static enum hold check_place(struct policy *policy, const char *path, bool is_folder)
{
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        AUTO_FREE char *folder = xstrndup(path, (size_t)(slash - path));
        const enum hold hold = check_folder(policy, folder);
        if (hold != HOLD_NONE)
            return hold;
    }
    if (policy_is_dot_git(path_name(path)))
        return HOLD_REPOSITORY;
    const enum sharing sharing = policy_sharing(policy, path, is_folder, false);
    return sharing == SHARING_HIDDEN || sharing == SHARING_SHADOWED || policy_hides(policy, path)
               ? HOLD_UNSHARED
               : HOLD_NONE;
}

/* Any step may be another link, or become one, so only a ".." at the start can be counted. */
static bool leads_out(const char *path, const struct buf *target)
{
    AUTO_STRV struct strv steps = {0};
    const char *slash = strchr(path, '/'); /* one for each folder that is left to climb */

    if (!target || *buf_text(target) == '/')
        return true;
    strv_split(&steps, buf_text(target), "/");
    STRV_FOREACH(step, &steps) {
        const bool climbs = text_equal(step, "..");
        if (policy_is_dot_git(step) || (climbs && !slash))
            return true;
        if (!text_equal(step, "."))
            slash = climbs ? strchr(slash + 1, '/') : NULL;
    }
    return false;
}

static bool is_head(const char *path)
{
    AUTO_FREE char *name = names_fold(path_name(path));

    return text_equal(name, "head");
}

/* A new key is held too: once on the user's side, it would be left out of the next session. */
static bool writes_secret(struct policy *policy, const struct proposal *proposal)
{
    const enum secrecy secrecy = names_secrecy(path_name(proposal->path));
    const bool is_folder = S_ISDIR(proposal->mode ? proposal->mode : proposal->old_mode);

    if (policy_guards_secret(policy, proposal->path))
        return true;
    if (secrecy == SECRECY_NONE || is_folder || policy_tracks(policy, proposal->path))
        return false;
    return secrecy == SECRECY_ALWAYS ||
           (proposal->after && names_holds_secret(secrecy, proposal->after));
}

/* Judges the change as one to `name`. A NULL proposal asks whether any change could be held. */
static bool runs_as(const struct policy *policy, const char *name, const struct proposal *proposal)
{
    AUTO_FREE char *folded = names_fold(name);
    const char *listed = settings_rules_find(folded);

    if (policy_list_covers(&policy->protect, name, proposal && S_ISLNK(proposal->mode)))
        return true;
    if (!listed || policy_list_covers(&policy->unprotect, name, false))
        return false;
    if (!proposal || S_ISLNK(proposal->mode))
        return true;
    if (!S_ISREG(proposal->mode))
        return settings_rules_restricts(listed);
    /* Settings that their owner cannot read restrict nothing. */
    return !proposal->after || (proposal->old_mode & ~proposal->mode & S_IRUSR) ||
           settings_rules_runs(listed, S_ISREG(proposal->old_mode) ? proposal->before : NULL,
                               proposal->after);
}

static bool runs_through(const struct policy *policy, const struct reference *reference,
                         const char *path, const struct proposal *proposal)
{
    const size_t length = strlen(reference->path), own = strlen(path);

    if (strncasecmp(path, reference->path, length < own ? length : own) != 0)
        return false;
    if (own < length)
        return reference->path[own] == '/' && proposal && S_ISLNK(proposal->mode);
    if (!reference->name)
        return own == length && (!proposal || (proposal->mode && !S_ISDIR(proposal->mode)));
    AUTO_FREE char *name = path_join(reference->name, path + length + (path[length] == '/'));
    return (length == 0 || strchr("/", path[length])) && runs_as(policy, name, proposal);
}

static bool runs(struct policy *policy, const char *path, const struct proposal *proposal)
{
    if (runs_as(policy, path, proposal))
        return true;
    if (policy_list_covers(&policy->unprotect, path, false))
        return false;
    references_read_hooks(&policy->references);
    for (size_t i = 0; i < policy->references.count; i++) {
        if (runs_through(policy, &policy->references.items[i], path, proposal))
            return true;
    }
    return false;
}

bool policy_reads(struct policy *policy, const char *path, mode_t mode)
{
    return S_ISLNK(mode) ||
           (S_ISREG(mode) && (is_head(path) || names_secrecy(path_name(path)) > SECRECY_ALWAYS ||
                              runs(policy, path, NULL)));
}

/* Only its time is new, or it is a plain folder that comes or goes. */
static bool changes_nothing(const struct proposal *proposal)
{
    const struct buf *before = proposal->before, *after = proposal->after;

    if ((!proposal->mode || S_ISDIR(proposal->mode)) &&
        (!proposal->old_mode || S_ISDIR(proposal->old_mode)))
        return proposal->mode || proposal->old_mode;
    return proposal->mode == proposal->old_mode && before && after &&
           before->length == after->length &&
           memcmp(buf_text(before), buf_text(after), after->length) == 0;
}

enum hold policy_check(struct policy *policy, const struct proposal *proposal)
{
    const char *path = proposal->path;
    const mode_t mode = proposal->mode;

    if (mode && !S_ISREG(mode) && !S_ISLNK(mode) && !S_ISDIR(mode))
        return HOLD_SPECIAL;
    const enum hold hold = check_place(policy, path, S_ISDIR(mode ? mode : proposal->old_mode));
    if (hold != HOLD_NONE)
        return hold;
    if (mode && !S_ISDIR(mode) && is_head(path) &&
        (S_ISLNK(mode) || !proposal->after || policy_is_git_head(proposal->after)))
        return HOLD_REPOSITORY;
    if (writes_secret(policy, proposal))
        return HOLD_SECRET;
    if (S_ISLNK(mode) && leads_out(path, proposal->after))
        return HOLD_LINK;
    return !changes_nothing(proposal) && runs(policy, path, proposal) ? HOLD_RUNS : HOLD_NONE;
}
