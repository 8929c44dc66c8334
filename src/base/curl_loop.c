#include "base/curl_loop.h"

#include "base/alloc.h"

enum {
    READS_PER_TURN = 16
};

static void collect(const struct curl_loop *loop)
{
    int waiting;

    for (const CURLMsg *message; (message = curl_multi_info_read(loop->multi, &waiting));) {
        char *transfer = NULL;

        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
        loop->on_done(transfer, message->data.result);
    }
}

static void on_ready(evutil_socket_t fd, short what, void *context)
{
    struct curl_loop *loop = context;
    const int ready =
        (what & EV_READ ? CURL_CSELECT_IN : 0) | (what & EV_WRITE ? CURL_CSELECT_OUT : 0);
    int running, turn = 0;

    /* libcurl reads one TLS record a call, and a turn of the loop for each would be slow. */
    do {
        loop->flowing = false;
        curl_multi_socket_action(loop->multi, what & EV_TIMEOUT ? CURL_SOCKET_TIMEOUT : fd, ready,
                                 &running);
    } while (loop->flowing && (what & EV_READ) && ++turn < READS_PER_TURN);
    collect(loop);
}

static int watch_socket(CURL *easy, curl_socket_t fd, int wanted, void *context, void *watched)
{
    struct curl_loop *loop = context;

    (void)easy;
    if (watched)
        event_free(watched);
    if (wanted == CURL_POLL_REMOVE)
        return 0;
    const int what = EV_PERSIST | (wanted & CURL_POLL_IN ? EV_READ : 0) |
                     (wanted & CURL_POLL_OUT ? EV_WRITE : 0);
    struct event *event = loop_event(loop->base, fd, (short)what, on_ready, loop);
    curl_multi_assign(loop->multi, fd, event);
    return event_add(event, NULL);
}

static int watch_time(CURLM *multi, long milliseconds, void *context)
{
    const struct curl_loop *loop = context;

    (void)multi;
    if (milliseconds < 0)
        event_del(loop->timer);
    else
        loop_arm(loop->timer, milliseconds);
    return 0;
}

void curl_loop_open(struct curl_loop *loop, struct event_base *base,
                    void (*on_done)(void *transfer, CURLcode result))
{
    *loop = (struct curl_loop){
        .base = base,
        .multi = curl_multi_init(),
        .timer = loop_timer(base, on_ready, loop),
        .on_done = on_done,
    };
    if (!loop->multi)
        alloc_fail();
    curl_multi_setopt(loop->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(loop->multi, CURLMOPT_SOCKETDATA, loop);
    curl_multi_setopt(loop->multi, CURLMOPT_TIMERFUNCTION, watch_time);
    curl_multi_setopt(loop->multi, CURLMOPT_TIMERDATA, loop);
}

void curl_loop_close(struct curl_loop *loop)
{
    curl_multi_cleanup(TAKE(loop->multi));
    loop_forget(&loop->timer);
}
