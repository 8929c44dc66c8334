#include "services/attachment.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "base/thread.h"
#include "engine/container.h"

struct attachment {
    atomic_int holders; /* the thread and its starter; the last to let go frees it */
    struct engine *engine;
    char *container;
    int answered;
    int stream;
    int watch;
    struct error error;
};

static void *attach(void *context)
{
    struct attachment *self = context;

    self->stream = container_attach(self->engine, self->container, true, &self->error);
    if (self->stream >= 0)
        self->watch = container_watch(self->engine, self->container, false, &self->error);
    eventfd_write(self->answered, 1);
    attachment_release(self);
    return NULL;
}

static void attachment_free(struct attachment *attachment)
{
    engine_free(attachment->engine);
    free(attachment->container);
    fd_close(&attachment->answered);
    fd_close(&attachment->stream);
    fd_close(&attachment->watch);
    free(attachment);
}

struct attachment *attachment_start(const struct engine *engine, const char *container,
                                    struct error *error)
{
    struct attachment *self = xcalloc(1, sizeof *self);
    pthread_t thread;

    atomic_init(&self->holders, 2);
    self->engine = engine_duplicate(engine);
    self->container = xstrdup(container);
    self->stream = self->watch = -1;
    self->answered = eventfd(0, EFD_CLOEXEC);
    if (self->answered < 0 || thread_start(&thread, attach, self) < 0) {
        error_errno(error, "cannot start a thread");
        attachment_free(self);
        return NULL;
    }
    pthread_detach(thread);
    return self;
}

int attachment_descriptor(const struct attachment *attachment)
{
    return attachment->answered;
}

int attachment_take(struct attachment *attachment, int *stream, int *watch, struct error *error)
{
    if (attachment->watch < 0) {
        *error = attachment->error;
        return -1;
    }
    *stream = fd_take(&attachment->stream);
    *watch = fd_take(&attachment->watch);
    return 0;
}

void attachment_release(struct attachment *attachment)
{
    if (attachment && atomic_fetch_sub(&attachment->holders, 1) == 1)
        attachment_free(attachment);
}
