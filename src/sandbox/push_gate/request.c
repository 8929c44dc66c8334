#include "sandbox/push_gate/request.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "push/head.h"
#include "push/judge.h"
#include "push/pkt_line.h"
#include "push/receive_pack.h"
#include "sandbox/oversight/oversight.h"
#include "sandbox/push_gate/judge.h"

static void start_judges(struct push_gate *gate);

size_t gate_count(const struct push_gate *gate, enum gate_state state)
{
    const struct gate_request *request;
    size_t count = 0;

    TAILQ_FOREACH(request, &gate->requests, link)
        count += request->state == state;
    return count;
}

static void enter(struct gate_request *request, enum gate_state state)
{
    judge_run_free(TAKE(request->judge));
    if (request->expiry)
        event_free(TAKE(request->expiry));
    request->state = state;
}

static void answer_no(struct gate_request *request, const char *reason)
{
    struct refusal refusal = push_wording_refusal(&request->facts, reason);

    enter(request, GATE_SETTLED);
    referral_answer(request->referral, refusal.status, refusal.content_type, refusal.body.data,
                    refusal.body.length);
    buf_free(&refusal.body);
}

static void refuse(struct gate_request *request, const char *reason)
{
    gate_record(request, "refused", reason);
    answer_no(request, reason);
}

static void send_on(struct gate_request *request, enum git_token token, enum gate_state state)
{
    enter(request, state);
    if (request->facts.endpoint.kind == ENDPOINT_LFS_BATCH)
        referral_consult(request->referral, token);
    else
        referral_forward(request->referral, token);
}

/* The record comes first: a write that could not be journalled does not happen. */
static void send_write(struct gate_request *request, const char *reason)
{
    if (gate_record(request, "approved", reason))
        send_on(request, request->verdict.token, GATE_SENT);
    else
        answer_no(request, "the session is stopping");
}

void gate_request_approve(struct gate_request *request)
{
    send_write(request, "by the user");
}

void gate_request_deny(struct gate_request *request, const char *note)
{
    AUTO_FREE char *reason = text_is_empty(note) ? xstrdup("denied by the user")
                                                 : xasprintf("denied by the user: %s", note);

    gate_record(request, "denied", reason);
    answer_no(request, reason);
}

static void on_expiry(evutil_socket_t fd, short what, void *context)
{
    struct gate_request *request = context;
    const int64_t seconds = request->gate->session->config->git.approval_timeout;
    AUTO_FREE char *reason = xasprintf("nobody approved it in %s", units_duration(seconds).text);

    (void)fd;
    (void)what;
    gate_record_missed(request, "expired", reason);
    answer_no(request, reason);
}

static void hold(struct gate_request *request)
{
    struct session *session = request->gate->session;
    const struct timeval patience = clock_interval(session->config->git.approval_timeout * 1000);

    if (!session->attended && !session->config->git.wait_unattended) {
        AUTO_FREE char *reason = xasprintf("%s, and with no terminal there is nobody to ask (the "
                                           "user can set git.wait_unattended)",
                                           request->verdict.reason);
        gate_record_missed(request, "refused", reason);
        answer_no(request, reason);
    } else if (gate_count(request->gate, GATE_HELD) >= GATE_HELD_MAX) {
        refuse(request, "too many requests already wait for approval");
    } else if (!gate_record(request, "held", request->verdict.reason)) {
        answer_no(request, "the session is stopping");
    } else {
        AUTO_FREE char *title = push_wording_title(&request->facts);

        enter(request, GATE_HELD);
        request->expiry = evtimer_new(session->loop, on_expiry, request);
        if (!request->expiry || evtimer_add(request->expiry, &patience) < 0)
            alloc_fail();
        oversight_notify(session, "%s waits; in another terminal, run: claude-sandbox approve %s",
                         title, request->id.hex);
    }
}

/* The batch that these belong to is in the record, and the gateway lists each request. */
static void decide_transfer(struct gate_request *request)
{
    enum git_token token;

    if (lfs_redeem(&request->gate->grants, &request->facts, &token))
        send_on(request, token, GATE_SETTLED);
    else
        refuse(request, "these are not the bytes of an LFS upload that passed");
}

static void decide(struct gate_request *request, cJSON *report)
{
    const struct config *config = request->gate->session->config;

    request->facts.report = report;
    if (request->facts.endpoint.kind == ENDPOINT_LFS_TRANSFER) {
        decide_transfer(request);
        return;
    }
    push_rules_mark_protected(config, report);
    request->verdict = push_rules_decide(config, &request->facts);
    switch (request->verdict.ruling) {
    case RULING_REFUSE:
        refuse(request, request->verdict.reason);
        break;
    case RULING_HOLD:
        hold(request);
        break;
    case RULING_SEND:
        send_write(request, request->verdict.reason);
        break;
    case RULING_READ:
        send_on(request, request->verdict.token, GATE_SETTLED);
        break;
    }
}

static void on_report(void *context, cJSON *report)
{
    struct gate_request *request = context;

    decide(request, report);
    start_judges(request->gate);
}

static const char *judge_kind(const struct push_case *facts)
{
    switch (facts->endpoint.kind) {
    case ENDPOINT_PUSH:
        return JUDGE_PUSH;
    case ENDPOINT_LFS_BATCH:
        return JUDGE_LFS_BATCH;
    case ENDPOINT_LFS_TRANSFER:
        return text_equal(facts->method, "PUT") ? JUDGE_LFS_OBJECT : JUDGE_LFS_VERIFY;
    case ENDPOINT_GRAPHQL:
        return JUDGE_GRAPHQL;
    default:
        return JUDGE_API;
    }
}

static void start_judge(struct gate_request *request)
{
    const struct push_gate *gate = request->gate;
    AUTO_CLOSE int objects =
        request->facts.endpoint.kind == ENDPOINT_PUSH
            ? file_open_beneath(gate->common_dir, "objects", O_PATH | O_DIRECTORY, 0)
            : -1;
    const struct judge_task task = {
        .kind = judge_kind(&request->facts),
        .body = referral_request(request->referral)->body,
        .objects = objects,
        .on_report = on_report,
        .context = request,
    };
    struct error error;

    request->state = GATE_JUDGING;
    request->judge = judge_run_start(gate->session->loop, &task, &error);
    if (!request->judge)
        refuse(request, error.text);
}

static void start_judges(struct push_gate *gate)
{
    struct gate_request *request;

    TAILQ_FOREACH(request, &gate->requests, link) {
        if (request->state == GATE_QUEUED && gate_count(gate, GATE_JUDGING) < GATE_JUDGES_MAX)
            start_judge(request);
    }
}

/*
 * Where the host's own list of refs can't be had, git gets an empty one, so that it goes on to the
 * push and hears the refusal ref by ref. Claiming the workspace's HEAD keeps that push small.
 */
static void advertise(struct gate_request *request)
{
    const struct push_gate *gate = request->gate;

    if (request->facts.own && request->facts.has_write_token) {
        send_on(request, GIT_TOKEN_WRITE, GATE_SETTLED);
        return;
    }
    AUTO_FREE char *head = head_read(gate->git_dir, gate->common_dir);
    AUTO_BUF struct buf list = {0};

    receive_pack_advertise(&list, head);
    enter(request, GATE_SETTLED);
    referral_answer(request->referral, 200, RECEIVE_PACK_ADVERTISEMENT_TYPE, list.data,
                    list.length);
}

/* Before a large push, git tries its credentials with one that is empty. */
static bool is_probe(const struct referred_request *sent)
{
    char bytes[PKT_LINE_HEADER_SIZE];

    return sent->length == sizeof bytes &&
           pread(sent->body, bytes, sizeof bytes, 0) == sizeof bytes &&
           memcmp(bytes, PKT_LINE_FLUSH, sizeof bytes) == 0;
}

/* Under another type, a server might read the same bytes as a form. */
static bool is_declared_json(const struct referred_request *sent)
{
    AUTO_FREE char *type = xstrdup(sent->content_type);
    AUTO_STRV struct strv parts = {0};

    text_lower(type);
    strv_split(&parts, type, "; ");
    return parts.count > 0 &&
           text_in(parts.items[0], WORDS("application/json", LFS_CONTENT_TYPE)) &&
           (parts.count == 1 || (parts.count == 2 && text_equal(parts.items[1], "charset=utf-8")));
}

static void admit(struct gate_request *request, const struct referred_request *sent)
{
    const enum endpoint_kind kind = request->facts.endpoint.kind;
    const bool needs_json = kind == ENDPOINT_LFS_BATCH || kind == ENDPOINT_GRAPHQL;

    if (kind == ENDPOINT_PUSH_REFS) {
        advertise(request);
    } else if (kind == ENDPOINT_PUSH && is_probe(sent)) {
        enter(request, GATE_SETTLED);
        referral_answer(request->referral, 200, RECEIVE_PACK_RESULT_TYPE, "", 0);
    } else if (needs_json && !is_declared_json(sent)) {
        refuse(request, "the request must be sent with Content-Type: application/json");
    } else if (kind == ENDPOINT_LFS_TRANSFER &&
               !lfs_is_expected(&request->gate->grants, &request->facts)) {
        refuse(request, "no LFS upload that passed was meant for this URL");
    } else {
        start_judges(request->gate);
    }
}

static struct push_case facts_of(const struct push_gate *gate, const struct referral *referral)
{
    const struct referred_request *sent = referral_request(referral);
    AUTO_FREE char *authority = remote_authority(sent->host, sent->port);
    struct push_case facts = {
        .endpoint = endpoint_classify(sent->method, sent->host, sent->port, sent->target),
        .method = xstrdup(sent->method),
        .url = xasprintf("https://%s%s", authority, sent->target),
        .path = xstrndup(sent->target, strcspn(sent->target, "?")),
        .has_write_token = referral_has_token(referral, GIT_TOKEN_WRITE),
    };

    facts.own = git_scope_owns(&gate->scope, facts.endpoint.repository);
    return facts;
}

static void on_referral(void *context, struct referral *referral)
{
    static const char busy[] = "claude-sandbox: too many requests to git hosts at once\n";
    const struct referred_request *sent = referral_request(referral);
    struct push_gate *gate = context;

    /* The gateway parses hostile bytes, so its word that this is ours to decide is checked. */
    if (gate->request_count == GATE_REQUESTS_MAX ||
        git_route_request(&gate->scope, sent->method, sent->host, sent->port, sent->target)
                .action != GIT_REFER) {
        referral_answer(referral, 429, "text/plain", busy, sizeof busy - 1);
        return;
    }
    struct gate_request *request = xcalloc(1, sizeof *request);
    *request = (struct gate_request){
        .gate = gate,
        .referral = referral,
        .id = digest_random(GATE_ID_DIGITS),
        .facts = facts_of(gate, referral),
    };
    TAILQ_INSERT_TAIL(&gate->requests, request, link);
    gate->request_count++;
    admit(request, sent);
}

static struct gate_request *find(const struct push_gate *gate, const struct referral *referral)
{
    struct gate_request *request;

    TAILQ_FOREACH(request, &gate->requests, link) {
        if (request->referral == referral)
            break;
    }
    return request;
}

static void settle(struct gate_request *request, int status, const char *reply, size_t length)
{
    if (request->state == GATE_SENT)
        gate_record_outcome(request, status, reply, length);
    else if (request->state == GATE_HELD)
        gate_record_missed(request, "expired", "its sender stopped waiting");
    enter(request, GATE_SETTLED);
}

/* The host's reply to an LFS batch. */
static void on_reply(void *context, struct referral *referral, int status, const char *body,
                     size_t length)
{
    struct push_gate *gate = context;
    struct gate_request *request = find(gate, referral);

    if (!request)
        return;
    settle(request, status, body, length);
    /* A 401 would make git-lfs ask for a password, which nobody inside has. */
    if (status == 401) {
        answer_no(request, "the host wants a token for this repository; " PUSH_TOKEN_HINT);
        return;
    }
    AUTO_FREE char *reply =
        status ? lfs_accept_reply(&gate->grants, &request->facts, body, length) : NULL;
    if (reply) {
        referral_answer(referral, status, LFS_CONTENT_TYPE, reply, strlen(reply));
    } else {
        AUTO_FREE char *reason = xasprintf("the host gave no LFS reply (status %d)", status);
        answer_no(request, reason);
    }
}

void gate_request_drop(struct gate_request *request)
{
    settle(request, 0, "", 0);
    TAILQ_REMOVE(&request->gate->requests, request, link);
    request->gate->request_count--;
    push_case_free(&request->facts);
    free(request);
}

static void on_end(void *context, struct referral *referral, int status, const char *reply,
                   size_t length)
{
    struct push_gate *gate = context;
    struct gate_request *request = find(gate, referral);

    if (!request)
        return;
    settle(request, status, reply, length);
    gate_request_drop(request);
    start_judges(gate);
}

struct referral_handlers push_gate_handlers(struct session *session)
{
    return (struct referral_handlers){
        .on_referral = on_referral,
        .on_reply = on_reply,
        .on_end = on_end,
        .context = session->push_gate,
    };
}
