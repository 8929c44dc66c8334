#include "config/limits.h"

#include <sys/param.h>

#include "base/units.h"

#define USUAL_MEMORY (32 * GIB)
#define USUAL_CPUS 4
#define USUAL_PIDS 4096
#define USUAL_SHM (2 * GIB)

/* An untrusted repository's limit was below this machine's default. The engine's may be smaller. */
static double choose(const struct config *config, const char *key, double given, int64_t fitted)
{
    const bool only_lowers = strv_contains(&config->lowered, key);

    return given <= 0 || (only_lowers && given > (double)fitted) ? (double)fitted : given;
}

struct limits limits_fit(const struct config *config, int64_t machine_memory, int64_t machine_cpus)
{
    /* A small machine keeps a quarter of its memory, so that it stays usable beside a hog. */
    const int64_t memory = MAX(MIN(USUAL_MEMORY, machine_memory / 4 * 3), machine_memory / 2);
    const int64_t cpus = MAX(MIN(USUAL_CPUS, machine_cpus), machine_cpus / 2);
    struct limits limits = {
        .memory = (int64_t)choose(config, "limits.memory", (double)config->limits.memory,
                                  memory / MIB * MIB),
        .cpus = choose(config, "limits.cpus", config->limits.cpus, cpus),
        .pids = (int64_t)choose(config, "limits.pids", (double)config->limits.pids,
                                MAX(USUAL_PIDS, cpus * (USUAL_PIDS / USUAL_CPUS))),
    };

    limits.shm_size = (int64_t)choose(
        config, "limits.shm_size", (double)config->limits.shm_size,
        MAX(MIN(USUAL_SHM, limits.memory / 2), limits.memory / (USUAL_MEMORY / USUAL_SHM)));
    return limits;
}

void limits_settle(struct config *config, int64_t machine_memory, int64_t machine_cpus)
{
    const struct limits limits = limits_fit(config, machine_memory, machine_cpus);

    config->limits.memory = limits.memory;
    config->limits.cpus = limits.cpus;
    config->limits.pids = limits.pids;
    config->limits.shm_size = limits.shm_size;
}
