/* What the files of the network part share. */
#ifndef GATEWAY_STATE_H
#define GATEWAY_STATE_H

#include <sys/queue.h>

#include "gateway/credentials/secret.h"
#include "gateway/policy/load.h"
#include "gateway/protocol.h"
#include "protocol/async_channel.h"

struct git_secret {
    struct secret *secret;
    bool github_only; /* it came from one of GitHub's own variables */
};

struct network {
    struct session *session;
    struct policy policy;
    struct broker broker;
    char *base_url; /* ANTHROPIC_BASE_URL as the sandbox gets it, or NULL */

    struct secret **secrets; /* one for each of the broker's bindings */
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
    LIST_HEAD(, referral) referrals;
    size_t referral_count;
};

/* credentials.c: chooses the session's secrets, and puts placeholders in the spec. */
int network_credentials_open(struct network *network, struct error *error);
/* The secret that a host may be sent, or NULL. `token` matters for git hosts only. */
struct secret *network_credentials_find(const struct network *network, const char *host,
                                        uint16_t port, enum git_token token);
void network_credentials_close(struct network *network);

/* trust.c: reads the host's roots and prepares the spec; later, writes the files. */
int network_trust_open(struct network *network, struct error *error);
int network_trust_share(struct network *network, struct error *error);

/* requests.c: the gateway's questions about requests. False for a malformed one. */
bool network_requests_take(struct network *network, struct channel_message *message);
void network_requests_close(struct network *network);

#endif
