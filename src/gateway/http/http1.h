/* Serves a client in HTTP/1.1: one request after another, or a WebSocket as the last. */
#ifndef GATEWAY_HTTP_HTTP1_H
#define GATEWAY_HTTP_HTTP1_H

#include "gateway/http/downstream.h"

struct http1_server;

/* The caller frees the result, which uses the stream and the pool till then. */
struct http1_server *http1_server_new(struct tls_stream *stream, struct upstream_pool *pool);
/* Does all that can be done now. It may mark the stream as failed. */
enum http_connection_state http1_server_advance(struct http1_server *server);
/* Whether it carries a WebSocket that is still open. */
bool http1_server_has_switched(const struct http1_server *server);
/* Accepts NULL. */
void http1_server_free(struct http1_server *server);

#endif
