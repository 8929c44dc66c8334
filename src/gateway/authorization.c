/* The supervisor's side of a request: the secret that it needs, or its referral to the push gate.
 */
#include "session/authorization.h"
#include "gateway/state.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct referral {
    struct authorization public; /* first, so that the one converts to the other */
    LIST_ENTRY(referral) siblings;
    struct network *network;
    uint32_t id;
    struct strv texts; /* what its request points to */
    bool consulted;    /* and the reply is still to come */
};

static void send_decision(const struct network *network, enum gateway_message type, uint32_t id,
                          int number, const char *text, const struct reader *bytes)
{
    AUTO_BUF struct buf message = {0};

    /* Room for all of it at once, so that growing leaves no copy of a secret behind. */
    buf_reserve(&message, strlen(text) + 8);
    buf_add_u32(&message, id);
    buf_add_u16(&message, (uint16_t)number);
    buf_add_string(&message, text);
    if (bytes)
        buf_add(&message, bytes->next, bytes->left);
    async_channel_send(network->link, (uint16_t)type, message.data, message.length, -1);
    explicit_bzero(message.data, message.length);
}

static void on_secret(void *network, uint32_t id, bool consult, const char *value,
                      const char *problem)
{
    AUTO_FREE char *reason = value ? NULL : xasprintf("cannot get this host's secret: %s", problem);

    if (value)
        send_decision(network, GATEWAY_GRANT, id, consult, value, NULL);
    else
        send_decision(network, GATEWAY_FAIL, id, 502, reason, NULL);
}

static void grant(struct network *network, uint32_t id, bool consult, struct secret *secret)
{
    if (secret)
        secret_get(secret, on_secret, network, id, consult);
    else
        on_secret(network, id, consult, "", NULL);
}

static struct secret *token_for(const struct referral *referral, enum git_token token)
{
    return network_credentials_find(referral->network, referral->public.request.host,
                                    referral->public.request.port, token);
}

static bool on_has_token(const struct authorization *authorization, enum git_token token)
{
    const struct referral *referral = (const struct referral *)authorization;

    return token_for(referral, token) != NULL;
}

static void on_forward(struct authorization *authorization, enum git_token token)
{
    const struct referral *referral = (const struct referral *)authorization;

    grant(referral->network, referral->id, false, token_for(referral, token));
}

static void on_consult(struct authorization *authorization, enum git_token token)
{
    struct referral *referral = (struct referral *)authorization;

    referral->consulted = true;
    grant(referral->network, referral->id, true, token_for(referral, token));
}

static void on_fail(struct authorization *authorization, int status, const char *reason)
{
    const struct referral *referral = (const struct referral *)authorization;

    send_decision(referral->network, GATEWAY_FAIL, referral->id, status, reason, NULL);
}

static void on_answer(struct authorization *authorization, int status, const char *content_type,
                      const void *body, size_t length)
{
    const struct referral *referral = (const struct referral *)authorization;
    const struct reader bytes = reader_over(body, length);

    send_decision(referral->network, GATEWAY_ANSWER, referral->id, status, content_type, &bytes);
}

static const struct authorization_operations operations = {
    .has_token = on_has_token,
    .consult = on_consult,
    .forward = on_forward,
    .fail = on_fail,
    .answer = on_answer,
};

static bool open_referral(struct network *network, uint32_t id, uint16_t port,
                          struct reader *payload, int *body)
{
    AUTO_STRV struct strv texts = {0};
    struct stat status;

    for (int i = 0; i < 4; i++)
        strv_add(&texts, reader_string(payload));
    if (payload->failed || fstat(*body, &status) < 0 || !S_ISREG(status.st_mode) ||
        network->referral_count > GATEWAY_CLIENTS_MAX ||
        policy_decide(&network->policy, texts.items[0], port).access != ACCESS_GIT)
        return false;

    struct referral *referral = xcalloc(1, sizeof *referral);
    *referral = (struct referral){
        .network = network,
        .id = id,
        .texts = texts,
        .public.gateway = &operations,
        .public.request = {.host = texts.items[0],
                           .method = texts.items[1],
                           .target = texts.items[2],
                           .content_type = texts.items[3],
                           .port = port,
                           .body = fd_take(body),
                           .length = status.st_size},
    };
    texts = (struct strv){0};
    LIST_INSERT_HEAD(&network->referrals, referral, siblings);
    network->referral_count++;
    session_authorize(network->session, &referral->public);
    return true;
}

static void end_referral(struct referral *referral, int status, const char *reply, size_t length)
{
    LIST_REMOVE(referral, siblings);
    referral->network->referral_count--;
    if (referral->public.on_end)
        referral->public.on_end(referral->public.context, status, reply, length);
    fd_close(&referral->public.request.body);
    strv_free(&referral->texts);
    free(referral);
}

static bool take_reply(const struct network *network, bool last, uint32_t id, int status,
                       const struct reader *payload)
{
    struct referral *referral = LIST_FIRST(&network->referrals);
    AUTO_BUF struct buf reply = {0};

    while (referral && referral->id != id)
        referral = LIST_NEXT(referral, siblings);
    if (!referral || (!last && !referral->consulted))
        return false;
    buf_add(&reply, payload->next, payload->left);
    referral->consulted = false;
    if (last)
        end_referral(referral, status, buf_text(&reply), reply.length);
    else
        referral->public.on_reply(referral->public.context, status, buf_text(&reply), reply.length);
    return true;
}

bool network_requests_take(struct network *network, struct channel_message *message)
{
    struct reader payload = reader_over(message->payload, message->length);
    const uint32_t id = reader_u32(&payload);
    const uint16_t number = reader_u16(&payload);

    if (payload.failed)
        return false;
    switch (message->type) {
    case GATEWAY_ASK:
        /* The gateway's word gets it no write token: that goes only with a referral. */
        grant(network, id, false,
              network_credentials_find(network, reader_string(&payload), number, GIT_TOKEN_READ));
        return true;
    case GATEWAY_REFER:
        return open_referral(network, id, number, &payload, &message->fd);
    case GATEWAY_REPLY:
    case GATEWAY_END:
        return take_reply(network, message->type == GATEWAY_END, id, number, &payload);
    default:
        return false;
    }
}

void network_requests_close(struct network *network)
{
    while (!LIST_EMPTY(&network->referrals))
        end_referral(LIST_FIRST(&network->referrals), 0, "", 0);
}
