/*
 * A request to a git host that the gateway may not decide alone. The gateway has read it whole;
 * the network part keeps it, and the push gate answers it or has it sent on with a token. All of
 * it came from the sandbox.
 */
#ifndef SESSION_AUTHORIZATION_H
#define SESSION_AUTHORIZATION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "protocol/git_route.h"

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

const struct referred_request *referral_request(const struct referral *referral);
/* Whether the user has given a token of this kind for the request's host. */
bool referral_has_token(const struct referral *referral, enum git_token token);

/* Forwards the request, but the reply goes to push_gate_take_reply(), which must answer. */
void referral_consult(struct referral *referral, enum git_token token);

/* Call one of these three, once. */

/* Sends exactly the request's bytes, and never retries. */
void referral_forward(struct referral *referral, enum git_token token);
/* The reason reaches the client as text, and is in the gateway's event. */
void referral_fail(struct referral *referral, int status, const char *reason);
void referral_answer(struct referral *referral, int status, const char *content_type,
                     const void *body, size_t length);

#endif
