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
/* Without its user and password, as either may be a token. SSH's user stays if it is alone. */
char *git_url_without_secret(const char *url);

#endif
