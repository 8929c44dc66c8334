/* The limits that a sandbox gets, with unset ones fitted to the machine. Pure. */
#ifndef CONFIG_LIMITS_H
#define CONFIG_LIMITS_H

#include "config/config.h"

struct limits {
    int64_t memory;
    double cpus;
    int64_t pids;
    int64_t shm_size;
};

struct limits limits_fit(const struct config *config, int64_t machine_memory, int64_t machine_cpus);
/* Writes the fitted limits into the settings. */
void limits_settle(struct config *config, int64_t machine_memory, int64_t machine_cpus);

#endif
