#include "gateway/gateway.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "gateway/authority.h"
#include "gateway/exchange.h"
#include "gateway/jail.h"
#include "gateway/listener.h"
#include "protocol/async_channel.h"

/* A tunnel takes two sockets and, while it is behind, two pipes. */
#define DESCRIPTORS_WANTED (8 * GATEWAY_CLIENTS_MAX)

struct run {
    struct gateway gateway;
    struct error *error;
};

void gateway_tell(enum gateway_message type, const struct buf *payload, int fd)
{
    const struct channel supervisor = {.fd = GATEWAY_SOCKET_FD};

    /* Without the supervisor nothing is recorded, so nothing may pass. */
    if (channel_send(&supervisor, (uint16_t)type, payload->data, payload->length, fd) < 0)
        _exit(STATUS_ERROR);
}

void gateway_report(cJSON *event)
{
    AUTO_FREE char *text = json_print(event);

    gateway_tell(GATEWAY_EVENT, &(struct buf){.data = text, .length = strlen(text)}, -1);
    cJSON_Delete(event);
}

static bool set_up(struct gateway *gateway, struct channel_message *message, struct error *error)
{
    AUTO_JSON cJSON *setup = cJSON_ParseWithLength(message->payload, message->length);
    AUTO_BUF struct buf certificate = {0};

    broker_from_json(&gateway->broker, setup);
    gateway->policy.open = json_flag(setup, "open");
    gateway->upstream = upstream_new(gateway, fd_take(&message->fd));
    gateway->authority = authority_new(error);
    if (!gateway->authority || jail_enter(gateway->broker.spool_folder, error) < 0)
        return false;
    authority_export(gateway->authority, &certificate);
    gateway_tell(GATEWAY_READY, &certificate, -1);
    return true;
}

static bool add_rules(struct gateway *gateway, struct reader *payload, struct error *error)
{
    while (payload->left > 0) {
        struct rule_terms terms = {.kind = (enum rule_kind)reader_u16(payload)};

        terms.listed = reader_u16(payload);
        terms.binding = reader_u16(payload);
        if (policy_add_text(&gateway->policy, reader_string(payload), terms, error) < 0)
            return false;
    }
    return true;
}

/* Leaves by _exit: the jail forbids what exit handlers do, and nothing here outlives us. */
static _Noreturn void stop(const struct gateway *gateway)
{
    while (!TAILQ_EMPTY(&gateway->clients))
        client_close(TAILQ_FIRST(&gateway->clients));
    _exit(0);
}

static bool on_message(void *context, struct channel_message *message)
{
    struct run *run = context;
    struct gateway *gateway = &run->gateway;
    struct reader payload = reader_over(message->payload, message->length);

    switch (message->type) {
    case GATEWAY_SETUP:
        return set_up(gateway, message, run->error);
    case GATEWAY_RULES:
        return add_rules(gateway, &payload, run->error);
    case GATEWAY_LISTENER:
        listener_add(gateway, (enum listener_kind)reader_u16(&payload), fd_take(&message->fd));
        return true;
    case GATEWAY_GRANT:
    case GATEWAY_ANSWER:
    case GATEWAY_FAIL:
        exchange_take_decision(gateway, (enum gateway_message)message->type, &payload);
        return true;
    case GATEWAY_STOP:
        stop(gateway);
    default:
        return false;
    }
}

static void on_close(void *context, bool orderly)
{
    const struct run *run = context;

    (void)orderly;
    event_base_loopbreak(run->gateway.loop);
}

static void raise_descriptor_limit(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max < DESCRIPTORS_WANTED ? limit.rlim_max : DESCRIPTORS_WANTED;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

int gateway_run(struct error *error)
{
    struct run run = {.gateway = {.loop = event_base_new(), .spare_pipe = {-1, -1}},
                      .error = error};

    if (!run.gateway.loop || curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return error_set(error, "cannot start the gateway's libraries");
    prctl(PR_SET_NAME, "sandbox-gateway", 0, 0, 0);
    signal(SIGPIPE, SIG_IGN);
    raise_descriptor_limit();
    TAILQ_INIT(&run.gateway.listeners);
    TAILQ_INIT(&run.gateway.clients);

    error_set(error, "the gateway has no supervisor; `claude-sandbox run` starts it");
    async_channel_new(run.gateway.loop, GATEWAY_SOCKET_FD,
                      &(struct async_channel_handlers){on_message, on_close, &run});
    event_base_dispatch(run.gateway.loop);
    return -1;
}
