/* What an event's fields amount to, for all that count, fold or show it. Pure. */
#ifndef AUDIT_CLASSIFY_H
#define AUDIT_CLASSIFY_H

#include "agent/housekeeping.h"
#include "base/json.h"

/* What readers of an `exec` event ask again and again, looked up once. It points into the event. */
struct exec_view {
    const cJSON *event;
    const cJSON *argv;
    const char *path;    /* or NULL */
    const char *program; /* its name; its whole path if it could have been written inside */
    bool is_system;      /* it could not */
    bool refused;
    bool unreadable;
    bool recovered;
};

struct exec_view exec_view_of(const cJSON *event);
/* Whether its first word leads a reader to the program that ran. */
bool exec_view_is_argv0_accurate(const struct exec_view *exec);
/* Whether it was allowed, recorded whole, and broke no rule. Only such a one may be folded. */
bool exec_view_is_ordinary(const struct exec_view *exec);

/* Whether an exec has one of the built-in forms of this role. */
bool event_is_housekeeping(const cJSON *exec, enum housekeeping_role role);
/* Whether an `exit` event's command ended otherwise than with status 0, as far as it says. */
bool event_is_failure(const cJSON *event);

enum contact {
    CONTACT_NONE, /* no host was called: a lookup, or a caller of a published port */
    CONTACT_BLOCKED,
    CONTACT_UNANSWERED, /* what was sent may still have arrived */
    CONTACT_REACHED,
};

/* How far a `dns` or `net` event got. */
enum contact classify_contact(const cJSON *event);

#endif
