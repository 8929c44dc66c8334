#include "workspace/sync/nested.h"

#include <limits.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"

bool nested_is_telling(const char *name)
{
    return text_in(name, WORDS(".git", "HEAD"));
}

/* Its mode on one side. Most folders have no such node, and cost no call. */
static mode_t mode_of(struct sync *sync, struct node *folder, const char *path, const char *name,
                      enum side side)
{
    struct stamp stamp;

    if (!archive_child(&sync->archive, folder, name, false))
        return 0;
    AUTO_FREE char *entry = *path ? path_join(path, name) : xstrdup(name);
    return replica_stat(&sync->sides[side], entry, &stamp) == 0 ? stamp.mode : 0;
}

static bool is_bare(struct sync *sync, struct node *folder, const char *path)
{
    AUTO_BUF struct buf text = {.max = PATH_MAX};

    if (!*path || !mode_of(sync, folder, path, "HEAD", SIDE_SANDBOX) ||
        mode_of(sync, folder, path, "HEAD", SIDE_USER) ||
        (!mode_of(sync, folder, path, "objects", SIDE_SANDBOX) &&
         !mode_of(sync, folder, path, "commondir", SIDE_SANDBOX)))
        return false;
    AUTO_FREE char *head = path_join(path, "HEAD");
    return replica_read(&sync->sides[SIDE_SANDBOX], head, &text, NULL) == 0 &&
           policy_is_git_head(&text);
}

static void count_entry(void *context, const char *name, const struct stamp *stamp)
{
    (void)name, (void)stamp;
    ++*(size_t *)context;
}

/*
 * Without its git folder, the files of a new worktree would be litter on the host, and those of a
 * submodule would be in the way of the user's own `git submodule update`.
 */
static bool is_checkout(struct sync *sync, struct node *folder, const char *path)
{
    size_t users = 0;

    if (!*path || !S_ISREG(mode_of(sync, folder, path, ".git", SIDE_SANDBOX)))
        return false;
    replica_list(&sync->sides[SIDE_USER], path, count_entry, &users);
    return users == 0;
}

bool nested_is_foreign(struct sync *sync, struct node *folder, const char *path)
{
    const enum repository_kind kind = mode_of(sync, folder, path, ".git", SIDE_USER)
                                          ? repositories_add(sync->repositories, path)
                                          : REPOSITORY_NONE;

    if (kind != REPOSITORY_PAIRED && (folder->flags & NODE_REPOSITORY))
        repositories_remove(sync->repositories, path);
    folder->flags &= (uint16_t) ~(NODE_REPOSITORY | NODE_CHECKOUT | NODE_BARE);
    if (kind == REPOSITORY_PAIRED)
        folder->flags |= NODE_REPOSITORY;
    else if (is_checkout(sync, folder, path))
        folder->flags |= NODE_CHECKOUT;
    else if (is_bare(sync, folder, path))
        folder->flags |= NODE_BARE;
    return kind == REPOSITORY_WORKTREE;
}

bool nested_is_twin(const struct node *dot_git)
{
    return (dot_git->parent->flags & NODE_REPOSITORY) && text_equal(dot_git->name, ".git");
}

enum hold nested_hold(const struct sync *sync, const char *path)
{
    AUTO_BUF struct buf pointer = {.max = PATH_MAX};

    replica_read(&sync->sides[SIDE_SANDBOX], path, &pointer, NULL);
    return strstr(buf_text(&pointer), "/worktrees/") ? HOLD_WORKTREE : HOLD_REPOSITORY;
}
