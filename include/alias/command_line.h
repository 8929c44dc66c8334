/* Reads a docker command line. Pure. */
#ifndef ALIAS_COMMAND_LINE_H
#define ALIAS_COMMAND_LINE_H

#include "alias/request.h"

/* `words` follow "docker", and end with NULL. Free the request whatever the result. */
int command_line_parse(struct docker_request *request, const char *const *words,
                       struct error *error);

#endif
