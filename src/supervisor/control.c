/* The supervisor's side of the control socket. Only the user can reach it. */
#include "supervisor/control.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "base/socket.h"
#include "base/text.h"
#include "protocol/async_channel.h"

struct binding {
    const char *verb;
    control_handler *handler;
    void *context;
};

struct caller {
    LIST_ENTRY(caller) list;
    struct control *control;
    struct async_channel *link;
};

struct control {
    struct event_base *loop;
    int listener;
    struct event *incoming;
    struct binding *bindings;
    size_t binding_count;
    LIST_HEAD(, caller) callers;
    struct channel_message *current;
};

static int answer(const struct control *control, const cJSON *call, cJSON *reply,
                  struct error *error)
{
    const char *verb = json_text_or(call, "verb", "");
    bool known = false;

    for (size_t i = 0; i < control->binding_count; i++) {
        const struct binding binding = control->bindings[i];
        if (!text_equal(binding.verb, verb))
            continue;
        if (binding.handler(binding.context, json_get(call, "request"), reply, error) < 0)
            return -1;
        known = true;
    }
    return known ? 0 : error_set(error, "this session cannot \"%s\" now", verb);
}

static bool on_call(void *context, struct channel_message *message)
{
    const struct caller *caller = context;
    AUTO_JSON cJSON *call = cJSON_ParseWithLength(message->payload, message->length);
    AUTO_JSON cJSON *envelope = cJSON_CreateObject();
    struct error error;

    caller->control->current = message;
    if (answer(caller->control, call, json_set(envelope, "reply", cJSON_CreateObject()), &error) <
        0)
        json_set_text(envelope, "error", error.text);
    caller->control->current = NULL;
    async_channel_send_json(caller->link, 0, envelope, -1);
    return true;
}

static void on_hang_up(void *context, bool orderly)
{
    struct caller *caller = context;

    (void)orderly;
    LIST_REMOVE(caller, list);
    async_channel_free(caller->link);
    free(caller);
}

static void on_incoming(evutil_socket_t listener, short what, void *context)
{
    struct control *control = context;
    const int fd = socket_accept(listener);

    (void)what;
    if (fd < 0)
        return;
    struct caller *caller = xcalloc(1, sizeof *caller);
    caller->control = control;
    caller->link = async_channel_new(control->loop, fd,
                                     &(struct async_channel_handlers){on_call, on_hang_up, caller});
    LIST_INSERT_HEAD(&control->callers, caller, list);
}

struct control *control_open(struct event_base *loop, const char *folder, struct error *error)
{
    AUTO_CLOSE int place = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    const int listener = place < 0 ? -1 : socket_listen_in(place, CONTROL_SOCKET);

    if (listener < 0) {
        error_errno(error, "cannot make a socket in %s", folder);
        return NULL;
    }
    struct control *control = xcalloc(1, sizeof *control);
    control->loop = loop;
    control->listener = listener;
    control->incoming = event_new(loop, listener, EV_READ | EV_PERSIST, on_incoming, control);
    event_add(control->incoming, NULL);
    return control;
}

void control_free(struct control *control)
{
    if (!control)
        return;
    for (struct caller *next, *caller = LIST_FIRST(&control->callers); caller; caller = next) {
        next = LIST_NEXT(caller, list);
        on_hang_up(caller, true);
    }
    event_free(control->incoming);
    fd_close(&control->listener);
    free(control->bindings);
    free(control);
}

void control_on(struct control *control, const char *verb, control_handler *handler, void *context)
{
    control->bindings =
        xreallocarray(control->bindings, control->binding_count + 1, sizeof *control->bindings);
    control->bindings[control->binding_count++] = (struct binding){verb, handler, context};
}

void control_forget(struct control *control, const void *context)
{
    for (size_t i = 0; control && i < control->binding_count; i++) {
        if (control->bindings[i].context == context)
            control->bindings[i].verb = NULL;
    }
}

int control_take_fd(struct control *control)
{
    return control->current ? fd_take(&control->current->fd) : -1;
}
