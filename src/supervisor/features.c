/* Takes the supervisor's parts through each step of a session, in their order. */
#include "gateway/feature.h"
#include "monitor/feature.h"
#include "push/feature.h"
#include "resources/feature.h"
#include "supervisor/supervisor.h"
#include "workspace/feature.h"

static const struct session_part *const parts[] = {
    &oversight_part, &workspace_part, &push_gate_part, &network_part, &usage_part,
};

int parts_open(struct session *session, struct error *error)
{
    while (session->spine->parts_opened < ARRAY_SIZE(parts)) {
        const struct session_part *part = parts[session->spine->parts_opened++];
        if (part->open && part->open(session, error) < 0)
            return -1;
    }
    return 0;
}

int parts_created(struct session *session, struct error *error)
{
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        if (parts[i]->created && parts[i]->created(session, error) < 0)
            return -1;
    }
    return 0;
}

int parts_started(struct session *session, struct error *error)
{
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        if (parts[i]->started && parts[i]->started(session, error) < 0)
            return -1;
    }
    return 0;
}

void parts_close(struct session *session)
{
    while (session->spine->parts_opened > 0) {
        const struct session_part *part = parts[--session->spine->parts_opened];
        if (part->close)
            part->close(session);
    }
}
