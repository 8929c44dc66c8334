#include "gateway/core/access_log.h"

#include "base/record.h"

void access_log_fail(struct access_log_entry *log_entry, const char *reason)
{
    if (!log_entry->reason)
        log_entry->reason = xstrdup(reason);
}

void access_log_block(struct access_log_entry *log_entry, const char *reason, const char *finding)
{
    if (log_entry->blocked)
        return;
    log_entry->blocked = true;
    log_entry->finding = finding;
    alloc_replace(&log_entry->reason, reason);
}

cJSON *access_log_event(const struct access_log_entry *log_entry, const char *action,
                        const struct destination *to)
{
    cJSON *event = record_new("net", action);

    if (*to->host)
        json_set_text(event, "host", to->host);
    if (*log_entry->address.text)
        json_set_text(event, "address", log_entry->address.text);
    json_set_integer(event, "port", to->port);
    if (to->decision.access != ACCESS_NONE)
        json_set_text(event, "access", host_access_name(to->decision.access));
    json_set_text(event, "verdict", log_entry->blocked ? "blocked" : "allowed");
    json_set_text(event, "rule", to->decision.rule ? to->decision.rule->text : NULL);
    json_set_text(event, "reason", log_entry->reason);
    json_set_text(event, "finding", log_entry->finding);
    json_set_integer(event, "sent", log_entry->sent);
    json_set_integer(event, "received", log_entry->received);
    return event;
}
