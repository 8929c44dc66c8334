/* The three flags that ask for a mount. Pure. */
#ifndef ALIAS_MOUNT_FLAGS_H
#define ALIAS_MOUNT_FLAGS_H

#include "alias/flags.h"

flag_handler flag_volume, flag_mount, flag_tmpfs;

#endif
