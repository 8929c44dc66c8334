/* Where a remote sandbox runs: one table of operations for Docker's API, and one for Kubernetes. */
#ifndef REMOTE_DRIVER_H
#define REMOTE_DRIVER_H

#include "engine/async.h"
#include "engine/spec.h"

/* A connection to the sidecar's stdin and stdout. */
struct remote_transport {
    int socket;
    bool framed; /* what comes from it is in the engine's frames; see protocol/frames.h */
};

struct sidecar_plan {
    const struct spec *sandbox; /* with MOUNT_SHARE in place of each mount of our files */
    const char *kept_volume;    /* or NULL */
    const char *user;           /* UID:GID */
    int64_t link_timeout_s;
    const char *session_volume; /* its name, if it is to outlast the sidecar; else NULL */
};

enum remote_action {
    REMOTE_PAUSE,
    REMOTE_UNPAUSE,
    REMOTE_KILL,
};

/* What a place leaves to init and the supervisor, where Docker would see to it. Start from {0}. */
struct remote_terms {
    struct buf syscall_list; /* for SETUP_SYSCALL_LIST, unless it is empty */
    struct strv witnesses;   /* for SETUP_BEHIND_POLICY, likewise */
    struct strv command;     /* for SETUP_COMMAND, likewise */
    uint32_t processes;      /* for SETUP_PROCESS_LIMIT, unless it is 0 */
    bool sets_variables;     /* init is to set the spec's, once it has taken these away: */
    struct strv withdrawn_variables;
    bool cannot_pause;
    char *place; /* these two are for the start-up summary */
    struct strv lacks;
};

void remote_terms_free(struct remote_terms *terms);

/* As the Engine API has it. */
const char *remote_action_name(enum remote_action action);

/* `state` is the driver's own. All but `dial` and `act` wait for the engine. */
struct remote_driver {
    /* Starts the sidecar, and connects to it. */
    int (*open)(void *state, const struct sidecar_plan *plan, struct remote_transport *transport,
                struct error *error);
    /* May be NULL. Whatever `create` needs that can be done while our files are on their way. */
    int (*prepare)(void *state, struct error *error);
    /*
     * Connects again, on a thread of its own. ENOENT says that the sidecar is gone for good, and
     * ESHUTDOWN that the way there is.
     */
    int (*dial)(const void *state, struct remote_transport *transport, struct error *error);
    /* As container_create(), once the sources of the spec's mounts are there. */
    char *(*create)(void *state, const struct spec *spec, struct strv *warnings,
                    struct error *error);
    int (*start)(void *state, const char *id, struct error *error);
    void (*act)(void *state, const char *id, enum remote_action action, engine_handler *handler,
                void *context);
    /* Removes the sidecar and, unless `id` is NULL, that container. */
    int (*remove)(void *state, const char *id, struct error *error);
    /* May be NULL. They are complete once `open` has returned. */
    const struct remote_terms *(*terms)(const void *state);
    void (*free)(void *state);
};

#endif
