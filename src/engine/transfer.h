/* One request to the engine, as a transfer of libcurl's. */
#ifndef ENGINE_TRANSFER_H
#define ENGINE_TRANSFER_H

#include <curl/curl.h>

#include "engine/engine.h"

/* Start from the first two fields. */
struct engine_transfer {
    const struct engine *engine;
    CURL *curl;
    struct curl_slist *headers;
    char *json;
    struct buf body;
    bool (*on_progress)(void *context, const cJSON *message);
    void *context;
};

/* A non-blocking connection for the caller to close, or -1. */
int engine_transfer_dial(const struct engine *engine, struct error *error);
/*
 * Sets the request up; the caller performs it. A timeout of 0 is none. Of the request, only `tar`
 * and `reply_headers` must last.
 */
void engine_transfer_prepare(struct engine_transfer *transfer, const struct engine_request *request,
                             long timeout_s);
/* What became of it, as engine_call() gives it. */
int engine_transfer_result(const struct engine_transfer *transfer, CURLcode result, cJSON **reply,
                           struct error *error);
/* All but `curl`. */
void engine_transfer_free(struct engine_transfer *transfer);

/* The two ways to fail, in words. Both return -1. */
int engine_transfer_unreachable(const struct engine *engine, CURLcode result, struct error *error);
int engine_transfer_refused(long status, const char *body, struct error *error);

#endif
