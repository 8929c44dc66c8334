/* The docker CLI's flag syntax, and the tables of what each flag means here. Pure. */
#ifndef ALIAS_FLAGS_H
#define ALIAS_FLAGS_H

#include "alias/request.h"

struct flag;

/* A switch's value is "true" or "false". The caller puts the flag's name before an error. */
typedef int flag_handler(struct request *request, const struct flag *flag, const char *value,
                         struct error *error);

struct flag {
    const char *name;
    char letter;        /* or 0 */
    bool is_switch;     /* takes a value only after "=" */
    flag_handler *take; /* NULL: the flag is refused, and `detail` says what to do */
    const char *detail; /* else for the handler */
    size_t offset;      /* in struct request, for the handler */
    const char *usual;  /* for a flag that may have only this value */
};

/* An entry without a name ends each. */
extern const struct flag flags_of_docker[], flags_of_run[];

/* Takes flags up to the first other word, and leaves *words there. */
int flags_parse(const struct flag *table, const char *const **words, struct request *request,
                struct error *error);

/* mounts.c */
flag_handler flag_volume, flag_mount, flag_tmpfs;

#endif
