/*
 * A referred request in words, for the user and for its sender. Text from the sandbox is not
 * escaped yet. The caller frees strings. Pure.
 */
#ifndef PUSH_PUSH_WORDING_H
#define PUSH_PUSH_WORDING_H

#include "base/buf.h"
#include "push/push_case.h"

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
