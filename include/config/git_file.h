/* Writes settings in the format of git's config files. Reading them is left to git itself. */
#ifndef CONFIG_GIT_FILE_H
#define CONFIG_GIT_FILE_H

#include "base/buf.h"

/* Appends a setting such as ("remote.origin.url", URL), quoted so that any value stays a value. */
void git_file_add_setting(struct buf *out, const char *key, const char *value);

#endif
