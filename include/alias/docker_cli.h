/* The real docker CLI: the first on PATH that is not claude-sandbox under another name. */
#ifndef ALIAS_DOCKER_CLI_H
#define ALIAS_DOCKER_CLI_H

#include "alias/request.h"

/* Its path, for the caller to free, or NULL. */
char *docker_cli_find(void);
/* Becomes it, after a warning if it will start something. Returns only on failure. */
int docker_cli_execute(const struct docker_request *request, const struct strv *words,
                       struct error *error);

#endif
