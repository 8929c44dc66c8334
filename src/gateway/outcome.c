#include "gateway/outcome.h"

#include "base/record.h"

void outcome_fail(struct outcome *outcome, const char *reason)
{
    if (!outcome->reason)
        outcome->reason = xstrdup(reason);
}

void outcome_block(struct outcome *outcome, const char *reason, const char *finding)
{
    if (outcome->blocked)
        return;
    outcome->blocked = true;
    outcome->finding = finding;
    alloc_replace(&outcome->reason, reason);
}

cJSON *outcome_event(const struct outcome *outcome, const char *action,
                     const struct destination *to)
{
    cJSON *event = record_new("net", action);

    if (*to->host)
        json_set_text(event, "host", to->host);
    if (*outcome->address.text)
        json_set_text(event, "address", outcome->address.text);
    json_set_integer(event, "port", to->port);
    if (to->decision.access != ACCESS_NONE)
        json_set_text(event, "access", access_name(to->decision.access));
    json_set_text(event, "verdict", outcome->blocked ? "blocked" : "allowed");
    json_set_text(event, "rule", to->decision.rule ? to->decision.rule->text : NULL);
    json_set_text(event, "reason", outcome->reason);
    json_set_text(event, "finding", outcome->finding);
    json_set_integer(event, "sent", outcome->sent);
    json_set_integer(event, "received", outcome->received);
    return event;
}
