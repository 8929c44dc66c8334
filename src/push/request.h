/* The push gate's state, and that of each request in it. */
#ifndef PUSH_REQUEST_H
#define PUSH_REQUEST_H

#include <sys/queue.h>

#include "push/github_nodes.h"
#include "push/lfs.h"
#include "push/policy.h"
#include "push/remotes.h"
#include "session/authorization.h"
#include "session/session.h"

enum {
    GATE_REQUESTS_MAX = 64, /* further ones get status 429 */
    GATE_HELD_MAX = 8,      /* further ones are refused */
    GATE_JUDGES_MAX = 2,    /* further requests queue */
    GATE_ID_DIGITS = 8,
    GATE_OBJECTS_PATIENCE_MS = 30000,
    GATE_RECHECK_MS = 10,
};

enum gate_state {
    GATE_QUEUED, /* for a judge */
    GATE_JUDGING,
    GATE_HELD,
    GATE_APPROVED, /* a write that waits for a pause to take, or to stop the session */
    GATE_SENT,     /* a write, whose result is not in the record yet */
    GATE_SETTLED,  /* nothing more to decide or record */
};

struct gate_request {
    TAILQ_ENTRY(gate_request) link;
    struct push_gate *gate;
    struct authorization *authorization;
    struct digest id;
    enum gate_state state;
    struct push_facts facts;
    struct push_verdict verdict;
    struct judge_run *judge;
    uint64_t ticket;          /* of the flush that brings a remote sandbox's objects... */
    int64_t latest_ms;        /* ...and when it is judged without them; 0 until that has begun */
    struct question question; /* while it is held */
};

struct push_gate {
    struct session *session;
    struct git_scope scope;
    struct remotes remotes;
    struct lfs_grants grants;
    struct github_nodes nodes;
    TAILQ_HEAD(, gate_request) requests; /* oldest first */
    size_t request_count;
    struct strv standing; /* see standing.h */
    /* Either may be -1. The agent can replace all that is in the first, its `.git` included. */
    int copy;
    int user_objects;
    struct event *recheck; /* while a request waits for objects; or NULL */
};

#endif
