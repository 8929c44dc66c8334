#include "workspace/litter.h"

#include "base/path.h"
#include "mirror/draft.h"

struct litter_walk {
    const struct replica *replica;
    const char *folder;
};

void litter_remove(const struct replica *replica, const char *folder, const char *name,
                   const struct stamp *stamp)
{
    if (!draft_is_name(name) || !draft_is_litter(name, S_ISREG(stamp->mode), stamp_identity(stamp)))
        return;
    AUTO_FREE char *path = path_join(folder, name);
    replica_put(replica, path, &(struct content){0}, stamp, NULL);
}

static void on_entry(void *context, const char *name, const struct stamp *stamp)
{
    const struct litter_walk *walk = context;

    litter_remove(walk->replica, walk->folder, name, stamp);
}

void litter_sweep(const struct replica *replica, const char *folder)
{
    replica_list(replica, folder, on_entry, &(struct litter_walk){replica, folder});
}
