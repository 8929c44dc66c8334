/*
 * Picks out of a secret file the values that are worth watching for. A match stops the session, so
 * only what looks random counts: a `.env` also names models, hosts and paths that honest requests
 * are full of. Pure.
 */
#ifndef WORKSPACE_SECRET_VALUES_H
#define WORKSPACE_SECRET_VALUES_H

#include "base/strv.h"

#define SECRET_VALUES_MAX 64

/* Appends the new ones. False if some were left out, since the list has SECRET_VALUES_MAX. */
bool secret_values_find(const char *text, struct strv *values);

#endif
