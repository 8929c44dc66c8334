/*
 * Stretches a Unix socket over one byte stream, with the descriptors that are passed on it.
 *
 * One mux runs at each end. A descriptor that either reads from a channel becomes a new channel,
 * and the other end passes a stand-in on in its place:
 *
 *     a TCP connection                        a TCP connection on loopback
 *     a listener, or a UDP socket             see protocol/inside_socket.h
 *     a Unix socket, pipe, terminal or file   a Unix socket
 *     a pidfd                                 a Unix socket, which ends with the process
 *
 * Each channel has its own window, so a reader that stalls holds up no other. The stream outlasts
 * its transport: given a new one, it goes on at the byte at which the old one broke. Meanwhile each
 * writer, such as a service that prints, is held up once its buffers are full. The far end is not
 * trusted. All that it can have us do is make pairs of sockets, and write to them.
 */
#ifndef MUX_MUX_H
#define MUX_MUX_H

#include <stdbool.h>

/* On the control socket, in frames of protocol/channel.h. */
enum mux_control {
    /* To the mux. */
    MUX_OUTPUT = 1, /* a descriptor: the half of the next transport that is written */
    MUX_INPUT,      /* u32 1 if it is in protocol/frames.h's frames, and the half that is read */

    /* From it. */
    MUX_UP,     /* u32 microseconds for a round trip */
    MUX_DOWN,   /* text: why the transport was given up */
    MUX_BROKEN, /* text: how the far end broke the protocol; the mux has ended */
};

struct mux_options {
    int root; /* the first channel */
    int control;
    bool leads; /* true at one of the two ends */
};

/* Takes both sockets, and returns once either has ended. SIGPIPE must be ignored or blocked. */
void mux_run(const struct mux_options *options);

#endif
