/* What a name says about a file. All of it holds in any case, as some filesystems ignore that. */
#ifndef WORKSPACE_RULES_NAMES_H
#define WORKSPACE_RULES_NAMES_H

#include "base/buf.h"

enum secrecy {
    SECRECY_NONE,
    SECRECY_ALWAYS,
    SECRECY_IF_KEY, /* these two depend on what is in the file */
    SECRECY_IF_TOKEN,
};

/* Whether the text fits one of fnmatch()'s patterns; their list ends with NULL. */
bool names_fit(const char *text, const char *const *patterns);
/* The path as the laxest filesystem compares it, for the caller to free. */
char *names_fold(const char *path);

/* Whether a package manager or a tool fills this folder, and can fill it again. */
bool names_is_cache(const char *name);
/* An editor's backup or swap file is as secret as its original. */
enum secrecy names_secrecy(const char *name);
bool names_holds_secret(enum secrecy secrecy, const struct buf *bytes);

#endif
