#include "gateway/process.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "gateway/confinement.h"
#include "gateway/core/supervisor_channel.h"
#include "gateway/dns/server.h"
#include "gateway/http/transaction.h"
#include "gateway/libraries.h"
#include "gateway/listener.h"
#include "gateway/tls/ca.h"
#include "gateway/upstream/transfer.h"
#include "protocol/async_channel.h"

/* A tunnel takes two sockets and, while it is behind, two pipes. The model has as many places. */
#define DESCRIPTORS_WANTED (8 * GATEWAY_ALL_CLIENTS_MAX)

struct gateway_process {
    struct gateway gateway;
    struct error *error;
    bool draining; /* from GATEWAY_DRAIN until it is answered */
};

static bool set_up(struct gateway *gateway, struct channel_message *message, struct error *error)
{
    AUTO_JSON cJSON *setup = cJSON_ParseWithLength(message->payload, message->length);
    AUTO_BUF struct buf certificate = {0};

    gateway_config_from_json(&gateway->config, setup);
    gateway->policy.open = json_flag(setup, "open");
    read_budget_renew(&gateway->read_budget, gateway->config.read_budget);
    gateway->dns = dns_server_new();
    gateway->upstream = upstream_new(gateway, fd_take(&message->fd));
    gateway->ca = ca_new(error);
    if (!gateway->ca || confinement_enter(gateway->config.spool_folder, error) < 0)
        return false;
    ca_export(gateway->ca, &certificate);
    supervisor_channel_send(GATEWAY_READY, &certificate, -1);
    return true;
}

static bool add_rules(struct gateway *gateway, struct reader *payload, struct error *error)
{
    while (payload->left > 0) {
        struct rule_attributes attributes = {.kind = (enum policy_rule_kind)reader_u16(payload)};

        attributes.listed = reader_u16(payload);
        attributes.binding = reader_u16(payload);
        if (host_policy_add_text(&gateway->policy, reader_string(payload), attributes, error) < 0)
            return false;
    }
    return true;
}

static bool is_open_without(const struct gateway_client *client, const struct policy_rule *revoked)
{
    const struct host_decision now =
        host_policy_decide(&client->gateway->policy, client->host, client->to.port);

    return now.rule && !now.rule->methods && now.rule->attributes.kind >= revoked->attributes.kind;
}

/* A tunnel, a WebSocket or a call is judged only once, so it would outlast the rule. */
static bool revoke_rule(struct gateway *gateway, uint32_t index)
{
    if (index >= gateway->policy.count)
        return false;
    struct policy_rule *rule = gateway->policy.rules[index];

    rule->revoked = true;
    for (struct gateway_client *next, *client = TAILQ_FIRST(&gateway->clients); client;
         client = next) {
        next = TAILQ_NEXT(client, queue);
        if (client->to.decision.rule == rule && !is_open_without(client, rule))
            client_close(client);
    }
    return true;
}

/* Returns whether it is done. Nothing else stays open, so no request outlives its sender. */
static bool drain(const struct gateway *gateway)
{
    for (struct gateway_client *next, *client = TAILQ_FIRST(&gateway->clients); client;
         client = next) {
        next = TAILQ_NEXT(client, queue);
        if (!client_is_sending(client))
            client_close(client);
    }
    return gateway->client_count == 0 && !listener_has_backlog(gateway);
}

/* Leaves by _exit: our confinement forbids what exit handlers do, and nothing here outlives us. */
static _Noreturn void stop(const struct gateway_process *process)
{
    for (struct gateway_client *client; (client = TAILQ_FIRST(&process->gateway.clients));) {
        if (process->draining && client_is_sending(client)) {
            access_log_fail(&client->log_entry, GATEWAY_CUT_SHORT);
            client->unreported = true;
        }
        client_close(client);
    }
    _exit(0);
}

static bool on_message(void *context, struct channel_message *message)
{
    struct gateway_process *process = context;
    struct gateway *gateway = &process->gateway;
    struct reader payload = reader_over(message->payload, message->length);

    switch (message->type) {
    case GATEWAY_SETUP:
        return set_up(gateway, message, process->error);
    case GATEWAY_RULES:
        return add_rules(gateway, &payload, process->error);
    case GATEWAY_REVOKE:
        return revoke_rule(gateway, reader_u32(&payload));
    case GATEWAY_RENEW:
        read_budget_renew(&gateway->read_budget, gateway->config.read_budget);
        return true;
    case GATEWAY_LISTENER:
        listener_add(gateway, &payload, fd_take(&message->fd));
        return true;
    case GATEWAY_NEEDLES:
        strv_free(&gateway->config.sign_in_needles);
        while (payload.left > 0 && !payload.failed)
            strv_add(&gateway->config.sign_in_needles, reader_string(&payload));
        return !payload.failed;
    case GATEWAY_ADMISSION:
    case GATEWAY_GRANT:
    case GATEWAY_PROGRESS:
    case GATEWAY_ANSWER:
    case GATEWAY_FAIL:
        http_transaction_take_decision(gateway, (enum gateway_message)message->type, &payload);
        return true;
    case GATEWAY_DRAIN:
        process->draining = true;
        return true;
    case GATEWAY_STOP:
        stop(process);
    default:
        return false;
    }
}

static void on_close(void *context, bool orderly)
{
    const struct gateway_process *process = context;

    (void)orderly;
    event_base_loopbreak(process->gateway.loop);
}

static void raise_descriptor_limit(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max < DESCRIPTORS_WANTED ? limit.rlim_max : DESCRIPTORS_WANTED;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static void serve(struct gateway_process *process)
{
    struct event_base *loop = process->gateway.loop;

    while (event_base_loop(loop, EVLOOP_ONCE) == 0 && !event_base_got_break(loop)) {
        if (process->draining && drain(&process->gateway)) {
            process->draining = false;
            supervisor_channel_send(GATEWAY_DRAINED, &(struct buf){0}, -1);
        }
    }
}

int gateway_process_run(struct error *error)
{
    struct gateway_process process = {.gateway = {.loop = event_base_new(), .spare_pipe = {-1, -1}},
                                      .error = error};

    if (!process.gateway.loop || !libraries_start())
        return error_set(error, "cannot start the gateway's libraries");
    prctl(PR_SET_NAME, "sandbox-gateway", 0, 0, 0);
    signal(SIGPIPE, SIG_IGN);
    raise_descriptor_limit();
    TAILQ_INIT(&process.gateway.clients);

    error_set(error, "the gateway has no supervisor; `claude-sandbox run` starts it");
    async_channel_new(process.gateway.loop, GATEWAY_SOCKET_FD,
                      &(struct async_channel_handlers){on_message, on_close, &process});
    serve(&process);
    return -1;
}
