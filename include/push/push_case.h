/* All that is known of one referred request, and what follows from it. Pure. */
#ifndef PUSH_PUSH_CASE_H
#define PUSH_PUSH_CASE_H

#include "base/buf.h"
#include "config/config.h"
#include "gateway/referral.h"
#include "push/endpoint.h"

#define PUSH_TOKEN_HINT "on the host: export GIT_KEY_SANDBOX=$(gh auth token)"

struct push_case {
    struct endpoint endpoint;
    char *method;
    char *url;
    char *path; /* without the query, which may be a signature */
    bool own;   /* its repository is one of the session's */
    bool has_write_token;
    cJSON *report; /* the judge's, once there is one */
};

void push_case_free(struct push_case *request);

/* push_rules.c */

enum ruling {
    RULING_REFUSE,
    RULING_HOLD,
    RULING_SEND,
    RULING_READ, /* it writes nothing, so it goes on without a word in the record */
};

struct verdict {
    enum ruling ruling;
    enum git_token token; /* to send it with */
    const char *finding;  /* static, or NULL */
    char reason[400];
};

/* For a request with a report, but not an LFS transfer, which needs a grant instead. */
struct verdict push_rules_decide(const struct config *config, const struct push_case *request);
/* Sets `protected` on each ref of a report. */
void push_rules_mark_protected(const struct config *config, cJSON *report);

/* push_wording.c. Text from the sandbox is not escaped yet. The caller frees strings. */

/* "a push to github.com/acme/project" */
char *push_wording_title(const struct push_case *request);
/* Appends the lines that the user decides on. */
void push_wording_details(const struct push_case *request, struct strv *lines);
/* A command that makes the same push from a folder on the host, or NULL. */
char *push_wording_retry(const struct push_case *request, const char *folder, const char *url);

struct refusal {
    int status;
    const char *content_type;
    struct buf body; /* the caller's to free */
};

/* The reply that makes the client show the reason. */
struct refusal push_wording_refusal(const struct push_case *request, const char *reason);

#endif
