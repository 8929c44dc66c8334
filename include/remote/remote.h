/*
 * A sandbox with which we share no kernel and no files. It has a sidecar (protocol/sidecar.h), and
 * one stream leads there. Each mount of our files becomes a share: a folder in the sidecar's
 * volumes, which a mirror keeps like ours. Paths here are ours, and all of it runs on one loop.
 */
#ifndef REMOTE_REMOTE_H
#define REMOTE_REMOTE_H

#include "mirror/mirror.h"
#include "remote/driver.h"

struct probe;
struct remote;

struct remote_handlers {
    /* The link has dropped, for this reason; or with NULL, it is back. */
    void (*on_link)(void *context, const char *loss);
    /* It is beyond repair. Called once. */
    void (*on_failure)(void *context, const char *reason);
    /* remote_has_flushed() may have changed. */
    void (*on_news)(void *context);
    /* Runs the loop once, for the calls that wait. Returns false to give up. */
    bool (*wait)(void *context);
    void *context;
    /* May be NULL. Why the link is not back yet; called a few times at most for each drop. */
    void (*on_redial_failure)(void *context, const char *reason);
};

struct remote_options {
    struct event_base *loop;
    const struct remote_driver *driver;
    void *driver_state;         /* taken */
    const char *session_folder; /* what lies in it is never kept */
    struct file_owner owner;    /* of what arrives in our folders */
    int64_t link_timeout_s;
    struct remote_handlers handlers;
};

/* How a folder of ours gets there. A mount that has none gets one with every default. */
struct remote_share {
    const char *source;
    /* Its name in the kept volume, if there is one; or NULL for the session's volume. */
    const char *kept_as;
    /* If not 0, it is not mirrored, and starts as an empty folder of this mode. */
    mode_t empty_mode;
    int64_t inward_max;
    struct mirror_rules rules;
};

struct remote *remote_new(const struct remote_options *options, struct error *error);
/* Hangs up on the sidecar, which ends the sandbox too. */
void remote_free(struct remote *remote);

/*
 * Before remote_open(): a volume that outlasts the session, and a folder of ours for its mirrors'
 * archives. The caller sees to it that no other session is using either.
 */
void remote_keep(struct remote *remote, const char *volume, const char *archives);
/*
 * Before the first share, for a container that later sessions start again: the session's volume
 * stays, under this name, and each session that names it has the same shares at the same places.
 */
void remote_name_session_volume(struct remote *remote, const char *volume);
/* Before the first spec that mounts it. It copies the share, but for what `rules` points to. */
void remote_share(struct remote *remote, const struct remote_share *share);
/* These are carried out in order, on paths in a share. No mirror knows of what they do. */
void remote_make_folder(struct remote *remote, const char *path, mode_t mode);
void remote_link_init(struct remote *remote, const char *path);
void remote_remove(struct remote *remote, const char *path);
/*
 * Has the sidecar listen on a Unix socket there; once in a session. By the end of the next flush,
 * *listener is a socket of protocol/inside_socket.h.
 */
void remote_listen(struct remote *remote, const char *path, int *listener);
/* Returns a socket to whoever is about to listen at that path, and takes WIRE_HAND_OVER; or -1. */
int remote_connect(struct remote *remote, const char *path, struct error *error);
/* The same for the sandbox's init. Each flush refreshes the probe, which the caller frees last. */
int remote_connect_init(struct remote *remote, const char *path, struct probe **probe,
                        struct error *error);

/* Starts the sidecar, and the mirror of each share that there is or that the spec needs. */
int remote_open(struct remote *remote, const struct spec *sandbox, struct error *error);
/* As container_create(). It first waits until the sources of the spec's mounts are there. */
char *remote_create(struct remote *remote, const struct spec *spec, struct strv *warnings,
                    struct error *error);
/* Never NULL, even if `remote` is. */
const struct remote_terms *remote_terms(const struct remote *remote);
int remote_start(struct remote *remote, const char *id, struct error *error);
void remote_act(struct remote *remote, const char *id, enum remote_action action,
                engine_handler *handler, void *context);

/* A ticket, which is done once all orders so far are, and every mirror has caught up. */
uint64_t remote_flush(struct remote *remote);
bool remote_has_flushed(const struct remote *remote, uint64_t ticket);
/* mirror_flush() of the one share that has a path, so that it waits for no other's large file. */
uint64_t remote_flush_share(struct remote *remote, const char *path);
bool remote_has_flushed_share(const struct remote *remote, const char *path, uint64_t ticket);
/* remote_flush(), and a wait for it. Not from one of the loop's callbacks. */
int remote_await_flush(struct remote *remote, struct error *error);
int64_t remote_bytes_left(const struct remote *remote);

/* The last flush, once nothing runs inside any more. It names what it had to leave there. */
int remote_fetch(struct remote *remote, struct error *error);
/* Whether that left nothing. If not, the kept volume may have what our folders lack. */
bool remote_is_fetched(const struct remote *remote);
/* After this, none of the rules is called any more. */
void remote_stop_mirrors(struct remote *remote);
/* Hangs up, and removes the sidecar and, unless `id` is NULL, that container. */
int remote_close(struct remote *remote, const char *id, struct error *error);

/* Whether the link has dropped and not come back, so that the engine would answer no call. */
bool remote_is_cut_off(const struct remote *remote);
/* 0 until it is known. */
int64_t remote_round_trip_ms(const struct remote *remote);

#endif
