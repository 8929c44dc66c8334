/* A secret on the host, fetched from its source whenever a request needs it. */
#ifndef GATEWAY_SUPERVISOR_SECRET_H
#define GATEWAY_SUPERVISOR_SECRET_H

#include "session/session.h"

struct secret;

/* One of `value` and `problem` is NULL. */
typedef void secret_handler(void *context, uint32_t ticket, bool flag, const char *value,
                            const char *problem);

/* A variable or a file is read at once, so that a missing one stops the launch. Keeps `source`. */
struct secret *secret_new(struct session *session, const struct secret_source *source,
                          struct error *error);
struct secret *secret_of_variable(struct session *session, const char *name, struct error *error);
/* `from` says where the value was found, should it be refused. */
struct secret *secret_of_value(struct session *session, const char *value, const char *from,
                               struct error *error);
/* Calls back at once, or from the loop when a command must run first. */
void secret_get(struct secret *secret, secret_handler *handler, void *context, uint32_t ticket,
                bool flag);
void secret_free(struct secret *secret);

#endif
