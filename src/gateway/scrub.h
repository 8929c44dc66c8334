/*
 * Keeps a host from echoing a secret into the sandbox: each copy in a reply becomes asterisks of
 * the same length. Only the end of an unfinished line is held back, so streams stay live. Pure.
 */
#ifndef GATEWAY_SCRUB_H
#define GATEWAY_SCRUB_H

#include "base/buf.h"
#include "base/strv.h"

#define SCRUB_MARK '*'

/* Start from {0}. */
struct scrub {
    struct strv secrets;
    struct buf pending;
    size_t released;
};

/* Ignores a value so short that honest content would hold it by chance. */
void scrub_add_secret(struct scrub *scrub, const char *secret);
void scrub_free(struct scrub *scrub);

/* Masks a whole text in place. */
void scrub_all(const struct scrub *scrub, char *bytes, size_t count);
/* Both return what may go on now, valid until the next call. */
struct reader scrub_feed(struct scrub *scrub, const void *bytes, size_t count);
struct reader scrub_finish(struct scrub *scrub);

#endif
