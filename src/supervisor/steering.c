#include "supervisor/steering.h"

#include <stdlib.h>
#include <string.h>

#include "base/host_rule.h"
#include "probe/probe.h"
#include "protocol/init.h"
#include "session/reach.h"
#include "supervisor/freezer.h"
#include "supervisor/port_forward.h"

enum {
    OFFERED_MAX = 256,
    LISTING_PATIENCE_MS = 1000, /* after which the last list is better than none */
};

static int check_running(const struct supervisor *supervisor, struct error *error)
{
    if (supervisor->state < SESSION_RUNNING)
        return error_set(error, "the session is still starting; try again when it runs");
    return supervisor->state >= SESSION_ENDING ? error_set(error, "the session is ending") : 0;
}

/* Answers once the sandbox is frozen. `paused` says whether this call did it. */
static int on_pause(void *state, struct control_call *call, struct error *error)
{
    struct supervisor *supervisor = state;
    const enum freezer_state before = freezer_state(supervisor);

    if (check_running(supervisor, error) < 0)
        return -1;
    if (!call->repeated && (before == FREEZER_THAWED || before == FREEZER_THAWING)) {
        json_set_flag(call->reply, "paused", true);
        freezer_pause(supervisor, "you asked for it");
    }
    return freezer_state(supervisor) == FREEZER_FREEZING ? CONTROL_PENDING : 0;
}

/* `outside` is the host's port, or 0 for any. Returns NULL if it is not published so. */
static char *url_of(const cJSON *published, int64_t inside, int64_t outside)
{
    JSON_FOREACH(entry, published) {
        const char *address = json_text_or(entry, "address", "");
        const char *port = json_text_or(entry, "port", "");

        if (json_integer(entry, "inside") == inside &&
            (outside == 0 || strtol(port, NULL, 10) == outside))
            return strchr(address, ':') ? xasprintf("http://[%s]:%s", address, port)
                                        : xasprintf("http://%s:%s", address, port);
    }
    return NULL;
}

static bool reply_with_url(const struct supervisor *supervisor, struct control_call *call)
{
    AUTO_JSON cJSON *published = port_forward_published(supervisor->ports);
    AUTO_FREE char *url = url_of(published, json_integer(call->request, "port"),
                                 json_integer(call->request, "outside"));

    json_set_text(call->reply, "url", url);
    return url != NULL;
}

static int on_publish(void *state, struct control_call *call, struct error *error)
{
    const struct supervisor *supervisor = state;
    const int64_t inside = json_integer(call->request, "port");
    const int64_t outside = json_integer(call->request, "outside");

    if (check_running(supervisor, error) < 0)
        return -1;
    if (inside < 1 || inside > UINT16_MAX || outside < 0 || outside > UINT16_MAX)
        return error_set(error, "the request names no port");
    if (reply_with_url(supervisor, call))
        return 0;
    if (port_forward_publish(supervisor->ports, (uint16_t)inside, (uint16_t)outside, error) < 0)
        return -1;
    reply_with_url(supervisor, call);
    return 0;
}

/* These have a listener of ours inside: the gateway's, or one that stands for the host's port. */
static bool is_ours(const struct strv *host_ports, uint16_t port)
{
    AUTO_FREE char *text = xasprintf("%u", port);

    return port == WIRE_DNS_PORT || port == PORT_HTTPS || strv_contains(host_ports, text);
}

/* `inside` has each `port` that is `listening` or has a `url`; `host` those open to the sandbox. */
static int on_open_ports(void *state, struct control_call *call, struct error *error)
{
    const struct supervisor *supervisor = state;
    const struct strv *host_ports = port_forward_host_ports(supervisor->ports);
    struct probe *probe = supervisor->session.probe;
    struct port_set listening = {0}, public = {0};

    if (check_running(supervisor, error) < 0)
        return -1;
    if (!call->repeated)
        probe_refresh(probe, true);
    if (!probe_is_fresh(probe) && call->waited_ms < LISTING_PATIENCE_MS)
        return CONTROL_PENDING;
    AUTO_JSON cJSON *published = port_forward_published(supervisor->ports);
    cJSON *inside = json_set(call->reply, "inside", cJSON_CreateArray());
    size_t offered = 0;

    probe_listeners(probe, &listening);
    JSON_FOREACH(entry, published)
        port_set_add(&public, (uint16_t)json_integer(entry, "inside"));
    for (uint16_t port = 1; port != 0; port++) {
        if (!port_set_has(&public, port) && (!port_set_has(&listening, port) ||
                                             is_ours(host_ports, port) || offered++ >= OFFERED_MAX))
            continue;
        AUTO_FREE char *url = url_of(published, port, 0);
        cJSON *entry = cJSON_CreateObject();
        json_set_integer(entry, "port", port);
        json_set_flag(entry, "listening", port_set_has(&listening, port));
        json_set_text(entry, "url", url);
        cJSON_AddItemToArray(inside, entry);
    }
    json_set_texts(call->reply, "host", strv_array(host_ports));
    return 0;
}

/* A client has a PATH of its own, which we have not trimmed, and must run no program from these. */
static int list_writable(void *state, struct control_call *call, struct error *error)
{
    const struct session *session = &((const struct supervisor *)state)->session;
    AUTO_STRV struct strv folders = {0};

    (void)error;
    reach_list(&session->spec, session->project, REACH_WRITE, &folders);
    json_set_texts(call->reply, "writable", strv_array(&folders));
    return 0;
}

const struct control_verb steering_verbs[] = {
    {"pause", on_pause},         {"publish", on_publish},        {"open-ports", on_open_ports},
    {"activity", list_writable}, {"paste-begin", list_writable}, {0},
};
