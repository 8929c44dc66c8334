#include "engine/async.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/queue.h>

#include "base/curl_loop.h"
#include "engine/transfer.h"

struct call {
    LIST_ENTRY(call) list;
    struct engine_async *async;
    struct engine_transfer transfer;
    cJSON **reply;
    engine_handler *handler;
    void *context;
};

struct engine_async {
    const struct engine *engine;
    struct curl_loop loop;
    LIST_HEAD(, call) calls;
};

struct awaited {
    bool done;
    int result;
    struct error *error;
};

static void call_free(struct call *call)
{
    LIST_REMOVE(call, list);
    curl_multi_remove_handle(call->async->loop.multi, call->transfer.curl);
    curl_easy_cleanup(call->transfer.curl);
    engine_transfer_free(&call->transfer);
    free(call);
}

static void on_done(void *context, CURLcode result)
{
    struct call *call = context;
    struct error error;
    const bool failed = engine_transfer_result(&call->transfer, result, call->reply, &error) < 0;

    if (call->handler)
        call->handler(call->context, failed ? &error : NULL);
    call_free(call);
}

static struct call *start(struct engine_async *async, const struct engine_request *request,
                          engine_handler *handler, void *context)
{
    struct call *call = xcalloc(1, sizeof *call);
    CURL *curl = curl_easy_init();

    if (!curl)
        alloc_fail();
    *call = (struct call){.async = async,
                          .transfer = {.engine = async->engine, .curl = curl},
                          .handler = handler,
                          .context = context};
    LIST_INSERT_HEAD(&async->calls, call, list);
    engine_transfer_prepare(&call->transfer, request,
                            MIN(ENGINE_ASYNC_TIMEOUT_S, async->engine->timeout_s));
    curl_easy_setopt(curl, CURLOPT_PRIVATE, call);
    if (curl_multi_add_handle(async->loop.multi, curl) != CURLM_OK)
        alloc_fail();
    return call;
}

void engine_async_call(struct engine_async *async, const struct engine_request *request,
                       engine_handler *handler, void *context)
{
    start(async, request, handler, context);
}

static void on_awaited(void *context, const struct error *failure)
{
    struct awaited *awaited = context;

    awaited->done = true;
    awaited->result = failure ? -1 : 0;
    if (failure)
        *awaited->error = *failure;
}

int engine_async_await(struct engine_async *async, const struct engine_request *request,
                       cJSON **reply, struct error *error)
{
    struct awaited awaited = {.error = error};
    struct call *call = start(async, request, on_awaited, &awaited);

    call->reply = reply;
    while (!awaited.done) {
        if (event_base_loop(async->loop.base, EVLOOP_ONCE) != 0 && !awaited.done) {
            call_free(call);
            return error_set(error, "the event loop failed");
        }
    }
    return awaited.result;
}

void engine_async_attach(struct engine *engine, struct event_base *loop)
{
    engine->async = xcalloc(1, sizeof *engine->async);
    engine->async->engine = engine;
    curl_loop_open(&engine->async->loop, loop, on_done);
}

void engine_async_detach(struct engine *engine)
{
    struct engine_async *async = TAKE(engine->async);

    if (!async)
        return;
    for (struct call *next, *call = LIST_FIRST(&async->calls); call; call = next) {
        next = LIST_NEXT(call, list);
        call_free(call);
    }
    curl_loop_close(&async->loop);
    free(async);
}
