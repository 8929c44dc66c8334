#include "gateway/forward.h"

#include <string.h>

#include "base/text.h"
#include "gateway/credential.h"
#include "protocol/git_endpoint.h"

#define NO_TOKEN                                                                                   \
    "this repository needs a token, and the sandbox was started without one. On the host, run "    \
    "`export GIT_KEY_SANDBOX=$(gh auth token)`, then start it again"
#define NOT_OWN                                                                                    \
    "the host wants a token, and the sandbox's goes only to the workspace's remotes and to those " \
    "under git.repositories"
#define BAD_TOKEN "the host did not accept the token that the sandbox was started with"

static bool add_credential(struct exchange *exchange, const char *secret, struct strv *fields)
{
    const struct client *client = exchange->client;
    const struct binding *binding = broker_binding(&client->gateway->broker, &client->to.decision);
    const char *header = binding ? binding->header : "Authorization";
    const char *user = binding ? binding->basic_user : NULL;
    const char *prefix = binding ? binding->prefix : "Bearer ";

    if (*secret == '\0')
        return false;
    /* Over git's own protocol, hosts take a token only as a password. */
    if (client->to.decision.access == ACCESS_GIT && !user && !exchange->ruling.bearer &&
        http_name_in(header, WORDS("Authorization")))
        user = "x-access-token";
    AUTO_SECRET char *encoded = user ? credential_basic(user, secret) : NULL;

    strv_printf(fields, "%s: %s%s", header, encoded ? "Basic " : prefix,
                encoded ? encoded : secret);
    scrub_add_secret(&exchange->reply.scrub, secret);
    if (encoded)
        scrub_add_secret(&exchange->reply.scrub, encoded);
    return true;
}

/* Under a type of the client's choosing, a server might read the same bytes as a form. */
static const char *checked_type(enum body_kind body)
{
    static const char *const types[] = {
        [BODY_ANY] = NULL,
        [BODY_JSON] = "application/json",
        [BODY_MODEL] = "application/json",
        [BODY_LFS_DOWNLOAD] = LFS_CONTENT_TYPE,
        [BODY_LFS_LOCKS] = LFS_CONTENT_TYPE,
        [BODY_UPLOAD_PACK] = "application/x-git-upload-pack-request",
    };

    return types[body];
}

/* Without TLS a proxy reads the request, and its error page may quote our password for it. */
static void mask_proxy_password(struct exchange *exchange)
{
    const struct client *client = exchange->client;
    const char *proxy = broker_proxy_for(&client->gateway->broker, client->host, client->to.port);
    AUTO_SECRET char *encoded = proxy && !client->to.tls ? credential_of_proxy(proxy) : NULL;

    if (encoded)
        scrub_add_secret(&exchange->reply.scrub, encoded);
}

static void list_fields(struct exchange *exchange, const char *secret, struct strv *fields)
{
    const struct client *client = exchange->client;
    /* A reply that we search for the secret, or that the supervisor reads, must come plain. */
    const bool plain = add_credential(exchange, secret, fields) || exchange->referred;
    const char *type = checked_type(exchange->ruling.body);

    for (size_t i = 0; i < exchange->request.field_count; i++) {
        const struct http_field *field = &exchange->request.fields[i];

        if (!ruling_passes_field(&exchange->ruling, &client->gateway->broker, &client->to, field) ||
            (plain && http_name_in(field->name, WORDS("Accept-Encoding"))) ||
            (type && http_name_in(field->name, WORDS("Content-Type"))))
            continue;
        /* To libcurl, "Name;" is an empty field and "Name:" is none. */
        strv_printf(fields, *field->value ? "%s: %s" : "%s;%s", field->name, field->value);
    }
    if (plain)
        strv_add(fields, "Accept-Encoding: identity");
    if (type)
        strv_printf(fields, "Content-Type: %s", type);
    if (!http_field(&exchange->request, "Accept"))
        strv_add(fields, "Accept:");
    strv_add(fields, "Expect:");
}

/* Asked for a password, git would only prompt for one that the sandbox does not have. */
static const char *token_trouble(const struct exchange *exchange)
{
    const int status = exchange->reply.status;

    if (exchange->client->to.decision.access != ACCESS_GIT || exchange->consulting)
        return NULL;
    if (exchange->lacks_token)
        return status == 401 ? NO_TOKEN : NULL;
    if (status != 401 || exchange->ruling.keeps_credentials)
        return NULL;
    return exchange->ruling.secret == SECRET_NONE ? NOT_OWN : BAD_TOKEN;
}

static bool on_header(void *context, const char *line, size_t length)
{
    struct exchange *exchange = context;
    struct reply *reply = &exchange->reply;

    if (reply->head_read) /* a trailer */
        return true;
    if (!reply_take_header(reply, line, length)) {
        outcome_fail(&exchange->outcome, "the host's reply has a malformed or oversized head");
        return false;
    }
    if (!reply->head_read)
        return true;
    exchange->host_status = reply->status;
    const char *trouble = token_trouble(exchange);
    if (trouble)
        outcome_fail(&exchange->outcome, trouble);
    else if (!exchange->consulting)
        reply_write_head(reply);
    return !trouble;
}

static size_t on_body(void *context, const char *bytes, size_t count)
{
    struct exchange *exchange = context;

    if (!exchange->consulting && stream_is_full(exchange->reply.stream))
        return CURL_WRITEFUNC_PAUSE;
    exchange->outcome.received += (int64_t)count;
    if (exchange->consulting ||
        (exchange->referred && exchange->kept.length < GATEWAY_END_BYTES_MAX))
        buf_add(&exchange->kept, bytes, count);
    if (!exchange->consulting)
        reply_write_body(&exchange->reply, bytes, count);
    return exchange->kept.length > GATEWAY_REPLY_BYTES_MAX ? 0 : count;
}

void forward_tell_reply(struct exchange *exchange, enum gateway_message type, size_t most)
{
    AUTO_BUF struct buf message = {0};

    if (exchange->kept.data)
        scrub_all(&exchange->reply.scrub, exchange->kept.data, exchange->kept.length);
    buf_truncate(&exchange->kept, most);
    buf_add_u32(&message, exchange->id);
    buf_add_u16(&message, (uint16_t)exchange->host_status);
    buf_add(&message, exchange->kept.data, exchange->kept.length);
    gateway_tell(type, &message, -1);
}

static void on_done(void *context, int failure)
{
    struct exchange *exchange = context;

    if (!failure && !exchange->reply.head_read) {
        outcome_fail(&exchange->outcome, "the host closed the connection inside its reply's head");
        failure = 502;
    }
    if (exchange->consulting) {
        forward_stop(exchange);
        exchange->stage = EXCHANGE_WAITING;
        exchange->host_status = failure ? 0 : exchange->host_status;
        forward_tell_reply(exchange, GATEWAY_REPLY, failure ? 0 : GATEWAY_REPLY_BYTES_MAX);
    } else if (failure) {
        exchange_give_up(exchange, token_trouble(exchange) ? 403 : failure);
    } else {
        reply_write_end(&exchange->reply);
        exchange_finish(exchange);
    }
}

void forward_start(struct exchange *exchange, const char *secret)
{
    const struct http_request *request = &exchange->request;
    const bool has_body =
        http_has_body(request) || text_in(request->method, WORDS("POST", "PUT", "PATCH"));
    const struct fetch_handlers handlers = {
        on_header, on_body, {on_done, exchange, &exchange->outcome}};
    AUTO_STRV struct strv fields = {0};

    exchange->stage = EXCHANGE_FORWARDING;
    exchange->lacks_token = exchange->ruling.secret != SECRET_NONE && *secret == '\0';
    list_fields(exchange, secret, &fields);
    mask_proxy_password(exchange);
    const struct fetch_request outgoing = {
        .method = request->method,
        .target = request->target,
        .fields = &fields,
        .body = has_body ? &exchange->body : NULL,
        .pool = exchange->pool,
        .once = exchange->referred && has_body,
    };
    exchange->fetch = fetch_start(exchange->client, &outgoing, &handlers);
    if (*secret)
        explicit_bzero(fields.items[0], strlen(fields.items[0]));
}

void forward_stop(struct exchange *exchange)
{
    /* A head carries data out as well as a body does. */
    if (exchange->fetch && fetch_has_asked(exchange->fetch))
        exchange->outcome.sent += (int64_t)exchange->request.size;
    fetch_free(TAKE(exchange->fetch));
}
