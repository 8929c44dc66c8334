/* One description of a container, and its two renderings. */
#ifndef ENGINE_SPEC_H
#define ENGINE_SPEC_H

#include <sys/stat.h>

#include "base/error.h"
#include "base/json.h"

enum mount_kind {
    MOUNT_BIND,
    MOUNT_VOLUME,
    MOUNT_TMPFS,
    MOUNT_OVERLAY, /* a copy-on-write view of a host folder; see engine/overlay.h */
    MOUNT_SHARE,   /* a path in the sidecar's volumes, such as session/2; see protocol/sidecar.h */
};

struct mount {
    enum mount_kind kind;
    char *source; /* a host path, a volume's name (NULL: a new one), or a tmpfs's options */
    char *target;
    bool read_only;
    bool on_engine;    /* of a bind: the user's own, so a path on the engine's machine */
    bool is_file;      /* of MOUNT_SHARE */
    bool starts_empty; /* of a volume: the engine is not to copy the image's files into it */
    int64_t
        memory_size; /* of a new volume: if not 0, it is a tmpfs that other containers can share */
    struct stat found;     /* of a bind that is `on_engine`: its mode and owner there, once known */
    char *overlay_options; /* of MOUNT_OVERLAY, as mount(2) takes them */
};

/* Start from {0}. The spec owns every string. */
struct spec {
    char *image;
    char *name;
    char *platform;
    char *hostname;
    char *user;
    char *workdir;
    char *network_of; /* the container whose loopback and host name it shares; NULL: its own */
    struct strv groups;
    struct strv entrypoint;
    struct strv command;
    struct strv env;    /* NAME=VALUE */
    struct strv labels; /* NAME=VALUE */
    bool tty;
    bool open_stdin;
    bool detached;    /* nobody attaches to its streams */
    bool keep;        /* leave the container when it has ended */
    bool engine_logs; /* let the engine store its output, for `docker logs` */

    struct mount *mounts;
    size_t mount_count;
    bool writable_root;
    struct strv cap_add;
    char *seccomp;      /* the profile, as compact JSON; NULL: the engine's own */
    char *seccomp_file; /* the same in a file, for the docker CLI and Podman */
    struct strv security_options;
    char *userns;

    int64_t memory; /* 0, for each limit: none */
    int64_t memory_swap;
    int64_t nano_cpus;
    int64_t pids;
    int64_t shm_size;
    struct strv ulimits;         /* NAME=SOFT:HARD */
    struct strv storage_options; /* NAME=VALUE */
    char *gpus;                  /* "all", a count, or "device=ID,..." */
    struct strv cdi_devices;     /* GPUs again, for an engine that knows them through CDI */
    const char *gpu_remedy;      /* a constant: what to do if the engine does not offer the GPU */
};

void spec_free(struct spec *spec);

/* Both replace what had that name or target. A NULL value leaves it to the docker CLI. */
void spec_set_env(struct spec *spec, const char *name, const char *value);
void spec_mount(struct spec *spec, enum mount_kind kind, const char *source, const char *target,
                bool read_only);
void spec_mount_on_engine(struct spec *spec, const char *source, const char *target,
                          bool read_only);
void spec_mount_empty_volume(struct spec *spec, const char *target);
/*
 * Shows `lower` at `target`, and sends all writes to `upper`. `work` is the kernel's own, on the
 * filesystem of `upper` and outside it. All three must exist. The engine opens them as root and
 * follows links, so no part of these paths may be a link that a sandbox could have made.
 *
 * The kernel leaves a folder of root's in `work`, which the user can neither empty nor remove and
 * which the next mount clears. So keep `work` outside of what must be removable, and use it again.
 */
void spec_mount_overlay(struct spec *spec, const char *lower, const char *upper, const char *work,
                        const char *target);
const char *spec_env(const struct spec *spec, const char *name);                /* or NULL */
const struct mount *spec_mount_at(const struct spec *spec, const char *target); /* or NULL */
/* Appends the sources of its bind mounts. */
void spec_list_bound(const struct spec *spec, bool writable_only, struct strv *sources);

/* Whether its mount point must be a file, and not a folder. */
bool spec_mount_is_file(const struct mount *mount);
/* As stat(2) on a bind's source, wherever that is. */
int spec_mount_stat(const struct mount *mount, struct stat *status);

/* For the caller to free. */
char *spec_tmpfs_options(const struct mount *mount);
char *spec_network_mode(const struct spec *spec);

/* The body of POST /containers/create as Docker takes it, for the caller to free. */
cJSON *spec_to_json(const struct spec *spec);
/* Appends `docker run ...`. */
void spec_to_arguments(const struct spec *spec, struct strv *arguments);

#endif
