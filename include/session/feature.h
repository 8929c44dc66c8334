/*
 * A feature's table of steps: the only way in which the supervisor reaches it. Each step is called
 * on every feature that has it, in the order of supervisor/features.c, and only once the feature's
 * `open` has begun. `state` is the feature's own: `state_size` bytes, zeroed, which the supervisor
 * allocates and frees.
 *
 * Between `starting` and `close` the steps run on the event loop, and must not wait.
 */
#ifndef SESSION_FEATURE_H
#define SESSION_FEATURE_H

#include "base/digest.h"
#include "protocol/init.h"
#include "session/control_verb.h"
#include "session/session.h"

struct session_result {
    /* Whether the log is kept. It is not for a launch that failed with nothing to tell. */
    bool logged;
    bool summarized; /* the user wants the exit summary, or must see it */
    /* These two come from `seal`; the hash stays empty if that failed. */
    struct digest final_hash;
    struct buf alert_counts; /* in words */
};

struct feature {
    size_t state_size;

    /* The start. A step that fails stops the launch. */
    /* The one step that none may lack. Before the container exists: the time to add to the spec. */
    int (*open)(void *state, struct session *session, struct error *error);
    /* The container exists, and has not started. */
    int (*created)(void *state, struct error *error);
    /*
     * Init has checked the container. Returns whether the start is to wait, on the event loop,
     * until the feature calls session_continue_start() or stops the session.
     */
    bool (*starting)(void *state);
    /* Those waits are over; the command starts when every feature has returned. */
    int (*started)(void *state, struct error *error);

    /* What init hands over. The descriptor is of that kind, and the first feature takes it. */
    void (*take_listener)(void *state, enum listener_kind kind, int fd);

    /* The way of an event through session_record(). */
    /* Sees it unredacted, and may raise its level. Appends `alert` events to the array. */
    void (*evaluate)(void *state, cJSON *event, cJSON *alerts);
    /* Redacts it in place, and writes it down. A failure stops the session. */
    int (*append)(void *state, cJSON *event, struct error *error);
    /* For each alert, once it is written down. */
    void (*respond)(void *state, const cJSON *alert);

    /* For the functions of these names in session/session.h. */
    void (*add_secret)(void *state, const char *secret);
    bool (*has_secret)(const void *state, const char *text);
    void (*notify)(void *state, const char *line);
    void (*authorize)(void *state, struct authorization *authorization);
    void (*remote_tips)(void *state, const struct strv *tips);
    void (*pushing)(void *state, const struct strv *tips);
    /* The sandbox is frozen, as session_pause() asked. */
    void (*paused)(void *state);
    /* It is about to run again. */
    void (*resuming)(void *state);

    /* What it answers on the control socket; ends with {0}. */
    const struct control_verb *verbs;

    /* The end. */
    /* The last moment at which the container, and so its cgroup, is sure to exist. */
    void (*stopping)(void *state);
    /* The sandbox has ended by itself, and what it sent last is to be passed on. */
    void (*drain)(void *state);
    /* The end waits for this on the event loop, for some seconds at most. */
    bool (*is_drained)(const void *state);
    /* Nothing more may go out. It can come from within session_record(). */
    void (*cut_off)(void *state);
    /* Backwards, when nothing runs inside any more, or never did. It may still record. */
    void (*close)(void *state);
    /* Writes the session's last event down, if the log is kept. */
    int (*seal)(void *state, cJSON *event, struct session_result *result, struct error *error);
    /* Frees what `close` had to leave for the sake of other features' last events. */
    void (*finish)(void *state, const struct session_result *result);
};

#endif
