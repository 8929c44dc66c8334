/* What an engine says of itself, as far as a sandbox depends on it. */
#ifndef ENGINE_FACTS_H
#define ENGINE_FACTS_H

#include "engine/engine.h"

struct engine_facts {
    char id[64]; /* Docker keeps it for good; Podman makes one up for each reply */
    char version[32];
    char architecture[32];
    char data_root[256]; /* on its machine */
    char kernel[65];
    int64_t memory;
    int64_t cpus;
    bool elsewhere; /* it shares no files or processes with us, so a sandbox takes the stream */
    bool rootless;
    bool remaps_users;
    bool selinux;
    bool seccomp;
    bool limits_memory;
    bool limits_swap;
    bool limits_cpus;
    bool limits_pids;
    bool nvidia_runtime;
    bool nvidia_cdi;
    bool containerd_store;
};

/* Fails for an engine that can start no sandbox at all. */
int engine_facts_fetch(struct engine *engine, struct engine_facts *facts, struct error *error);
/* From the reply to GET /info, which does not tell `elsewhere`. */
struct engine_facts engine_facts_read(const cJSON *info);
/* A guess from this machine alone, for when no engine answers. */
struct engine_facts engine_facts_guess(void);

#endif
