/* One service's container, from its creation to its removal. */
#ifndef SERVICES_INSTANCE_H
#define SERVICES_INSTANCE_H

#include "services/keeper_link.h"
#include "services/output.h"
#include "services/plan.h"

/* It only moves down this list. */
enum instance_state {
    INSTANCE_ABSENT,
    INSTANCE_CREATED,
    INSTANCE_WAITING, /* its keeper runs, and waits for the services that it depends on */
    INSTANCE_STARTING,
    INSTANCE_READY,
    INSTANCE_ENDED,
};

/* Start from the first four fields. It must outlast the engine's calls, which it is the context of.
 */
struct service_instance {
    struct session *session;
    struct service_plan *plan;
    /* From the loop, when it has become WAITING, READY or ENDED, and not once it is being removed.
     */
    void (*on_change)(void *context, struct service_instance *instance);
    void *context;

    enum instance_state state;
    int status;    /* once it has ended; -1 if it has none */
    char *failure; /* then, in words that follow its name */
    struct service_output output;

    char *id;
    struct attachment *attachment; /* while the next two are being opened */
    int stream;                    /* its output, and its keeper's stdin */
    int watch;
    struct buf watched;
    struct keeper_link *link; /* on a remote engine, in place of those three; else NULL */
    struct event *attached;
    struct event *output_ready;
    struct event *keeper_output_ready; /* with a link, where that is a stream of its own */
    struct event *watch_ready;
    int64_t busy_us;       /* spent on its output since the last rest */
    struct event *resting; /* ends a rest from `output_ready` */
    struct event *overdue;
    struct event *lingering; /* its output has ended, and the container has not */
    bool gone;               /* the engine has said that it ended */
    bool frozen;
    bool freeze_wanted;
    bool asking; /* the engine, to pause or unpause it */
};

/* These two wait for the engine. Call instance_remove() whatever the result. */
int instance_create(struct service_instance *instance, const struct strv *secrets,
                    struct error *error);
/* Waits for a service that was dismissed to end by itself, until that time on clock_ms(). */
void instance_remove(struct service_instance *instance, int64_t deadline);

/* Once the sandbox's container runs. */
void instance_start(struct service_instance *instance);
/* From WAITING: lets the keeper run the service. */
void instance_release(struct service_instance *instance);
void instance_freeze(struct service_instance *instance, bool frozen);
/* Has the keeper renew `output.disk`, and tells the session's disk meter when it has. */
void instance_measure(struct service_instance *instance);
/* Whether that answer is still to be waited for. None comes from a frozen or an ended one. */
bool instance_is_measuring(const struct service_instance *instance);
/* Has the keeper stop the service in good order. Its end is then no news. */
void instance_dismiss(struct service_instance *instance);

#endif
