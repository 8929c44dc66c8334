/* Our end of the stream: a mux in a confined child, and the dialling that keeps it connected. */
#ifndef REMOTE_STREAM_H
#define REMOTE_STREAM_H

#include "remote/remote.h"

struct remote_stream;

/*
 * Takes the driver's state. `root` gets the socket that leads to the sidecar. Of the handlers it
 * calls `on_link`, `on_redial_failure` and `on_failure`, the last perhaps more than once.
 */
struct remote_stream *remote_stream_new(const struct remote_options *options, int *root,
                                        struct error *error);
/* Takes the first transport. */
void remote_stream_connect(struct remote_stream *stream, struct remote_transport transport);
/* Dials no more, and calls no handler. */
void remote_stream_give_up(struct remote_stream *stream);
void remote_stream_free(struct remote_stream *stream);

bool remote_stream_is_missed(const struct remote_stream *stream);
int64_t remote_stream_round_trip_us(const struct remote_stream *stream);

#endif
