/* Clears away the drafts that a kill has left in a folder; see mirror/draft.h. */
#ifndef WORKSPACE_LITTER_H
#define WORKSPACE_LITTER_H

#include "mirror/replica.h"

/* Removes an entry of the folder if it is such a draft. If that fails, a later call tries again. */
void litter_remove(const struct replica *replica, const char *folder, const char *name,
                   const struct stamp *stamp);
/* The same for each entry. */
void litter_sweep(const struct replica *replica, const char *folder);

#endif
