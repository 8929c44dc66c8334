/* What a request to a git host is, and which token it may have. Pure. */
#ifndef GATEWAY_GIT_ROUTE_H
#define GATEWAY_GIT_ROUTE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/strv.h"
#include "gateway/referral.h"

/* The gateway gets a copy of this, and brokers its hosts. */
struct git_scope {
    struct strv hosts;        /* host rules, github.com's API and archive hosts among them */
    struct strv repositories; /* this session's own, each in one spelling */
    bool graphql;
};

enum git_action {
    GIT_FORWARD, /* stream it on, with `token`, which is never the write token */
    GIT_REFER,   /* read it whole, and ask the supervisor */
    GIT_REFUSE,
};

struct git_route {
    enum git_action action;
    enum git_token token;
    bool bearer;         /* the token goes as Bearer, not as Basic's password */
    const char *reason;  /* of a refusal; static */
    const char *finding; /* for the event, or NULL; static */
};

struct git_route git_route_request(const struct git_scope *scope, const char *method,
                                   const char *host, uint16_t port, const char *target);

#endif
