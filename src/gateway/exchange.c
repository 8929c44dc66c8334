#include "gateway/exchange.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/decoy.h"
#include "base/record.h"
#include "base/text.h"
#include "gateway/forward.h"

/* So much of a refused body is still read, to see whether it carries a decoy. */
#define REFUSED_BODY_MAX MIB

static bool is_for_model(const struct exchange *exchange)
{
    return exchange->client->to.decision.access == ACCESS_MODEL;
}

void exchange_finish(struct exchange *exchange)
{
    forward_stop(exchange);
    exchange->stage = EXCHANGE_DONE;
    stream_wake(exchange->reply.stream);
}

void exchange_give_up(struct exchange *exchange, int status)
{
    const struct destination *to = &exchange->client->to;
    const struct outcome *outcome = &exchange->outcome;
    AUTO_BUF struct buf text = {0};

    if (outcome->blocked)
        buf_printf(&text, "refused %s to %s: ", exchange->request.method, to->host);
    buf_add_text(&text, outcome->reason);
    if (exchange->ruling.allow_helps && text_equal(outcome->finding, FINDING_UPLOAD_REFUSED)) {
        buf_printf(&text, ". To permit this, the user can run: claude-sandbox allow %s", to->host);
        if (to->port != PORT_HTTPS && to->port != PORT_HTTP)
            buf_printf(&text, ":%u", to->port);
    } else if (outcome->blocked) {
        buf_printf(&text, ". For the rules, the user can run: claude-sandbox explain %s", to->host);
    }
    exchange->reply.closes |= exchange->framing.state != FRAMING_DONE;
    if (exchange->reply.begun)
        exchange->cut_short = true;
    else
        reply_write_notice(&exchange->reply, status, text.data, is_for_model(exchange));
    exchange_finish(exchange);
}

static void refuse(struct exchange *exchange, int status, const char *reason, const char *finding)
{
    outcome_block(&exchange->outcome, reason, finding);
    exchange_give_up(exchange, status);
}

static void refuse_size(struct exchange *exchange)
{
    AUTO_FREE char *reason =
        xasprintf("the body is over the limit of %s", units_size(exchange->ruling.body_max).text);

    refuse(exchange, 413, reason, NULL);
}

static void fail_to_spool(struct exchange *exchange)
{
    AUTO_FREE char *reason =
        xasprintf("cannot hold the request's body: %s",
                  errno == EFBIG ? "4 GB of uploads are under way already" : strerror(errno));

    outcome_fail(&exchange->outcome, reason);
    exchange_give_up(exchange, 507);
}

static void ask_supervisor(struct exchange *exchange)
{
    const struct http_request *request = &exchange->request;
    const char *content_type = http_field(request, "Content-Type");
    AUTO_BUF struct buf question = {0};

    buf_add_u32(&question, exchange->id);
    buf_add_u16(&question, exchange->client->to.port);
    buf_add_string(&question, exchange->client->host);
    exchange->stage = EXCHANGE_WAITING;
    if (exchange->ruling.secret != SECRET_REFERRED) {
        gateway_tell(GATEWAY_ASK, &question, -1);
        return;
    }
    if (spool_file(&exchange->body) < 0) {
        fail_to_spool(exchange);
        return;
    }
    buf_add_string(&question, request->method);
    buf_add_string(&question, request->target);
    buf_add_string(&question, content_type ? content_type : "");
    exchange->referred = true;
    gateway_tell(GATEWAY_REFER, &question, exchange->body.fd);
}

/* A decoy outranks whatever else was wrong. Returns whether the request is still alive. */
static bool judge_body(struct exchange *exchange, bool ended)
{
    const struct ruling *ruling = &exchange->ruling;
    const struct body_verdict verdict =
        exchange->check ? body_check_verdict(exchange->check, ended) : (struct body_verdict){0};
    const bool seen_enough = ended || exchange->body_read > REFUSED_BODY_MAX;

    if (text_equal(verdict.finding, FINDING_DECOY) ||
        (verdict.refusal && !ruling->refusal && seen_enough))
        refuse(exchange, 403, verdict.refusal, verdict.finding);
    else if (ruling->refusal && seen_enough)
        refuse(exchange, 403, ruling->refusal, ruling->finding);
    else if (!ruling->refusal && exchange->body_read > ruling->body_max)
        refuse_size(exchange);
    return exchange->stage == EXCHANGE_READING;
}

static void take_piece(struct exchange *exchange, struct reader piece)
{
    exchange->body_read += (int64_t)piece.left;
    body_check_feed(exchange->check, piece.next, piece.left);
    if (judge_body(exchange, false) && !exchange->ruling.refusal &&
        spool_add(&exchange->body, piece.next, piece.left) < 0)
        fail_to_spool(exchange);
}

void exchange_read_body(struct exchange *exchange)
{
    struct buf *waiting = &exchange->reply.stream->input;
    struct reader input = reader_over(waiting->data, waiting->length);
    struct reader piece;
    enum parse_result result;

    do {
        result = http_body_next(&exchange->framing, &input, &piece);
        if (piece.left > 0)
            take_piece(exchange, piece);
    } while (piece.left > 0 && result == PARSE_INCOMPLETE && exchange->stage == EXCHANGE_READING);
    if (input.left < waiting->length)
        client_idle(exchange->client, CLIENT_IDLE_MS);
    buf_drop(waiting, waiting->length - input.left);

    if (exchange->stage != EXCHANGE_READING || result == PARSE_INCOMPLETE)
        return;
    if (result == PARSE_INVALID) {
        refuse(exchange, 400, "the chunked body is malformed", NULL);
    } else if (judge_body(exchange, true)) {
        body_check_free(TAKE(exchange->check));
        client_busy(exchange->client);
        if (exchange->ruling.secret == SECRET_NONE)
            forward_start(exchange, "");
        else
            ask_supervisor(exchange);
    }
}

static bool head_has_decoy(const struct http_request *request, const struct strv *needles)
{
    return decoy_is_in(needles, request->storage, request->size);
}

static void judge_head(struct exchange *exchange)
{
    static const char go_on[] = "HTTP/1.1 100 Continue\r\n\r\n";
    const struct gateway *gateway = exchange->client->gateway;
    const struct http_request *request = &exchange->request;
    const struct ruling *ruling = &exchange->ruling;
    const struct strv *needles = &gateway->broker.decoy_needles;
    const bool waits = http_field_has(request, "Expect", "100-continue") && !request->legacy;

    /* What the agent has read, a decoy included, goes to the model in the normal course of work. */
    if (is_for_model(exchange))
        needles = NULL;
    if (needles && head_has_decoy(request, needles)) {
        refuse(exchange, 403, "the request carries a decoy credential", FINDING_DECOY);
    } else if (ruling->refusal && (waits || request->length > REFUSED_BODY_MAX)) {
        refuse(exchange, 403, ruling->refusal, ruling->finding);
    } else if (!ruling->refusal && request->length > ruling->body_max) {
        refuse_size(exchange);
    } else if (http_has_body(request)) {
        exchange->check = body_check_new(&(struct body_terms){
            ruling->body, http_field(request, "Content-Encoding"), needles, &gateway->policy});
        if (waits)
            stream_write(exchange->reply.stream, go_on, sizeof go_on - 1);
    }
}

struct exchange *exchange_new(struct stream *stream, CURLSH *pool, struct http_request *request)
{
    struct exchange *exchange = xcalloc(1, sizeof *exchange);
    struct client *client = stream->client;
    struct gateway *gateway = client->gateway;

    exchange->client = client;
    exchange->pool = pool;
    exchange->id = ++gateway->last_exchange_id;
    exchange->request = *request;
    request->storage = NULL;
    exchange->framing = http_body_start(&exchange->request);
    exchange->body = (struct spool){.gateway = gateway, .fd = -1};
    exchange->reply = (struct reply){.stream = stream, .request = &exchange->request};
    LIST_INSERT_HEAD(&gateway->exchanges, exchange, siblings);

    /* The user may have changed the rules since the connection was made. */
    client->to.decision = policy_decide(&gateway->policy, client->host, client->to.port);
    exchange->ruling = ruling_make(&gateway->broker, &client->to, &exchange->request);
    judge_head(exchange);
    return exchange;
}

void exchange_take_decision(const struct gateway *gateway, enum gateway_message type,
                            struct reader *payload)
{
    const uint32_t id = reader_u32(payload);
    const uint16_t number = reader_u16(payload);
    const char *text = reader_string(payload);
    struct exchange *exchange = LIST_FIRST(&gateway->exchanges);

    while (exchange && exchange->id != id)
        exchange = LIST_NEXT(exchange, siblings);
    if (!exchange || exchange->stage != EXCHANGE_WAITING)
        return;
    if (type == GATEWAY_GRANT) {
        exchange->consulting = number != 0;
        forward_start(exchange, text);
    } else if (type == GATEWAY_ANSWER) {
        reply_write_own(&exchange->reply, number, text, payload->next, payload->left);
        exchange_finish(exchange);
    } else {
        outcome_fail(&exchange->outcome, text);
        exchange_give_up(exchange, number);
    }
}

static void report_fetch(const struct exchange *exchange)
{
    static const char advertisement[] = "/info/refs?service=git-upload-pack";
    const char *target = exchange->request.target;

    if (!text_ends(target, advertisement) || exchange->outcome.blocked)
        return;
    AUTO_FREE char *repository = xasprintf("%s%.*s", exchange->client->host,
                                           (int)(strlen(target) - strlen(advertisement)), target);
    cJSON *event = record_new("git", "fetch");

    if (text_ends(repository, ".git"))
        repository[strlen(repository) - strlen(".git")] = '\0';
    json_set_text(event, "repository", repository);
    json_set_text(event, "result", exchange->reply.status == 200 ? "ok" : "failed");
    gateway_report(event);
}

static void report(struct exchange *exchange)
{
    const char *closed_for = exchange->client->outcome.reason;

    if (exchange->stage == EXCHANGE_READING && exchange->ruling.refusal)
        outcome_block(&exchange->outcome, exchange->ruling.refusal, exchange->ruling.finding);
    if (exchange->stage != EXCHANGE_DONE)
        outcome_fail(&exchange->outcome, closed_for ? closed_for : "the connection ended first");
    cJSON *event = outcome_event(&exchange->outcome, "request", &exchange->client->to);

    json_set_text(event, "method", exchange->request.method);
    json_set_text(event, "path", exchange->request.target);
    if (exchange->reply.begun)
        json_set_integer(event, "status", exchange->reply.status);
    if (is_for_model(exchange))
        json_set_flag(event, "model", true);
    gateway_report(event);
    report_fetch(exchange);
}

void exchange_free(struct exchange *exchange)
{
    if (!exchange)
        return;
    forward_stop(exchange);
    report(exchange);
    if (exchange->referred)
        forward_tell_reply(exchange, GATEWAY_END, GATEWAY_END_BYTES_MAX);
    LIST_REMOVE(exchange, siblings);
    reply_free(&exchange->reply);
    buf_free(&exchange->kept);
    spool_free(&exchange->body);
    body_check_free(exchange->check);
    http_request_free(&exchange->request);
    free(exchange->outcome.reason);
    free(exchange);
}
