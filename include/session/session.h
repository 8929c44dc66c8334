/*
 * One run of a sandbox, as the supervisor's parts share it. parts.c calls each part's steps in
 * order; the functions here are what a part may ask of the whole.
 */
#ifndef SESSION_SESSION_H
#define SESSION_SESSION_H

#include <event2/event.h>
#include <sys/types.h>

#include "base/file.h"
#include "base/record.h"
#include "config/config.h"
#include "engine/spec.h"
#include "workspace/project.h"

#define INSIDE_HOME "/home/claude"
#define INSIDE_TMPDIR INSIDE_HOME "/.cache/tmp"
#define INSIDE_CLAUDE_CONFIG INSIDE_HOME "/.claude"
#define INSIDE_SIGN_IN "/var/lib/claude-sign-in"
#define INSIDE_SHARED "/run/claude-sandbox"

struct session {
    char id[32];
    const struct config *config;
    /* NULL when standing in for `docker run`: no workspace, home or sign-in then. */
    struct project *project;
    bool brokered; /* whether the host's credentials are offered */
    bool attended; /* the launcher has a terminal */

    struct event_base *loop;
    struct spec spec;
    struct file_owner owner; /* on the host, of what the sandbox must be able to write */
    char *folder;            /* private, and removed at the end; the container sees none of it... */
    char *shared_folder;     /* ...but this, read-only at INSIDE_SHARED */
    char *log_folder;        /* this session's */
    char *sign_in_folder;    /* at INSIDE_SIGN_IN, or NULL */
    struct strv exposed;     /* host paths that the user mounted read-only, to be watched */
    struct strv decoys;      /* this session's fake secrets */
    pid_t init_pid;          /* as the host sees it, once started */
    bool paused;

    struct control *control;
    struct journal *journal;
    struct oversight *oversight;
    struct workspace *workspace;
    struct push_gate *push_gate;
    struct network *network;
    struct usage *usage;
    struct spine *spine;
};

/*
 * A part of the supervisor. Any step may be NULL; one that fails stops the launch.
 * The order: oversight, workspace, push gate, network, usage; closing runs backwards.
 */
struct session_part {
    /* Before the container exists: the time to add to the spec. The journal is open. */
    int (*open)(struct session *session, struct error *error);
    /* The container exists, and has not started. */
    int (*created)(struct session *session, struct error *error);
    /* Init is connected; the command starts when every part has returned. */
    int (*started)(struct session *session, struct error *error);
    /* Nothing runs inside any more, or never did. May still record. Called even if open failed. */
    void (*close)(struct session *session);
};

/*
 * Has an event judged, journalled and responded to, and frees it. Returns false if what it
 * describes must not go ahead: the session is stopping, or the journal failed.
 */
bool session_record(struct session *session, cJSON *event);
struct record_sink session_sink(struct session *session);
/* A value that must never be written to a log. */
void session_add_secret(struct session *session, const char *secret);

/* Whether the supervisor of any session, this one or another, still runs. */
bool session_is_live(const char *id);

/* Ends everything inside at once. The first call's status and reason stand. */
void session_stop(struct session *session, int status, const char *format, ...) PRINTF_LIKE(3, 4);
/* Freezes the sandbox until `resume`; stops it if that fails. The caller notifies. */
void session_pause(struct session *session, const char *reason);
/* Whether the launcher's terminal belongs to the sandbox now, so that we must not print on it. */
bool session_owns_terminal(const struct session *session);

/* A line of the start-up summary, such as ("model", "API key, kept on the host"). */
void session_note(struct session *session, const char *label, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Writes a file that the sandbox finds in INSIDE_SHARED. */
int session_share_file(struct session *session, const char *name, const void *bytes, size_t count,
                       mode_t mode, struct error *error);
/* A git setting for the sandbox, such as ("push.default", "current"). Call it from `open`. */
void session_git_config(struct session *session, const char *key, const char *value);

#endif
