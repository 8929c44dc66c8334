/*
 * The two sides of a push over HTTP: git's request, and the server's report. Pure. The parser
 * takes only what git itself sends, so that it and a server cannot read one request in two ways.
 */
#ifndef PUSH_RECEIVE_PACK_H
#define PUSH_RECEIVE_PACK_H

#include "base/buf.h"
#include "base/digest.h"
#include "base/error.h"
#include "base/strv.h"
#include "protocol/pkt_line.h"

#define RECEIVE_PACK_ADVERTISEMENT_TYPE "application/x-git-receive-pack-advertisement"
#define AUTO_PUSH_REQUEST __attribute__((cleanup(push_request_free)))

/* A push past any of these is refused. */
enum {
    PUSH_REFS_MAX = 4096,
    PUSH_REF_LENGTH_MAX = 512,
    PUSH_SHALLOW_MAX = 65536,
    PUSH_OPTIONS_MAX = 32,
    PUSH_OPTION_LENGTH_MAX = 4096,
};

struct push_command {
    struct digest old_id; /* all zeros creates the ref */
    struct digest new_id; /* all zeros deletes it */
    char *ref;
};

struct push_request {
    struct push_command *commands;
    size_t count;
    struct strv shallow; /* sorted: commits whose parents the sender disowns */
    struct strv capabilities;
    struct strv options;
    size_t id_size;      /* in bytes: 20, or 32 for SHA-256 */
    const uint8_t *pack; /* points into the body */
    size_t pack_size;
};

/* Free the request even after a failure. */
int push_request_parse(struct push_request *request, const void *body, size_t length,
                       struct error *error);
void push_request_free(struct push_request *request);

/* A full name under refs/ that git's check-ref-format would accept. */
bool receive_pack_is_ref(const char *name);

/* Lists no refs. `have` is NULL, or a commit whose history git need not send. */
void receive_pack_advertise(struct buf *out, const char *have);
/* A report that rejects each ref. */
void receive_pack_reject(struct buf *out, const struct strv *refs, const char *reason,
                         bool side_band);
/* Why a server's report (or its start) rejects something, for the caller to free; or NULL. */
char *receive_pack_rejection(const char *reply, size_t length, bool side_band);

#endif
