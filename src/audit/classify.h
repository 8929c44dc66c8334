/* What an event's fields amount to, for all that count, fold or show it. Pure. */
#ifndef AUDIT_CLASSIFY_H
#define AUDIT_CLASSIFY_H

#include "base/json.h"

/* The entrypoint puts this script before git on PATH, to report how git's commands end. */
#define GIT_HOOK_PATH "/etc/claude-code/git"

/* Whether a path is our hook, or among the image's programs, which the sandbox can't change. */
bool trait_is_system_path(const char *path);
/* An exec's program by name; by its whole path if it could have been written inside. */
const char *classify_program(const cJSON *exec);
/* Whether an exec's first word leads a reader to the program that ran. */
bool event_is_argv0_accurate(const cJSON *exec);

enum contact {
    CONTACT_NONE, /* no host was called: a lookup, or a caller of a published port */
    CONTACT_BLOCKED,
    CONTACT_UNANSWERED, /* what was sent may still have arrived */
    CONTACT_REACHED,
};

/* How far a `dns` or `net` event got. */
enum contact classify_contact(const cJSON *event);

#endif
