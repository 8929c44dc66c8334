#include "remote/remote.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "base/loop.h"
#include "base/say.h"
#include "base/text.h"
#include "probe/probe.h"
#include "protocol/async_channel.h"
#include "protocol/sidecar.h"
#include "remote/shares.h"
#include "remote/stream.h"

#define NOBODY "65534:65534"
#define STREAM_ENDED "the stream to its sidecar has ended"

struct remote {
    struct remote_options options;
    struct remote_stream *stream;
    struct async_channel *sidecar; /* NULL once we have hung up, or it has failed */
    struct error failure;
    struct shares shares;
    struct probe *probe; /* borrowed, once there is one */
    int news;            /* from the mirrors */
    struct event *news_readable;

    /* One flush is under way at a time, and serves every ticket up to `flushing`. */
    uint64_t wanted, flushing, flushed;
    bool awaits_pong;
    bool is_fetching, is_fetched;
    int *listener; /* where the one that is due goes, or NULL */
};

static void hang_up(struct remote *remote)
{
    async_channel_free(TAKE(remote->sidecar));
    remote_stream_give_up(remote->stream);
}

static void on_failure(void *context, const char *reason)
{
    struct remote *remote = context;
    const struct remote_handlers *handlers = &remote->options.handlers;

    if (!remote->sidecar)
        return;
    error_set(&remote->failure, "%s", reason);
    hang_up(remote);
    handlers->on_failure(handlers->context, remote->failure.text);
}

static void on_link(void *context, const char *loss)
{
    const struct remote *remote = context;

    remote->options.handlers.on_link(remote->options.handlers.context, loss);
}

static void on_redial_failure(void *context, const char *reason)
{
    const struct remote *remote = context;

    if (remote->options.handlers.on_redial_failure)
        remote->options.handlers.on_redial_failure(remote->options.handlers.context, reason);
}

/* Takes `fd`. */
static void order(const struct remote *remote, enum sidecar_message type, const char *place, int fd)
{
    if (remote->sidecar)
        async_channel_send(remote->sidecar, (uint16_t)type, place, strlen(place) + 1, fd_take(&fd));
    fd_close(&fd);
}

static void begin_flush(struct remote *remote)
{
    remote->flushing = remote->wanted;
    remote->awaits_pong = true;
    order(remote, SIDECAR_PING, "", -1);
    if (remote->probe)
        probe_refresh(remote->probe, false);
    SHARES_FOREACH(share, &remote->shares) {
        const bool was_written = remote->is_fetching && share->rules.flow;

        if (share->mirror)
            share->ticket = (was_written ? mirror_flush : mirror_catch_up)(share->mirror);
    }
}

static void take_stock(struct remote *remote)
{
    bool is_done = !remote->awaits_pong && (!remote->probe || probe_is_fresh(remote->probe));

    SHARES_FOREACH(share, &remote->shares) {
        if (!share->mirror)
            continue;
        const struct mirror_status status = mirror_status(share->mirror);
        if (*status.failure.text) {
            /* Every mirror meets the stream's end, and none is its cause. */
            on_failure(remote, status.failure.code == EPIPE ? STREAM_ENDED : status.failure.text);
            return;
        }
        is_done &= status.flushed >= share->ticket;
    }
    if (!is_done || remote->flushed == remote->flushing)
        return;
    remote->flushed = remote->flushing;
    if (remote->wanted > remote->flushed)
        begin_flush(remote);
    remote->options.handlers.on_news(remote->options.handlers.context);
}

static void on_news(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    eventfd_read(fd, &(eventfd_t){0});
    take_stock(context);
}

static bool on_message(void *context, struct channel_message *message)
{
    struct remote *remote = context;
    struct reader payload = reader_over(message->payload, message->length);

    if (message->type == SIDECAR_FAILED) {
        on_failure(remote, reader_string(&payload));
        return true;
    }
    if (message->type == SIDECAR_LISTENING && remote->listener) {
        *TAKE(remote->listener) = fd_take(&message->fd);
        return true;
    }
    if (message->type != SIDECAR_PONG || !remote->awaits_pong)
        return false;
    remote->awaits_pong = false;
    take_stock(remote);
    return true;
}

static void on_close(void *context, bool orderly)
{
    on_failure(context, orderly ? STREAM_ENDED : "the sidecar sent something that it never should");
}

struct remote *remote_new(const struct remote_options *options, struct error *error)
{
    struct remote *remote = xcalloc(1, sizeof *remote);
    struct remote_options for_stream = *options;
    int root;

    remote->options = *options;
    shares_init(&remote->shares, options->session_folder);
    remote->news = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    for_stream.handlers = (struct remote_handlers){.on_link = on_link,
                                                   .on_redial_failure = on_redial_failure,
                                                   .on_failure = on_failure,
                                                   .context = remote};
    remote->stream = remote_stream_new(&for_stream, &root, error);
    if (!remote->stream) {
        fd_close(&remote->news);
        free(remote);
        return NULL;
    }
    remote->sidecar = async_channel_new(
        options->loop, root, &(struct async_channel_handlers){on_message, on_close, remote});
    remote->news_readable =
        loop_watch(options->loop, remote->news, EV_READ | EV_PERSIST, on_news, remote);
    return remote;
}

void remote_free(struct remote *remote)
{
    if (!remote)
        return;
    remote_stop_mirrors(remote);
    hang_up(remote);
    remote_stream_free(remote->stream);
    loop_forget(&remote->news_readable);
    fd_close(&remote->news);
    shares_free(&remote->shares);
    free(remote);
}

void remote_keep(struct remote *remote, const char *volume, const char *archives)
{
    alloc_replace(&remote->shares.kept_volume, volume);
    alloc_replace(&remote->shares.archives, archives);
}

void remote_name_session_volume(struct remote *remote, const char *volume)
{
    alloc_replace(&remote->shares.session_volume, volume);
    order(remote, SIDECAR_REMOVE, SHARES_LASTING, -1);
    order(remote, SIDECAR_REMOVE, SIDECAR_INIT_COPY, -1);
}

void remote_share(struct remote *remote, const struct remote_share *share)
{
    shares_add(&remote->shares, share)->is_ordered = share->empty_mode != 0;
    if (share->empty_mode)
        remote_make_folder(remote, share->source, share->empty_mode);
}

/* A path that no share has is a fault of ours, which the sidecar then reports. */
static char *place_of(const struct remote *remote, const char *path)
{
    char *place = shares_locate(&remote->shares, path);

    return place ? place : xstrdup("../unshared");
}

/* Takes `fd`. */
static void order_at(const struct remote *remote, enum sidecar_message type, const char *path,
                     int fd)
{
    AUTO_FREE char *place = place_of(remote, path);

    order(remote, type, place, fd);
}

void remote_make_folder(struct remote *remote, const char *path, mode_t mode)
{
    AUTO_FREE char *place = place_of(remote, path);
    AUTO_BUF struct buf payload = {0};

    buf_add_u32(&payload, mode);
    buf_add_string(&payload, place);
    if (remote->sidecar)
        async_channel_send(remote->sidecar, SIDECAR_MAKE_FOLDER, payload.data, payload.length, -1);
}

void remote_link_init(struct remote *remote, const char *path)
{
    order_at(remote, SIDECAR_LINK_INIT, path, -1);
}

void remote_remove(struct remote *remote, const char *path)
{
    order_at(remote, SIDECAR_REMOVE, path, -1);
}

void remote_listen(struct remote *remote, const char *path, int *listener)
{
    remote->listener = listener;
    order_at(remote, SIDECAR_LISTEN, path, -1);
}

int remote_connect(struct remote *remote, const char *path, struct error *error)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(error, "cannot make a socket");
    order_at(remote, SIDECAR_HAND_OVER, path, ends[1]);
    return ends[0];
}

static void on_probe_answer(void *context)
{
    take_stock(context);
}

int remote_connect_init(struct remote *remote, const char *path, struct probe **probe,
                        struct error *error)
{
    const struct probe_handlers handlers = {on_probe_answer, on_failure, remote};
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(error, "cannot make a socket");
    order(remote, SIDECAR_PROBE, "", ends[1]);
    *probe = remote->probe = probe_new_remote(remote->options.loop, ends[0], &handlers);
    return remote_connect(remote, path, error);
}

static int start_mirror(struct remote *remote, struct share *share, struct error *error)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(error, "cannot make a socket");
    order(remote, SIDECAR_MIRROR, share->place, ends[1]);
    share->is_ordered = true;
    const struct mirror_options options = {
        .folder = share->folder,
        .only = share->only,
        .owner = remote->options.owner,
        .archive = share->archive,
        .in_place = &share->in_place,
        .breaks_locks = true,
        .inward_max = share->inward_max,
        .rules = share->rules,
        .socket = ends[0],
        .news = remote->news,
    };
    share->mirror = mirror_start(&options, error);
    return share->mirror ? 0 : error_prefix(error, "cannot mirror %s", share->folder);
}

static int start_mirrors(struct remote *remote, struct error *error)
{
    SHARES_FOREACH(share, &remote->shares) {
        if (!share->is_ordered && start_mirror(remote, share, error) < 0)
            return -1;
    }
    return 0;
}

/* The sidecar writes the sandbox's files, so it is the same user wherever that is a number. */
static const char *sidecar_user(const struct spec *sandbox)
{
    const char *user = sandbox->user;

    return !text_is_empty(user) && !user[strspn(user, "0123456789:")] ? user : NOBODY;
}

int remote_open(struct remote *remote, const struct spec *sandbox, struct error *error)
{
    const struct remote_driver *driver = remote->options.driver;
    AUTO_PLACED_SPEC struct placed_spec placed = shares_place(&remote->shares, sandbox);
    const struct sidecar_plan plan = {&placed.spec, remote->shares.kept_volume,
                                      sidecar_user(sandbox), remote->options.link_timeout_s,
                                      remote->shares.session_volume};
    struct remote_transport transport;

    /* First, so that they look at our folders while the engine works. */
    if (start_mirrors(remote, error) < 0 ||
        driver->open(remote->options.driver_state, &plan, &transport, error) < 0)
        return -1;
    remote_stream_connect(remote->stream, transport);
    return driver->prepare ? driver->prepare(remote->options.driver_state, error) : 0;
}

char *remote_create(struct remote *remote, const struct spec *spec, struct strv *warnings,
                    struct error *error)
{
    AUTO_PLACED_SPEC struct placed_spec placed = shares_place(&remote->shares, spec);

    if (start_mirrors(remote, error) < 0 || remote_await_flush(remote, error) < 0)
        return NULL;
    /* cppcheck-suppress returnDanglingLifetime ; the id is a copy */
    return remote->options.driver->create(remote->options.driver_state, &placed.spec, warnings,
                                          error);
}

const struct remote_terms *remote_terms(const struct remote *remote)
{
    static const struct remote_terms none;

    if (!remote || !remote->options.driver->terms)
        return &none;
    return remote->options.driver->terms(remote->options.driver_state);
}

int remote_start(struct remote *remote, const char *id, struct error *error)
{
    return remote->options.driver->start(remote->options.driver_state, id, error);
}

void remote_act(struct remote *remote, const char *id, enum remote_action action,
                engine_handler *handler, void *context)
{
    remote->options.driver->act(remote->options.driver_state, id, action, handler, context);
}

uint64_t remote_flush(struct remote *remote)
{
    remote->wanted++;
    if (remote->flushing == remote->flushed)
        begin_flush(remote);
    return remote->wanted;
}

bool remote_has_flushed(const struct remote *remote, uint64_t ticket)
{
    return remote->flushed >= ticket;
}

uint64_t remote_flush_share(struct remote *remote, const char *path)
{
    const struct share *share = shares_find(&remote->shares, path);

    return share && share->mirror ? mirror_flush(share->mirror) : 0;
}

bool remote_has_flushed_share(const struct remote *remote, const char *path, uint64_t ticket)
{
    const struct share *share = shares_find(&remote->shares, path);

    return !share || !share->mirror || mirror_status(share->mirror).flushed >= ticket;
}

int remote_await_flush(struct remote *remote, struct error *error)
{
    const struct remote_handlers *handlers = &remote->options.handlers;
    const uint64_t ticket = remote_flush(remote);

    while (!remote_has_flushed(remote, ticket)) {
        if (!remote->sidecar)
            return error_set(error, "%s", remote->failure.text);
        if (!handlers->wait(handlers->context))
            return error_set(error, "the files were still on their way");
    }
    return 0;
}

int64_t remote_bytes_left(const struct remote *remote)
{
    int64_t left = 0;

    SHARES_FOREACH(share, &remote->shares)
        left += share->mirror ? mirror_status(share->mirror).bytes_left : 0;
    return left;
}

int remote_fetch(struct remote *remote, struct error *error)
{
    remote->is_fetching = true;
    remote->is_fetched = remote_await_flush(remote, error) == 0;
    if (!remote->is_fetched)
        return -1;
    /* This is no failure, or a file that can never be read would bar every later session. */
    SHARES_FOREACH(share, &remote->shares) {
        if (!share->mirror)
            continue;
        const struct mirror_status status = mirror_status(share->mirror);

        if (status.unfetched > 0) {
            say("not fetched from the sandbox (%zu in all): %s/%s", status.unfetched, share->folder,
                status.example.text);
            remote->is_fetched = false;
        }
    }
    return 0;
}

bool remote_is_fetched(const struct remote *remote)
{
    return remote->is_fetched;
}

void remote_stop_mirrors(struct remote *remote)
{
    remote->listener = NULL;
    SHARES_FOREACH(share, &remote->shares) {
        if (share->mirror)
            mirror_free(TAKE(share->mirror));
    }
}

int remote_close(struct remote *remote, const char *id, struct error *error)
{
    remote_stop_mirrors(remote);
    hang_up(remote);
    return remote->options.driver->remove(remote->options.driver_state, id, error);
}

bool remote_is_cut_off(const struct remote *remote)
{
    return remote_stream_is_missed(remote->stream);
}

int64_t remote_round_trip_ms(const struct remote *remote)
{
    return remote_stream_round_trip_us(remote->stream) / 1000;
}
