/* Runs libcurl's transfers on the event loop. */
#ifndef BASE_CURL_LOOP_H
#define BASE_CURL_LOOP_H

#include <curl/curl.h>
#include <stdbool.h>

#include "base/loop.h"

struct curl_loop {
    struct event_base *base;
    CURLM *multi;
    struct event *timer;
    bool flowing; /* a write callback sets this when more is likely to be waiting */
    /* With the transfer's CURLOPT_PRIVATE. */
    void (*on_done)(void *transfer, CURLcode result);
};

void curl_loop_open(struct curl_loop *loop, struct event_base *base,
                    void (*on_done)(void *transfer, CURLcode result));
/* Remove its transfers first. */
void curl_loop_close(struct curl_loop *loop);

#endif
