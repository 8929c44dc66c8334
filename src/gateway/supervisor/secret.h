/* A secret on the host, fetched from its source whenever a request needs it. */
#ifndef GATEWAY_SUPERVISOR_SECRET_H
#define GATEWAY_SUPERVISOR_SECRET_H

#include "session/session.h"

struct secret;

/* `failure` is 0, and `text` the value; or it is an HTTP status, and `text` says why. */
typedef void secret_handler(void *context, uint32_t ticket, bool flag, int failure,
                            const char *text);

/* A cloud's tool, whose output says more than the secret. What this points to must outlive that. */
struct secret_tool {
    const struct strv *command;
    const struct strv *environment;
    const char *advice; /* the next step if it fails */
    /* Returns the value, or NULL, and for how many seconds it holds. */
    char *(*decode)(struct session *session, const void *context, const char *output,
                    int64_t *lifetime, struct error *error);
    const void *context;
};

/* A variable or a file is read at once, so that a missing one stops the launch. Keeps `source`. */
struct secret *secret_new(struct session *session, const struct secret_source *source,
                          struct error *error);
struct secret *secret_of_variable(struct session *session, const char *name, struct error *error);
/* `from` says where the value was found, should it be refused. */
struct secret *secret_of_value(struct session *session, const char *value, const char *from,
                               struct error *error);
/* It is renewed before it expires, so that no request waits or carries one that has. */
struct secret *secret_of_tool(struct session *session, const struct secret_tool *tool);
/* Starts its command, if it has one and that is due, and does not wait. */
void secret_prefetch(struct secret *secret);
/* Calls back at once, or from the loop when a command must run first. */
void secret_get(struct secret *secret, secret_handler *handler, void *context, uint32_t ticket,
                bool flag);
void secret_free(struct secret *secret);

#endif
