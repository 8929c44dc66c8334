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

void client_log_stall(struct access_log_entry *log_entry, int64_t milliseconds)
{
    AUTO_FREE char *reason =
        xasprintf("too little moved in %s", units_duration(milliseconds / 1000).text);

    access_log_fail(log_entry, reason);
}

static void on_deadline(evutil_socket_t fd, short what, void *context)
{
    struct gateway_client *client = context;

    (void)fd;
    (void)what;
    client_log_stall(&client->log_entry, client->idle_ms);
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

bool client_is_sending(const struct gateway_client *client)
{
    return client->is_sending && client->is_sending(client->server);
}

void client_close(struct gateway_client *client)
{
    struct gateway *gateway = client->gateway;

    if (client->release)
        client->release(client->server);
    if (client->unreported)
        supervisor_channel_report(access_log_event(&client->log_entry, "connection", &client->to));
    TAILQ_REMOVE(&gateway->clients, client, queue);
    gateway->places[client->for_provider] -= client->places;
    event_free(client->deadline);
    close(client->fd);
    free(client->log_entry.reason);
    free(client);
    /* What a crowd of connections or streams took would otherwise stay with us to the end. */
    if (--gateway->client_count <= CROWD / 2 && gateway->crowded) {
        gateway->crowded = false;
        malloc_trim(0);
    }
}

static bool is_providers(const struct gateway_client *client)
{
    return client->to.decision.access == ACCESS_MODEL ||
           client->to.decision.access == ACCESS_SIGN_IN;
}

static bool evict_rival(const struct gateway_client *claimant)
{
    struct gateway_client *client;

    TAILQ_FOREACH(client, &claimant->gateway->clients, queue) {
        if (client != claimant && client->for_provider == claimant->for_provider &&
            client->idle_ms > 0) {
            access_log_fail(&client->log_entry, "it was idle, and 1,024 connections were open");
            client_close(client);
            return true;
        }
    }
    return false;
}

bool client_take_place(struct gateway_client *client)
{
    size_t *taken = &client->gateway->places[client->for_provider];

    if (*taken == GATEWAY_CLIENTS_MAX && !evict_rival(client))
        return false;
    ++*taken;
    client->gateway->crowded |= ++client->places > CROWD;
    return true;
}

bool client_admit(struct gateway_client *newcomer)
{
    newcomer->for_provider = is_providers(newcomer);
    if (client_take_place(newcomer))
        return true;
    access_log_block(&newcomer->log_entry, CLIENT_NO_PLACE, NULL);
    return false;
}
