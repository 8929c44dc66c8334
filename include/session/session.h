/*
 * One run of a sandbox, as a feature sees it: the facts, and what it may ask of the supervisor.
 * This folder is all that a feature knows of the supervisor and of the other features.
 */
#ifndef SESSION_SESSION_H
#define SESSION_SESSION_H

#include <event2/event.h>
#include <sys/types.h>

#include "agent/agent.h"
#include "base/digest.h"
#include "base/file.h"
#include "base/record.h"
#include "config/config.h"
#include "engine/spec.h"
#include "session/project.h"
#include "session/question.h"

/* On each container: the session's id, and the state folder in which that is unique. */
#define REGISTRY_SESSION_LABEL "claude-sandbox.session"
#define REGISTRY_STATE_LABEL "claude-sandbox.state"
#define INSIDE_SHARED "/run/claude-sandbox"
#define SESSION_SERVICES_LOG "services.log" /* in the log folder */

struct authorization;
struct disk_meter;
struct engine;
struct probe;
struct remote;
struct session;

/* As the kernel's cgroup freezer names them. A session can be frozen whenever its command runs. */
enum freezer_state {
    FREEZER_THAWED,
    FREEZER_FREEZING,
    FREEZER_FROZEN,
    FREEZER_THAWING,
};

/* The supervisor's side of the functions below. A test of a feature brings its own. */
struct session_operations {
    bool (*record)(struct session *session, cJSON *event);
    void (*add_secret)(struct session *session, const char *secret);
    bool (*has_secret)(const struct session *session, const char *text);
    void (*notify)(struct session *session, const char *line);
    void (*authorize)(struct session *session, struct authorization *authorization);
    void (*remote_tips)(struct session *session, const struct strv *tips);
    void (*pushing)(struct session *session, const struct strv *tips);
    void (*stop)(struct session *session, int status, const char *reason);
    void (*wind_down)(struct session *session, int status, const char *reason);
    void (*pause)(struct session *session, const char *reason);
    enum freezer_state (*freezer)(const struct session *session);
    bool (*owns_terminal)(const struct session *session);
    void (*ring)(struct session *session);
    void (*continue_start)(struct session *session);
    struct engine *(*engine)(const struct session *session);
    const char *(*container)(const struct session *session);
};

/* The supervisor owns all of it. A feature's `open` may add to `spec` and the lists. */
struct session {
    char id[32];
    const char *previous; /* the session in which the same container last ran, or NULL */
    const struct config *config;
    /* NULL under `docker run`, and for `login`, which alone has a `sign_in_folder` without it. */
    struct project *project;
    bool brokered;          /* whether the host's credentials are offered */
    bool attended;          /* the user has a terminal on it, or can attach one */
    bool detached;          /* and has none on it now */
    const char *key;        /* that opens our screen, as the user would name it; or NULL */
    char *resume_arguments; /* ours, as shell text, to go on with Claude Code's work; or NULL */
    bool overlays;          /* the engine can do what spec_mount_overlay() asks */
    struct event_base *loop;
    /* NULL if the sandbox shares our kernel and our files; see remote/remote.h. */
    struct remote *remote;
    struct probe *probe;   /* NULL until the container has started */
    const char *engine_id; /* "" if the engine keeps none */

    struct spec spec;
    struct file_owner owner; /* on the host, of what the sandbox must be able to write */
    char *folder;            /* private, and removed at the end; the container sees none of it... */
    char *shared_folder;     /* ...but this, read-only at INSIDE_SHARED */
    char *log_folder;        /* this session's */
    char *sign_in_folder;    /* at INSIDE_SIGN_IN, or NULL */
    struct strv exposed;     /* host paths that the user mounted read-only, to be watched */
    struct strv decoys;      /* this session's fake secrets */
    struct strv let_in;      /* the values in the secret files that the user let in */
    const struct strv *pinned_hosts; /* NAME=ADDRESS, from --add-host; or NULL */
    uint16_t model_port;             /* of a base URL on the host's loopback, or 0 */
    pid_t init_pid;                  /* as the host sees it, once started; 0 if it is remote */

    struct digest loopback_key;    /* empty without services; see protocol/loopback_key.h */
    struct strv service_ports;     /* of all services, as service_port_parse() takes them */
    bool has_new_data;             /* some data folder of a service's starts empty */
    struct disk_meter *disk_meter; /* NULL without services, and once they have closed */

    struct question_queue questions;

    cJSON *notes;          /* from session_note() */
    struct buf briefing;   /* from session_brief() */
    struct buf git_config; /* from session_git_config() */
    const struct session_operations *supervisor;
};

/* None of these waits for the engine, a lock or a reader. */

/*
 * Has an event evaluated, journalled and responded to, and frees it. Returns false if what it
 * describes must not go ahead: the session is stopping, or the journal failed.
 */
bool session_record(struct session *session, cJSON *event);
struct record_sink session_sink(struct session *session);
/* A value that must never be written to a log. */
void session_add_secret(struct session *session, const char *secret);
/* Whether a text has such a value, in any form that the log would redact. */
bool session_has_secret(const struct session *session, const char *text);
/* Tells the user by every means that they chose, whatever the monitor's responses are. */
void session_notify(struct session *session, const char *format, ...) PRINTF_LIKE(2, 3);
/* Passes a request to the feature that decides it; see session/authorization.h. */
void session_authorize(struct session *session, struct authorization *authorization);
/*
 * Object names. Some of the branches and tags that one of the session's repositories is listing to
 * the sandbox: a long list takes several calls. And what a push is about to make its refs point to.
 */
void session_remote_tips(struct session *session, const struct strv *tips);
void session_pushing(struct session *session, const struct strv *tips);

/* Ends everything inside at once. The first call's status and reason stand. */
void session_stop(struct session *session, int status, const char *format, ...) PRINTF_LIKE(3, 4);
/*
 * Asks the command to end, with SIGTERM, and stops the sandbox if it has not within a few seconds.
 * The first call's status and reason stand, even if the command has exited already, unless
 * session_stop() gives others.
 */
void session_wind_down(struct session *session, int status, const char *format, ...)
    PRINTF_LIKE(3, 4);
/*
 * Has the sandbox frozen until `resume`, and stops it if that fails. No further exec goes ahead
 * meanwhile. The features' `paused` step tells when it is done. The caller notifies.
 */
void session_pause(struct session *session, const char *reason);
/* While it is FREEZER_FREEZING, what cannot be undone must wait: the session may yet be stopped. */
enum freezer_state session_freezer(const struct session *session);
/* From session_pause() until the sandbox runs again. */
bool session_is_paused(const struct session *session);
/* Whether the launcher's terminal belongs to the sandbox now, so that we must not print on it. */
bool session_owns_terminal(const struct session *session);
/* The bell of the user's terminal, if there is one. */
void session_ring(struct session *session);

/* Ends the wait that a feature's `starting` step asked for. */
void session_continue_start(struct session *session);
/* For a feature that runs containers of its own. From `starting` on, engine/async.h applies. */
struct engine *session_engine(const struct session *session);
/* Whether the sandbox runs on the user's own machine, or they have set engine.send_sign_in. */
bool session_may_send_sign_in(const struct session *session);
/* The sandbox's id there, from `created` on. */
const char *session_container(const struct session *session);

/* A line of the start-up summary, such as ("model", "API key, kept on the host"). */
void session_note(struct session *session, const char *label, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* One more point, of one line, for what the agent is told of its sandbox. Call it from `open`. */
void session_brief(struct session *session, const char *format, ...) PRINTF_LIKE(2, 3);
/* Writes a file that the sandbox finds in INSIDE_SHARED. */
int session_share_file(const struct session *session, const char *name, const void *bytes,
                       size_t count, mode_t mode, struct error *error);
/* A git setting for the sandbox, such as ("push.default", "current"). Call it from `open`. */
void session_git_config(struct session *session, const char *key, const char *value);

#endif
