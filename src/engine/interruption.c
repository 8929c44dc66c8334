#include "engine/interruption.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>

enum {
    GRACE_S = 2,
    SECOND_US = 1000000,
};

static bool is_interrupted(int64_t waited_s)
{
    sigset_t pending;

    return waited_s >= GRACE_S && sigpending(&pending) == 0 &&
           (sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM));
}

/* libcurl calls this about once a second while nothing moves. */
static int on_progress(void *curl, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                       curl_off_t sent)
{
    curl_off_t waited_us = 0;

    (void)to_get, (void)got, (void)to_send, (void)sent;
    curl_easy_getinfo(curl, CURLINFO_TOTAL_TIME_T, &waited_us);
    return is_interrupted(waited_us / SECOND_US);
}

void interruption_watch(const struct engine *engine, CURL *curl)
{
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, (long)!engine->interruptible);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, curl);
}

bool interruption_await(const struct engine *engine, int fd)
{
    for (int waited_s = 0; waited_s < engine->timeout_s; waited_s++) {
        if (engine->interruptible && is_interrupted(waited_s)) {
            errno = EINTR;
            return false;
        }
        if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 1000) > 0)
            return true;
    }
    errno = ETIMEDOUT;
    return false;
}
