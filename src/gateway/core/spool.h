/*
 * A request's body, kept until all of it has been checked: in memory while it is small, then in a
 * file that has no name.
 */
#ifndef GATEWAY_CORE_SPOOL_H
#define GATEWAY_CORE_SPOOL_H

#include <sys/types.h>

#include "base/buf.h"
#include "base/units.h"
#include "gateway/core/gateway.h"

#define SPOOL_TOTAL_MAX (4 * GIB)        /* of all bodies at once */
#define SPOOL_PROVIDER_EXTRA (512 * MIB) /* so that other uploads cannot shut the model's out */

/* Start from {.gateway = ..., .fd = -1}. */
struct spool {
    struct gateway *gateway;
    bool for_provider;
    struct buf memory;
    int fd;
    int64_t length;
};

/* These return -1 with errno set on failure. */
int spool_add(struct spool *spool, const void *bytes, size_t count);
/* The body as a file, which stays the spool's. */
int spool_file(struct spool *spool);
ssize_t spool_read(const struct spool *spool, void *out, size_t count, int64_t offset);
void spool_free(struct spool *spool);

#endif
