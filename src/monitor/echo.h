/*
 * One command is seen several times: in a shell's text, behind each wrapper, and when it is
 * executed. This tells the first sighting from its echoes. In doubt, a sighting is new.
 */
#ifndef MONITOR_ECHO_H
#define MONITOR_ECHO_H

#include "monitor/sighting.h"

#define ECHOES_MAX 256

/* Start from {0}. */
struct echoes {
    struct echo {
        const struct rule *rule;
        uint64_t subject;
        uint64_t program;
        int64_t pid;    /* of the process that it was last seen in */
        uint64_t event; /* and which event that was */
        bool executed;
    } items[ECHOES_MAX];
    size_t next;
};

/* Where a sighting was made. `event` differs for each event. */
struct echo_place {
    uint64_t event;
    int64_t pid;
    int64_t parent;
};

bool echo_is_new(struct echoes *echoes, const struct sighting *sighting,
                 const struct echo_place *place);

#endif
