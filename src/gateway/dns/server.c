#include "gateway/dns/server.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/record.h"
#include "base/text.h"
#include "gateway/core/supervisor_channel.h"
#include "gateway/dns/fake_ip.h"
#include "gateway/parse/dns_message.h"
#include "gateway/policy/leak_search.h"
#include "protocol/inside_socket.h"

enum {
    QUERY_MAX = 1232, /* a longer datagram is cut short, and a connection with one is closed */
    DATAGRAMS_PER_TURN = 32,
    LENGTH_SIZE = 2,
};

struct dns_server {
    struct fake_ip_pool fake_ips;
    /* Resolvers ask for both kinds of address, which is one lookup to a reader of the log. */
    struct {
        char name[HOST_NAME_SIZE];
        uint16_t type;
    } unpaired_lookup;
};

struct tcp_client {
    struct gateway_client *client;
    struct event *readable;
    struct buf input;
};

struct dns_server *dns_server_new(void)
{
    return xcalloc(1, sizeof(struct dns_server));
}

const char *dns_server_name_at(const struct dns_server *server, uint32_t address)
{
    return fake_ip_name(&server->fake_ips, address);
}

/* Whether this query is the second of an A and AAAA pair. */
static bool completes_pair(struct dns_server *server, const char *name, uint16_t type)
{
    const uint16_t first = server->unpaired_lookup.type;
    const bool pairs = text_equal(server->unpaired_lookup.name, name) &&
                       ((first == DNS_TYPE_A && type == DNS_TYPE_AAAA) ||
                        (first == DNS_TYPE_AAAA && type == DNS_TYPE_A));

    snprintf(server->unpaired_lookup.name, HOST_NAME_SIZE, "%.253s", name);
    server->unpaired_lookup.type = pairs ? 0 : type;
    return pairs;
}

static void report(const char *name, const struct host_decision *decision, uint32_t address,
                   const struct leak *leak)
{
    cJSON *event = record_new("dns", "lookup");

    json_set_text(event, "name", name);
    json_set_text(event, "verdict", address ? "allowed" : "blocked");
    json_set_text(event, "rule", decision->rule ? decision->rule->text : NULL);
    if (address)
        json_set_text(event, "address", address_format_v4(address).text);
    json_set_text(event, "reason", decision->reason);
    json_set_text(event, "finding", leak ? leak->finding : NULL);
    supervisor_channel_report(event);
}

/* Appends the reply. False for a malformed query, which gets none. */
static bool answer(struct gateway *gateway, const void *bytes, size_t count, struct buf *reply)
{
    struct host_decision decision = {.reason = "not a host name"};
    struct dns_query query;
    char name[HOST_NAME_SIZE];
    uint32_t address = 0;

    if (!dns_parse_query(bytes, count, &query))
        return false;
    const bool valid = host_name_normalize(query.name, strlen(query.name), name);
    const struct leak *leak =
        leak_search_through(leak_search_start(&gateway->config), query.name, strlen(query.name));

    if (leak) {
        decision.reason = leak->refusal;
    } else if (valid && (text_equal(name, "localhost") || text_ends(name, ".localhost"))) {
        decision.reason = "the sandbox's own loopback";
        address = INADDR_LOOPBACK;
    } else if (valid) {
        decision = host_policy_decide_name(&gateway->policy, name);
        address = decision.access != ACCESS_NONE ? fake_ip_for(&gateway->dns->fake_ips, name) : 0;
    }
    if (!completes_pair(gateway->dns, query.name, query.type))
        report(valid ? name : query.name, &decision, address, leak);
    dns_write_reply(reply, &query, address);
    return true;
}

bool dns_server_answer_datagrams(struct gateway *gateway, int fd)
{
    for (int turn = 0; turn < DATAGRAMS_PER_TURN; turn++) {
        AUTO_BUF struct buf reply = {0};
        struct sockaddr_in peer;
        char query[QUERY_MAX];
        const ssize_t got = inside_socket_receive(fd, query, sizeof query, &peer);

        if (got < 0)
            return errno != EPIPE;
        if (answer(gateway, query, (size_t)got, &reply))
            inside_socket_send(fd, reply.data, reply.length, &peer);
    }
    return true;
}

/* False once the client is of no more use. One that does not read its replies is dropped. */
static bool answer_waiting(struct tcp_client *tcp)
{
    for (;;) {
        struct reader input = reader_over(tcp->input.data, tcp->input.length);
        const size_t length = reader_u16(&input);
        const uint8_t *query = reader_bytes(&input, length);
        AUTO_BUF struct buf reply = {0}, framed = {0};

        if (!query)
            return length <= QUERY_MAX;
        if (!answer(tcp->client->gateway, query, length, &reply))
            return false;
        buf_drop(&tcp->input, LENGTH_SIZE + length);
        buf_add_u16(&framed, (uint16_t)reply.length);
        buf_add(&framed, reply.data, reply.length);
        if (send(tcp->client->fd, framed.data, framed.length, 0) != (ssize_t)framed.length)
            return false;
        client_idle(tcp->client, CLIENT_OPENING_MS);
    }
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    struct tcp_client *tcp = context;
    const ssize_t got = recv(fd, buf_reserve(&tcp->input, QUERY_MAX), QUERY_MAX, 0);

    (void)what;
    if (got < 0 && errno == EAGAIN)
        return;
    if (got > 0)
        buf_commit(&tcp->input, (size_t)got);
    if (got <= 0 || !answer_waiting(tcp))
        client_close(tcp->client);
}

static void release(void *server)
{
    struct tcp_client *tcp = server;

    event_free(tcp->readable);
    buf_free(&tcp->input);
    free(tcp);
}

void dns_server_serve(struct gateway_client *client)
{
    struct tcp_client *tcp = xcalloc(1, sizeof *tcp);

    tcp->client = client;
    tcp->readable =
        loop_event(client->gateway->loop, client->fd, EV_READ | EV_PERSIST, on_readable, tcp);
    event_add(tcp->readable, NULL);
    client->server = tcp;
    client->release = release;
    client_idle(client, CLIENT_OPENING_MS);
}
