/* The supervisor's own state, shared by the files that run a session and hidden from its parts. */
#ifndef SUPERVISOR_SUPERVISOR_H
#define SUPERVISOR_SUPERVISOR_H

#include "base/units.h"
#include "protocol/async_channel.h"
#include "protocol/init.h"
#include "supervisor/launch.h"

struct spine {
    const struct launch *launch;
    int lock; /* on the session's folder, while we live */
    int64_t started_ms;
    struct short_text started_time;
    cJSON *notes;
    struct buf git_config;
    size_t parts_opened;

    char *container;
    int watch; /* ends when the container does */
    struct buf watched;
    struct async_channel *init;
    int init_exit; /* a pidfd: readable once init, and so everything inside, is dead */
    struct streams *streams;
    struct ports *ports;
    struct jobs *jobs;

    bool ready;     /* the command has been let go */
    bool idle;      /* init said that nothing runs */
    bool dismissed; /* the engine asked init to end */
    bool gone;      /* the engine said that the container has ended */
    bool alerted;   /* at ALERT or above */
    bool stopping;  /* by our decision, with the next two */
    int status;
    char *reason;
    char *pause_reason;
    struct event *grace;  /* runs from a request to stop until we insist */
    struct event *reaper; /* runs from hanging up on init until the engine is told to kill */
};

/* session_folder.c */
int session_folder_open(struct session *session, struct error *error);
void session_folder_mark_creating(const struct session *session, bool creating);
/* Keeps the folder for the next run's sweep if the container may still exist. */
void session_folder_close(struct session *session, bool container_gone);
/* Removes what sessions left that died with no chance to. */
void session_folder_sweep(struct engine *engine);

/* furnish.c: what the container needs from the host, before and after the parts add theirs. */
void furnish_add_secrets(struct session *session);
int furnish_before_parts(struct session *session, struct error *error);
int furnish_after_parts(struct session *session, struct error *error);
void furnish_clear(const struct session *session);

/* init_link.c */
int init_link_open(struct session *session, struct error *error);
void init_link_send(struct session *session, enum wire_type type, uint32_t value, int fd);

/* supervise.c: runs the loop from the container's start until its end and the end of its output. */
int supervise(struct session *session, struct error *error);

/* session.c: called by init_link.c when init holds the command at its first exec. */
int session_begin(struct session *session, uint32_t ready_flags, struct error *error);

/* session_end.c */
/* Closes the parts. Called once nothing runs inside, while the engine is still clearing up. */
void session_wind_down(struct session *session);
/* Removes the container and seals the journal. Returns the exit status. */
int session_end(struct session *session);

/* parts.c: the steps of struct session_part, for every part. */
int parts_open(struct session *session, struct error *error);
int parts_created(struct session *session, struct error *error);
int parts_started(struct session *session, struct error *error);
void parts_close(struct session *session);

/* session_services.c */
/* Lets init exit, which ends everything inside. */
void session_hang_up(struct session *session);
int session_resume(struct session *session, struct error *error);
/* Passes a signal on; with a grace period, stops the sandbox if it has not ended by then. */
void session_signal(struct session *session, int signal, int64_t grace_ms);

/* notes.c: the start-up summary. */
void notes_add_basics(struct session *session, uint32_t ready_flags);
void notes_say(const struct session *session);

/* live.c: the control verbs "status", "stop", "resume" and "shell". */
void live_serve(struct session *session);

/* jobs.c: what outlives the command. Takes init's WIRE_JOBS; false if it is malformed. */
bool jobs_begin(struct session *session, struct reader *report);
void jobs_free(struct jobs *jobs);

#endif
