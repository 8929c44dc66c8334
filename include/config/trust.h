/*
 * The user's word that a repository's config may loosen the sandbox. It is given to the file's
 * exact contents, and to those of the files in the repository that it names: any edit revokes it.
 */
#ifndef CONFIG_TRUST_H
#define CONFIG_TRUST_H

#include "config/document.h"

bool trust_holds(const struct config_document *document);
int trust_grant(const struct config_document *document, struct error *error);
int trust_revoke(const char *root, struct error *error);

#endif
