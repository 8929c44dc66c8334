/* Path names as text, and the folders where claude-sandbox keeps things. Callers free results. */
#ifndef BASE_PATH_H
#define BASE_PATH_H

#include <stdbool.h>

char *path_join(const char *folder, const char *name);
char *path_parent(const char *path);
/* The last component, as a pointer into `path`. */
const char *path_name(const char *path);
/* The rest of `path` if it is `folder` ("") or lies below it, else NULL. Points into `path`. */
const char *path_below(const char *path, const char *folder);
/* `path`, taken from `base` if relative, without "." and "..". Follows no links. */
char *path_normalize(const char *base, const char *path);
/* As path_normalize, with "~" for the user's home. A NULL base is the working folder. */
char *path_expand(const char *base, const char *path);

/* The user's home; not to be freed. */
const char *path_home(void);
/* `name` (or NULL) in $XDG_CONFIG_HOME/claude-sandbox and $XDG_STATE_HOME/claude-sandbox. */
char *path_config(const char *name);
char *path_state(const char *name);

#endif
