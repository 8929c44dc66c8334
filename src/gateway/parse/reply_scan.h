/*
 * Finds what a host's reply hands out for later requests: URLs, tokens and hashes, in its head and
 * in a body of text. It knows no format, only that all of them put such a thing between quotes or
 * blanks. What it misses merely counts as the sandbox's own. Pure.
 */
#ifndef GATEWAY_PARSE_REPLY_SCAN_H
#define GATEWAY_PARSE_REPLY_SCAN_H

#include <stddef.h>

#define REPLY_SCAN_TOKEN_MIN 16
#define REPLY_SCAN_TOKEN_MAX ((size_t)16 << 10)
#define REPLY_SCAN_BODY_MAX ((size_t)16 << 20) /* once inflated; the rest is passed over */

struct reply_scan;

/* Gets a run of printable ASCII, with the escapes that JSON and HTML put into a URL undone. */
typedef void reply_scan_visit(void *context, const char *token);

/* The caller frees the result. The others do nothing with NULL. */
struct reply_scan *reply_scan_new(reply_scan_visit *visit, void *context);
/* The whole head, which also says whether the body is text, and whether it is compressed. */
void reply_scan_head(struct reply_scan *scan, const char *head);
void reply_scan_feed(struct reply_scan *scan, const void *bytes, size_t count);
void reply_scan_end(struct reply_scan *scan);
void reply_scan_free(struct reply_scan *scan);

#endif
