/*
 * What every part needs in order to describe an event. An event is a JSON object with `type`,
 * `action` and `level`; the journal adds `seq`, `time` and `hash`. See docs/log-format.md.
 */
#ifndef BASE_RECORD_H
#define BASE_RECORD_H

#include "base/json.h"

enum level {
    LEVEL_INFO,     /* normal */
    LEVEL_WARN,     /* odd, but plausible */
    LEVEL_ALERT,    /* probably hostile */
    LEVEL_CRITICAL, /* certainly hostile */
    LEVEL_COUNT,
};

const char *level_name(enum level level);
/* In any case. Accepts NULL, and leaves `out` alone on failure. */
bool level_parse(const char *name, enum level *out);

/* A new event at INFO, owned by the caller. */
cJSON *record_new(const char *type, const char *action);
enum level record_level(const cJSON *event);
/* Raises the event's level to at least this. */
void record_raise(cJSON *event, enum level level);
/* A NULL action stands for any. */
bool record_is(const cJSON *event, const char *type, const char *action);

/* Where a part sends its events. `emit` takes the event. */
struct record_sink {
    void (*emit)(void *context, cJSON *event);
    void *context;
};

#endif
