/* The forms as housekeeping_parse.c leaves them for housekeeping.c. */
#ifndef AGENT_HOUSEKEEPING_FORMS_H
#define AGENT_HOUSEKEEPING_FORMS_H

#include "agent/argv_pattern.h"
#include "agent/housekeeping.h"

/* The fields are those of the data, and point into it. Any but `arguments` may be NULL. */
struct housekeeping_form {
    const char *program;
    struct pattern *path;
    struct pattern *argv0;
    const struct argv_pattern *arguments;
    const cJSON *fingerprints;
    const cJSON *random_names;
    const char *opening;
    struct pattern *closing;
    const char *label;
    struct housekeeping_form *next;
};

struct housekeeping {
    cJSON *data;
    struct argv_compiler compiler;
    struct housekeeping_form *by_role[HOUSEKEEPING_ROLE_COUNT]; /* the latest first */
};

#endif
