/* The push gate's own state, and the life of one request in it: judged, perhaps held, answered. */
#ifndef PUSH_GATE_H
#define PUSH_GATE_H

#include "push/feature.h"
#include "push/lfs.h"
#include "push/push_rules.h"

enum {
    GATE_REQUESTS_MAX = 64,
    GATE_HELD_MAX = 8,
    GATE_JUDGES_MAX = 2,
    GATE_ID_DIGITS = 8,
};

enum gate_state {
    GATE_QUEUED, /* for a judge */
    GATE_JUDGING,
    GATE_HELD,
    GATE_SENT,    /* a write, whose result is not in the record yet */
    GATE_SETTLED, /* nothing more to decide or record */
};

struct gate_request {
    TAILQ_ENTRY(gate_request) link;
    struct push_gate *gate;
    struct referral *referral;
    struct digest id;
    enum gate_state state;
    struct push_case facts;
    struct verdict verdict;
    struct judge_run *judge;
    struct event *expiry;
};

struct push_gate {
    struct session *session;
    struct git_scope scope;
    struct lfs_grants grants;
    TAILQ_HEAD(, gate_request) requests; /* oldest first */
    size_t request_count;
    /* The workspace's, opened before the agent could move them; or -1. */
    int git_dir;
    int common_dir;
};

size_t gate_count(const struct push_gate *gate, enum gate_state state);
/* Gives queued requests the judges that are free; each report then decides its request. */
void gate_start_judges(struct push_gate *gate);

/* These settle a request. Only the last puts it in the record. */
void gate_request_pass(struct gate_request *request, enum git_token token);
void gate_request_answer(struct gate_request *request, int status, const char *content_type,
                         const struct buf *body);
void gate_request_answer_no(struct gate_request *request, const char *reason);
void gate_request_refuse(struct gate_request *request, const char *reason);

/* The user's answer to a request that is held. */
void gate_request_approve(struct gate_request *request);
void gate_request_deny(struct gate_request *request, const char *note);
/* Records what became of a request that was sent or held; a status of 0 stands for no answer. */
void gate_request_settle(struct gate_request *request, int status, const char *reply,
                         size_t length);
/* The same for a request whose client is gone, which it then frees. */
void gate_request_drop(struct gate_request *request);

/* record.c. These return false if the request must not go ahead. */
bool gate_record(const struct gate_request *request, const char *result, const char *reason);
/* The same, with a command by which the user can make up for it. */
bool gate_record_missed(const struct gate_request *request, const char *result, const char *reason);
/* Records what the host made of a write; a status of 0 stands for no answer. */
void gate_record_outcome(const struct gate_request *request, int status, const char *reply,
                         size_t length);

#endif
