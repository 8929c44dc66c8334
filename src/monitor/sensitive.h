/* Which files are worth an event when they are read or changed, told by their paths alone. */
#ifndef MONITOR_SENSITIVE_H
#define MONITOR_SENSITIVE_H

#include <stdbool.h>

enum area_kind {
    AREA_DECOYS,
    AREA_HOME,
    AREA_SIGN_IN,
    AREA_WORKSPACE,
    AREA_EXPOSED, /* something that the user mounted read-only */
};

/* Paths are relative to the area. */

/* The `kind` of the file's events, or NULL if it has none. */
const char *sensitive_kind(enum area_kind area, const char *path);
/* Whether reading a file of that kind is an event too. */
bool sensitive_when_read(const char *kind);
/* Whether a folder is searched for such files. */
bool sensitive_folder(enum area_kind area, const char *path);

#endif
