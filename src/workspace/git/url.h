/* The addresses of git remotes, as text. Callers free results. */
#ifndef WORKSPACE_GIT_URL_H
#define WORKSPACE_GIT_URL_H

#include <stdbool.h>

/* HTTP, SSH or git's own protocol: no local path, and no helper program. */
bool git_url_is_network(const char *url);
/* The same, or file://. */
bool git_url_is_url(const char *url);
/* The folder name that a clone would get. */
char *git_url_name(const char *url);
/* Without the user and password that an HTTP URL may hold. */
char *git_url_without_secret(const char *url);

#endif
