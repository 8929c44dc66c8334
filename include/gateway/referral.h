/*
 * A request to a git host that the gateway may not decide alone. The gateway has read it whole;
 * the supervisor answers it, or has it sent on with a token. All of it came from the sandbox.
 */
#ifndef GATEWAY_REFERRAL_H
#define GATEWAY_REFERRAL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum git_token {
    GIT_TOKEN_NONE,
    GIT_TOKEN_READ,
    GIT_TOKEN_WRITE,
};

struct referral;

struct referred_request {
    const char *method;
    const char *host;
    uint16_t port;
    const char *target;       /* path and query, as sent */
    const char *content_type; /* "" if none */
    int body;                 /* a file that no longer changes, without transfer coding */
    int64_t length;
};

struct referral_handlers {
    /* The referral and its request live until on_end. */
    void (*on_referral)(void *context, struct referral *referral);
    /*
     * Called once for each, from the loop. `status` and `reply` (its first 64 KB) are the
     * host's; status is 0 if it was not asked or did not answer, as when the client left first.
     */
    void (*on_end)(void *context, struct referral *referral, int status, const char *reply,
                   size_t length);
    /* The host's reply to referral_consult(); status is 0 if none came, or one over 2 MB. */
    void (*on_reply)(void *context, struct referral *referral, int status, const char *body,
                     size_t length);
    void *context;
};

const struct referred_request *referral_request(const struct referral *referral);
/* Whether the user has given a token of this kind for the request's host. */
bool referral_has_token(const struct referral *referral, enum git_token token);

/* Forwards the request, but the reply goes to on_reply. Follow that with referral_answer(). */
void referral_consult(struct referral *referral, enum git_token token);
/* Call one of these, once. Forwarding sends exactly the request's bytes, and never retries. */
void referral_forward(struct referral *referral, enum git_token token);
void referral_answer(struct referral *referral, int status, const char *content_type,
                     const void *body, size_t length);

#endif
