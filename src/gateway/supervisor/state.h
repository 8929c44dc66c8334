/*
 * What the supervisor keeps for the gateway. Everything in this folder runs in the supervisor,
 * which holds the real secrets and does not trust the gateway process. feature.c owns the state.
 */
#ifndef GATEWAY_SUPERVISOR_STATE_H
#define GATEWAY_SUPERVISOR_STATE_H

#include <sys/queue.h>

#include "agent/provider_choice.h"
#include "base/digest.h"
#include "gateway/policy/gateway_config.h"
#include "gateway/supervisor/secret.h"
#include "gateway/supervisor/usage_tally.h"
#include "protocol/async_channel.h"
#include "protocol/gateway.h"

/* See user_tokens.h. */
struct user_tokens {
    char *ledger;         /* NULL unless the session uses a sign-in, or waits for one */
    struct strv given;    /* in its place: the hashes of what came with -e */
    char *project_ledger; /* of the sign-in made in its project; NULL with no project */
    struct strv watched;
    size_t redacted_count;
    struct sign_in_guard *subscription_guard;
    struct sign_in_guard *profile_guard;
    struct token_exchange *held; /* for the user's approval, or NULL */
    bool is_first;               /* nobody had ever signed in when the session started */
    struct digest made;          /* of the access token of its own last sign-in, or zeroes */
    bool may_create_key;         /* a sign-in has been made, and that step is still to come */
};

struct gateway_state {
    struct session *session;
    struct host_policy policy;
    struct gateway_config config; /* what the gateway process is sent */
    struct provider_choice choice;
    struct provider_credential cloud_credential;
    char *custom_headers; /* the choice's, as a grant; NULL if it has none */

    struct secret **secrets; /* one for each of the config's bindings */
    size_t secret_count;
    struct secret *git_read; /* see git_tokens.h */
    struct secret *git_write;
    struct git_token_slot *git_tokens;
    struct user_tokens user;
    struct host_questions *questions; /* or NULL */
    struct usage_tally usage;

    struct buf roots;        /* the host's trusted certificates */
    size_t private_roots_at; /* from here on, those that the user added */
    struct buf certificate;

    pid_t pid;
    struct async_channel *link;
    int complaints; /* the gateway's standard error */
    bool over;      /* the link has ended */
    bool drained;
    bool closing;
    LIST_HEAD(, pending_authorization) authorizations;
    size_t authorization_count;
};

#endif
