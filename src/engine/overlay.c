#include "engine/overlay.h"

#include <linux/magic.h>
#include <sys/vfs.h>

/*
 * A rootless engine may not set the attributes that mark a replaced folder. In a virtual machine
 * our folders arrive over a network filesystem, whatever they are here.
 */
bool engine_can_overlay(const struct engine_facts *facts, const struct engine_driver *driver)
{
    return driver->takes_volume_options && !facts->rootless && !facts->elsewhere;
}

/*
 * An upper layer needs whiteouts, extended attributes and names that no server changes. The kernel
 * does not say which filesystems have all that, so any but the usual local ones is taken not to.
 */
bool engine_overlay_fits(const char *upper)
{
    struct statfs status;

    if (statfs(upper, &status) < 0)
        return false;
    const uint32_t type = (uint32_t)status.f_type;
    return type == EXT4_SUPER_MAGIC || type == XFS_SUPER_MAGIC || type == BTRFS_SUPER_MAGIC ||
           type == F2FS_SUPER_MAGIC || type == TMPFS_MAGIC;
}
