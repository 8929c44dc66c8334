/*
 * What a feature asks of the user. A session has one queue of questions, which `approve`, `deny`
 * and our own screen read through the control socket; approval/approval.h is that side.
 */
#ifndef SESSION_QUESTION_H
#define SESSION_QUESTION_H

#include "base/digest.h"
#include "base/units.h"
#include "protocol/approval_answer.h"
#include "session/control_verb.h"

struct session;

/* In the order of the list. A program waits for the answer to each of the first three. */
enum question_kind {
    QUESTION_PUSH,
    QUESTION_API,
    QUESTION_SIGN_IN,
    QUESTION_FILES,
    QUESTION_HOST,
};

struct question_operations {
    /* Sets `lines`, which the user reads before answering. */
    void (*describe)(void *context, cJSON *reply);
    /* The answer is one that was offered, and is on record. This withdraws the question. */
    int (*answer)(void *context, const struct approval_answer *answer, cJSON *reply,
                  struct error *error);
    /* Nobody has answered within git.approval_timeout. NULL: it waits as long as the session. */
    void (*expire)(void *context);
};

/* The feature fills in the first part, with texts that question_withdraw() frees. */
struct question {
    enum question_kind kind;
    char *title;                          /* "a push to github.com/acme/project" */
    char *command;                        /* or NULL */
    char *choices[APPROVAL_CHOICE_COUNT]; /* what each does; NULL if it is not offered */
    bool writable;                        /* a yes may have `writes`... */
    bool needs_writes;                    /* ...and would change nothing without */
    bool repeats;                         /* the user has just been notified of its like */
    const struct question_operations *operations;
    void *context;
    struct digest id; /* made up, if it is left empty */

    struct session *session; /* NULL unless it waits */
    struct question *next;
    struct short_text asked;
    struct event *expiry;
    struct event *reminder;
    size_t notice; /* that announced it, or 0 */
    bool overdue;
};

/* Start from {0}. */
struct question_queue {
    struct question *first;
    size_t notices;        /* for the agent, so far */
    struct event *changed; /* made active when a question comes or goes; or NULL */
};

/* Whether anybody is there to answer, or the user wants questions to wait all the same. */
bool question_can_ask(const struct session *session);
/* Lists the question, which must stay where it is, and notifies the user. */
void question_ask(struct session *session, struct question *question);
/* Leaves it zeroed. One that does not wait is fine. */
void question_withdraw(struct question *question);
size_t question_count(const struct session *session);
/* What waits and how to answer it, in one line for the caller to free. */
char *question_announce(const struct question *question);
/* Has the caller of `answer` add an item to a list in the user's own settings for the project. */
void question_save(const struct session *session, cJSON *reply, const char *key, const char *item);

/* `status`, `waiting`, `describe` and `answer`. Their state is the session. */
extern const struct control_verb question_verbs[];

#endif
