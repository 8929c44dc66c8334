/* The supervisor's own state, shared by the files of this folder and hidden from the features. */
#ifndef SUPERVISOR_SUPERVISOR_H
#define SUPERVISOR_SUPERVISOR_H

#include "base/units.h"
#include "protocol/async_channel.h"
#include "remote/driver.h"
#include "supervisor/launch.h"

/* A session only moves down this list. From any state before it, it can go to SESSION_ENDING. */
enum session_state {
    SESSION_PREPARING, /* the features open, and the container is made and started */
    SESSION_STARTING,  /* init checks the container, and opens its sockets; services start */
    SESSION_READY,     /* the features have started; the command waits for the start-up summary */
    SESSION_RUNNING,
    SESSION_FINISHING, /* the command has exited, and its jobs have not */
    SESSION_ENDING,    /* we have hung up on init */
    SESSION_EXITED,    /* init, and so everything inside, is dead */
    SESSION_CLOSED,    /* the features are; only the log is still open */
};

/* Why it ended. Each outranks those above it. */
enum end_cause {
    END_UNEXPLAINED, /* init went away */
    END_COMPLETED,   /* nothing was left to run */
    END_DISMISSED,   /* the engine asked init to end */
    END_WOUND_DOWN,  /* we asked the command to end; `status` and `reason` say why */
    END_STOPPED,     /* we ended it; the same */
};

struct freezer {
    enum freezer_state state;
    char *reason;      /* unless it is thawed */
    char *next_reason; /* of a pause that was asked for while it thaws */
    bool held_end;     /* init has nothing left to run, and the session ends once it is thawed */
    unsigned consents_due;  /* from init, one for each WIRE_PAUSE */
    struct event *patience; /* while they are awaited, and the engine has not been asked */
    struct error thaw_failure;
};

/* What the engine has told us of the container. */
enum container_state {
    CONTAINER_ABSENT, /* not made yet, or seen to in the end */
    CONTAINER_PRESENT,
    CONTAINER_EXITED, /* with `exit_status` */
    CONTAINER_LOST,   /* the engine hung up without one */
};

struct container {
    enum container_state state;
    char *id;
    int watch; /* the engine's reply to `wait` */
    struct buf watched;
    int exit_status; /* or -1 */
};

struct supervisor {
    struct session session; /* first, so that the one converts to the other */
    const struct launch *launch;
    int64_t started_ms;
    struct short_text started_time;

    /* Only lifecycle.c changes these. */
    enum session_state state;
    enum session_state reached; /* the last one before SESSION_ENDING */
    struct {
        enum end_cause cause;
        int status;
        char *reason;
        bool in_order; /* we hung up because nothing was left to run, whoever had asked for that */
        bool cut_off;  /* nothing more goes out */
    } end;
    enum level worst_alert;
    uint64_t event_count;     /* of those that show work, for idle.h */
    uint64_t published_bytes; /* that have come to the published ports */
    struct event *grace;      /* runs from a request to stop until we insist */
    struct event *reaper;     /* runs from hanging up on init until the engine is told to kill */

    struct event_loop *loop; /* once it is prepared */
    int folder_lock;         /* held while we live */
    struct features *features;
    struct container container;
    struct freezer freezer;
    struct {
        uint32_t flags; /* init's READY_* */
        size_t waits;   /* that features have yet to end */
    } readiness;
    struct async_channel *init;         /* from SESSION_STARTING until SESSION_ENDING */
    void *driver_state;                 /* the launch's, until the next one takes it */
    struct remote_sandbox *remote;      /* NULL if the session's is */
    struct event *remote_end;           /* with that: to be made active when we hang up */
    struct async_channel *last_reports; /* `init` after we hang up, if execs may have run ahead */
    struct control *control;
    struct streams *streams; /* straight to our own; or else, for a terminal client... */
    struct relay *relay;
    struct port_forward *ports;
    struct event *summary_written; /* in SESSION_READY */
};

#endif
