#include "base/asset.h"

#include <string.h>

/* Written by scripts/embed.sh; an entry without a name ends it. */
extern const struct asset asset_table[];

const struct asset *asset_find(const char *name)
{
    for (const struct asset *asset = asset_table; asset->name; asset++) {
        if (strcmp(asset->name, name) == 0)
            return asset;
    }
    return NULL;
}
