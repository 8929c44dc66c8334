/*
 * Finding a program for the host to run. The user's PATH may lead to where a sandbox can write: an
 * active virtual environment puts REPO/.venv/bin first.
 */
#ifndef BASE_SEARCH_PATH_H
#define BASE_SEARCH_PATH_H

#include "base/strv.h"

/*
 * Whether a path is absolute, lies in no `untrusted` folder, and no link there leads to it. A
 * folder may itself be named by way of a link.
 */
bool search_path_is_trusted(const char *path, const struct strv *untrusted);
/*
 * Such a program, for the caller to free; or NULL. Every folder that search_path_trim() was given
 * counts as untrusted too, since a link in a folder that stayed on PATH may lead there.
 */
char *search_path_find(const char *name, const struct strv *untrusted);
/* The same for exec*p(), to which it leaves a path, and any name while nothing is trimmed. */
char *search_path_resolve(const char *name);
/* The one that a shell would run, wherever it leads: for a caller that checks it, or names it. */
char *search_path_find_any(const char *name);
/* Takes those folders, and relative ones, off our PATH. The caller must have one thread. */
void search_path_trim(const struct strv *untrusted);
/* Whether a path leads into one of the folders that it was given. */
bool search_path_avoids(const char *path);
/* Appends our environment, with its PATH trimmed so. */
void search_path_environment(const struct strv *untrusted, struct strv *env);

#endif
