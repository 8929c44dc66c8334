/* A WebSocket's handshake with a real host and, if the host switches, the bytes both ways. */
#ifndef GATEWAY_UPSTREAM_WEBSOCKET_H
#define GATEWAY_UPSTREAM_WEBSOCKET_H

#include "gateway/upstream/stream.h"

/* The body is read only after a 101. Any other reply is passed on as usual. The caller frees it. */
struct upstream_stream *upstream_websocket_start(const struct gateway_client *client,
                                                 const struct upstream_stream_options *options);

#endif
