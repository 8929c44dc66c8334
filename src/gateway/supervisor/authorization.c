#include "gateway/supervisor/authorization.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "gateway/supervisor/git_tokens.h"
#include "gateway/supervisor/secret_selection.h"
#include "gateway/supervisor/token_exchange.h"
#include "gateway/supervisor/user_tokens.h"
#include "session/authorization.h"

struct pending_authorization {
    struct authorization public; /* first, so that the one converts to the other */
    LIST_ENTRY(pending_authorization) siblings;
    struct gateway_state *gateway;
    uint32_t id;
    struct strv texts; /* what its request points to */
    bool consulted;    /* and the reply is still to come */
};

static void send_decision(const struct gateway_state *gateway, enum gateway_message type,
                          uint32_t id, int number, const char *text, const struct reader *bytes)
{
    AUTO_BUF struct buf message = {0};

    buf_add_u32(&message, id);
    buf_add_u16(&message, (uint16_t)number);
    buf_add_string(&message, text);
    if (bytes)
        buf_add(&message, bytes->next, bytes->left);
    async_channel_send(gateway->link, (uint16_t)type, message.data, message.length, -1);
}

static void on_secret(void *gateway, uint32_t id, bool consult, int failure, const char *text)
{
    AUTO_FREE char *reason = failure ? xasprintf("cannot get this host's secret: %s", text) : NULL;

    if (failure)
        send_decision(gateway, GATEWAY_FAIL, id, failure, reason, NULL);
    else
        send_decision(gateway, GATEWAY_GRANT, id, consult, text, NULL);
}

/* The user's custom headers may name a guardrail, so they go whoever holds the credential. */
static void on_model_secret(void *context, uint32_t id, bool consult, int failure, const char *text)
{
    const struct gateway_state *gateway = context;
    const char *headers = gateway->custom_headers ? gateway->custom_headers : "";
    const struct reader bytes = reader_over(headers, strlen(headers) + 1);

    if (failure)
        on_secret(context, id, consult, failure, text);
    else
        send_decision(gateway, GATEWAY_GRANT, id, consult, text, &bytes);
}

/* Beside an LLM gateway, Anthropic's own host is a route too, and must not get the other's key. */
static bool takes_custom_headers(const struct gateway_state *gateway, const char *host)
{
    return gateway->config.provider->is_cloud ||
           text_equal(host, gateway->choice.scope.routes->host);
}

/* A host's entry under `credentials` outranks the git tokens. */
static void grant(struct gateway_state *gateway, uint32_t id, bool consult, const char *host,
                  uint16_t port, enum git_token token)
{
    struct secret *secret = secret_selection_find(gateway, host, port, token);
    const enum host_access access = host_policy_decide(&gateway->policy, host, port).access;
    secret_handler *handler =
        access == ACCESS_MODEL && takes_custom_headers(gateway, host) ? on_model_secret : on_secret;

    if (secret)
        secret_get(secret, handler, gateway, id, consult);
    else if (access == ACCESS_GIT)
        git_tokens_get(gateway, host, port, token, handler, id, consult);
    else
        handler(gateway, id, consult, 0, "");
}

static bool on_has_token(const struct authorization *authorization, enum git_token token)
{
    const struct pending_authorization *pending =
        (const struct pending_authorization *)authorization;
    const struct authorization_request *request = &authorization->request;

    return secret_selection_find(pending->gateway, request->host, request->port, token) ||
           git_tokens_has(pending->gateway, request->host, request->port, token);
}

static void on_forward(struct authorization *authorization, enum git_token token)
{
    const struct pending_authorization *pending =
        (const struct pending_authorization *)authorization;

    grant(pending->gateway, pending->id, pending->consulted, authorization->request.host,
          authorization->request.port, token);
}

static void on_consult(struct authorization *authorization, enum git_token token)
{
    struct pending_authorization *pending = (struct pending_authorization *)authorization;

    pending->consulted = true;
    on_forward(authorization, token);
}

static void on_fail(struct authorization *authorization, int status, const char *reason)
{
    const struct pending_authorization *pending =
        (const struct pending_authorization *)authorization;

    send_decision(pending->gateway, GATEWAY_FAIL, pending->id, status, reason, NULL);
}

static void on_answer(struct authorization *authorization, int status, const char *content_type,
                      const void *body, size_t length)
{
    const struct pending_authorization *pending =
        (const struct pending_authorization *)authorization;
    const struct reader bytes = reader_over(body, length);

    send_decision(pending->gateway, GATEWAY_ANSWER, pending->id, status, content_type, &bytes);
}

static void on_progress(struct authorization *authorization, const char *line)
{
    const struct pending_authorization *pending =
        (const struct pending_authorization *)authorization;

    send_decision(pending->gateway, GATEWAY_PROGRESS, pending->id, 0, line, NULL);
}

static const struct authorization_operations operations = {
    .progress = on_progress,
    .has_token = on_has_token,
    .consult = on_consult,
    .forward = on_forward,
    .fail = on_fail,
    .answer = on_answer,
};

static bool open_authorization(struct gateway_state *gateway, uint32_t id, uint16_t port,
                               struct reader *payload, int *body)
{
    AUTO_STRV struct strv texts = {0};
    struct stat status;

    for (int i = 0; i < 4; i++)
        strv_add(&texts, reader_string(payload));
    const enum host_access access =
        host_policy_decide(&gateway->policy, texts.items[0], port).access;
    if (payload->failed || fstat(*body, &status) < 0 || !S_ISREG(status.st_mode) ||
        gateway->authorization_count > GATEWAY_ALL_CLIENTS_MAX ||
        (access != ACCESS_GIT && access != ACCESS_MODEL && access != ACCESS_SIGN_IN))
        return false;

    struct pending_authorization *pending = xcalloc(1, sizeof *pending);
    *pending = (struct pending_authorization){
        .gateway = gateway,
        .id = id,
        .texts = texts,
        .public.gateway = &operations,
        .public.request = {.host = texts.items[0],
                           .method = texts.items[1],
                           .target = texts.items[2],
                           .content_type = texts.items[3],
                           .port = port,
                           .body = fd_take(body),
                           .length = status.st_size,
                           .needles = &gateway->config.sign_in_needles},
    };
    texts = (struct strv){0};
    LIST_INSERT_HEAD(&gateway->authorizations, pending, siblings);
    gateway->authorization_count++;
    if (access == ACCESS_GIT)
        session_authorize(gateway->session, &pending->public);
    else
        token_exchange_authorize(gateway, &pending->public);
    return true;
}

static void end_authorization(struct pending_authorization *pending, int status, const char *reply,
                              size_t length)
{
    LIST_REMOVE(pending, siblings);
    pending->gateway->authorization_count--;
    if (pending->public.on_end)
        pending->public.on_end(pending->public.context, status, reply, length);
    fd_close(&pending->public.request.body);
    strv_free(&pending->texts);
    free(pending);
}

static bool take_reply(const struct gateway_state *gateway, bool last, uint32_t id, int status,
                       const struct reader *payload)
{
    struct pending_authorization *pending = LIST_FIRST(&gateway->authorizations);
    AUTO_BUF struct buf reply = {0};

    while (pending && pending->id != id)
        pending = LIST_NEXT(pending, siblings);
    if (!pending || (!last && !pending->consulted))
        return false;
    buf_add(&reply, payload->next, payload->left);
    pending->consulted = false;
    if (last)
        end_authorization(pending, status, buf_text(&reply), reply.length);
    else
        pending->public.on_reply(pending->public.context, status, buf_text(&reply), reply.length);
    return true;
}

static bool decide_admission(struct gateway_state *gateway, uint32_t id, bool is_prompt,
                             struct reader *payload)
{
    bool admitted = true;

    while (payload->left > 0 && admitted) {
        const char *text = reader_string(payload);
        struct digest hash;

        /* It becomes the name of a file. */
        if (strspn(text, "0123456789abcdef") != sizeof hash.hex - 1 || text[sizeof hash.hex - 1])
            return false;
        memcpy(hash.hex, text, sizeof hash.hex);
        admitted = user_tokens_admit(gateway, &hash, is_prompt);
    }
    send_decision(gateway, GATEWAY_ADMISSION, id, admitted, "", NULL);
    return true;
}

bool authorization_take_message(struct gateway_state *gateway, struct channel_message *message)
{
    struct reader payload = reader_over(message->payload, message->length);
    const uint32_t id = reader_u32(&payload);
    const uint16_t number = reader_u16(&payload);

    if (payload.failed)
        return false;
    switch (message->type) {
    case GATEWAY_NEED_ADMISSION:
        return decide_admission(gateway, id, number != 0, &payload);
    case GATEWAY_NEED_SECRET:
        /* The gateway's word gets it no write token: that goes only with an authorization. */
        grant(gateway, id, false, reader_string(&payload), number, GIT_TOKEN_READ);
        return true;
    case GATEWAY_AUTHORIZE:
        return open_authorization(gateway, id, number, &payload, &message->fd);
    case GATEWAY_REPLY:
    case GATEWAY_END:
        return take_reply(gateway, message->type == GATEWAY_END, id, number, &payload);
    default:
        return false;
    }
}

void authorization_close_all(struct gateway_state *gateway)
{
    while (!LIST_EMPTY(&gateway->authorizations))
        end_authorization(LIST_FIRST(&gateway->authorizations), 0, "", 0);
}
