#include "gateway/core/client.h"

#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/socket.h"
#include "gateway/core/supervisor_channel.h"
#include "protocol/gateway.h"

enum {
    CROWD = 32
};

static void on_deadline(evutil_socket_t fd, short what, void *context)
{
    struct gateway_client *client = context;
    AUTO_FREE char *reason =
        xasprintf("too little moved in %s", units_duration(client->idle_ms / 1000).text);

    (void)fd;
    (void)what;
    access_log_fail(&client->log_entry, reason);
    client_close(client);
}

struct gateway_client *client_new(struct gateway *gateway, int fd)
{
    struct gateway_client *client = xcalloc(1, sizeof *client);

    client->gateway = gateway;
    client->fd = fd;
    client->to.host = client->host;
    client->deadline = loop_timer(gateway->loop, on_deadline, client);
    TAILQ_INSERT_TAIL(&gateway->clients, client, queue);
    gateway->crowded |= ++gateway->client_count > CROWD;
    return client;
}

void client_idle(struct gateway_client *client, int64_t milliseconds)
{
    client->idle_ms = milliseconds;
    loop_arm(client->deadline, milliseconds);
    TAILQ_REMOVE(&client->gateway->clients, client, queue);
    TAILQ_INSERT_TAIL(&client->gateway->clients, client, queue);
}

void client_busy(struct gateway_client *client)
{
    client->idle_ms = 0;
    event_del(client->deadline);
}

void client_mark_broken(const struct gateway_client *client)
{
    socket_reset_on_close(client->fd);
}

void client_close(struct gateway_client *client)
{
    struct gateway *gateway = client->gateway;

    if (client->release)
        client->release(client->server);
    if (client->unreported)
        supervisor_channel_report(access_log_event(&client->log_entry, "connection", &client->to));
    TAILQ_REMOVE(&gateway->clients, client, queue);
    event_free(client->deadline);
    close(client->fd);
    free(client->log_entry.reason);
    free(client);
    /* What a crowd of connections took would otherwise stay with us to the session's end. */
    if (--gateway->client_count == CROWD / 2 && gateway->crowded) {
        gateway->crowded = false;
        malloc_trim(0);
    }
}

static bool is_providers(const struct gateway_client *client)
{
    return client->to.decision.access == ACCESS_MODEL ||
           client->to.decision.access == ACCESS_SIGN_IN;
}

bool client_admit(struct gateway_client *newcomer)
{
    struct gateway_client *client, *longest_idle = NULL;
    size_t rivals = 0;

    newcomer->for_provider = is_providers(newcomer);
    if (newcomer->gateway->client_count <= GATEWAY_CLIENTS_MAX)
        return true;
    TAILQ_FOREACH(client, &newcomer->gateway->clients, queue) {
        if (client == newcomer || client->for_provider != newcomer->for_provider)
            continue;
        rivals++;
        if (!longest_idle && client->idle_ms > 0)
            longest_idle = client;
    }
    if (rivals < GATEWAY_CLIENTS_MAX)
        return true;
    if (!longest_idle) {
        access_log_block(&newcomer->log_entry, "1,024 connections are in use already", NULL);
        return false;
    }
    access_log_fail(&longest_idle->log_entry, "it was idle, and 1,024 connections were open");
    client_close(longest_idle);
    return true;
}
