/*
 * The thread that takes each observed call from the kernel, and does nothing else.
 *
 * A call that waits for init is interrupted by any signal that has a handler, and most programs are
 * not written for an `execve` or a `connect` on loopback that fails with EINTR. With
 * WAIT_KILLABLE_RECV, a call that has been received ignores signals. This thread is never busy with
 * an earlier call, so it is free to receive. And with SYNC_WAKE_UP it is woken on the caller's own
 * CPU, so it runs next. Only the kernel could keep signals out of the microseconds until then.
 *
 * The first flag is from Linux 5.19 and the second from 6.6. Without them, Python's `connect` can
 * even report success on a socket that is not connected.
 */
#ifndef INIT_RECEIVER_H
#define INIT_RECEIVER_H

#include "base/error.h"
#include "init/call.h"
#include "init/init.h"

/* What the thread passes on, in the order in which it happened. */
struct receipt {
    enum {
        RECEIPT_CALL,
        RECEIPT_FILTER_ENDED, /* no process is left under `call.notify_fd`, which can be closed */
        RECEIPT_SUSPENDED,    /* one for each receiver_suspend() */
    } kind;
    struct observed_call call;
};

/* Once the supervisor is connected. The thread ends the container when that connection closes. */
int receiver_start(struct init *init, struct error *error);
/* Has it receive from one more filter. */
void receiver_watch(const struct init *init, int notify_fd);
/* Between these two, new calls stay with the kernel. */
void receiver_suspend(const struct init *init);
void receiver_resume(const struct init *init);
/* Readable while there is a receipt. */
int receiver_fd(const struct init *init);
/* Takes the next receipt, without waiting. */
bool receiver_next(const struct init *init, struct receipt *receipt);

#endif
