/* All that is known of one referred request. */
#ifndef PUSH_PUSH_CASE_H
#define PUSH_PUSH_CASE_H

#include "base/json.h"
#include "protocol/git_endpoint.h"

struct push_case {
    struct git_endpoint endpoint;
    char *method;
    char *url;
    char *path; /* without the query, which may be a signature */
    bool own;   /* its repository is one of the session's */
    bool has_write_token;
    cJSON *report; /* the judge's, once there is one */
};

void push_case_free(struct push_case *request);

#endif
