#include "sandbox/push_gate.h"

#include <stdlib.h>

struct push_gate {
    struct git_scope scope;
};

static int open_gate(struct session *session, struct error *error)
{
    (void)error;
    session->push_gate = xcalloc(1, sizeof *session->push_gate);
    git_scope_init(&session->push_gate->scope, session->config,
                   session->project ? &session->project->remotes : NULL);
    return 0;
}

static void close_gate(struct session *session)
{
    if (session->push_gate)
        git_scope_free(&session->push_gate->scope);
    free(TAKE(session->push_gate));
}

const struct session_part push_gate_part = {.open = open_gate, .close = close_gate};

const struct git_scope *push_gate_scope(const struct session *session)
{
    return &session->push_gate->scope;
}

static void on_referral(void *context, struct referral *referral)
{
    static const char text[] = "claude-sandbox: writes to git hosts are refused\n";

    (void)context;
    referral_answer(referral, 403, "text/plain", text, sizeof text - 1);
}

static void on_end(void *context, struct referral *referral, int status, const char *reply,
                   size_t length)
{
    (void)context, (void)referral, (void)status, (void)reply, (void)length;
}

struct referral_handlers push_gate_handlers(struct session *session)
{
    return (struct referral_handlers){
        .on_referral = on_referral, .on_end = on_end, .context = session};
}
