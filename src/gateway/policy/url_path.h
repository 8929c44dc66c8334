/* A URL's path, and what the servers behind a name could make of it. Pure. */
#ifndef GATEWAY_POLICY_URL_PATH_H
#define GATEWAY_POLICY_URL_PATH_H

#include <stdbool.h>

/*
 * Whether some server could take the path to climb out of a folder, or find one of `forbidden` in
 * it. Our rules go by the path.
 */
bool url_path_is_devious(const char *path, const char *forbidden);

/*
 * A prefix is that of a host rule: whole segments, of which `*` stands for any one. Servers differ
 * on case, escapes and empty segments, so a rule that opens asks whether every server would find
 * the path under it, and a rule that denies whether any might.
 */
bool url_path_is_surely_under(const char *path, const char *prefix);
bool url_path_may_be_under(const char *path, const char *prefix);

/* As RFC 3986 does, in place: unreserved characters are decoded, and other escapes upper-cased. */
void url_path_normalize_escapes(char *target);

#endif
