/*
 * What the supervisor keeps for the gateway. Everything in this folder runs in the supervisor,
 * which holds the real secrets and does not trust the gateway process. feature.c owns the state.
 */
#ifndef GATEWAY_SUPERVISOR_STATE_H
#define GATEWAY_SUPERVISOR_STATE_H

#include <sys/queue.h>

#include "gateway/policy/gateway_config.h"
#include "gateway/supervisor/secret.h"
#include "protocol/async_channel.h"
#include "protocol/gateway.h"

struct git_secret {
    struct secret *secret;
    bool github_only; /* it came from one of GitHub's own variables */
};

struct gateway_state {
    struct session *session;
    struct host_policy policy;
    struct gateway_config config; /* what the gateway process is sent */
    char *base_url;               /* the model API's base URL as the sandbox gets it, or NULL */

    struct secret **secrets; /* one for each of the config's bindings */
    size_t secret_count;
    struct git_secret git_read;
    struct git_secret git_write;

    struct buf roots;        /* the host's trusted certificates */
    size_t private_roots_at; /* from here on, those that the user added */
    struct buf certificate;

    pid_t pid;
    struct async_channel *link;
    int complaints; /* the gateway's standard error */
    bool over;      /* the link has ended */
    bool closing;
    LIST_HEAD(, pending_authorization) authorizations;
    size_t authorization_count;
};

#endif
