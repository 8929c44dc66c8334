#include "workspace/sync/reconcile.h"

enum sync_action reconcile(const struct stamp base[SIDE_COUNT], const struct stamp now[SIDE_COUNT])
{
    const bool user_changed = !stamp_equal(&base[SIDE_USER], &now[SIDE_USER]);
    const bool sandbox_changed = !stamp_equal(&base[SIDE_SANDBOX], &now[SIDE_SANDBOX]);
    const mode_t user = now[SIDE_USER].mode, sandbox = now[SIDE_SANDBOX].mode;

    if (!user_changed && !sandbox_changed)
        return SYNC_NOTHING;
    if ((!user && !sandbox) || (S_ISDIR(user) && user == sandbox))
        return SYNC_AGREE;
    /* Two folders differ only in their modes, and there the user's wins. */
    if (!sandbox_changed || (user_changed && S_ISDIR(user) && S_ISDIR(sandbox)))
        return SYNC_INWARD;
    return user_changed ? SYNC_CONFLICT : SYNC_OUTWARD;
}
