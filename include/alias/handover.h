/* The real docker CLI: the first on PATH that is not claude-sandbox under another name. */
#ifndef ALIAS_HANDOVER_H
#define ALIAS_HANDOVER_H

#include "alias/request.h"

/* Its path, for the caller to free, or NULL. */
char *handover_find(void);
/* Becomes it, after a warning if it will start something. Returns only on failure. */
int handover_execute(const struct request *request, const struct strv *words, struct error *error);

#endif
