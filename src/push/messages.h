/*
 * A request to the push gate in words, for the user and for its sender. Text from the sandbox is
 * not escaped yet. The caller frees strings. Pure.
 */
#ifndef PUSH_MESSAGES_H
#define PUSH_MESSAGES_H

#include "base/buf.h"
#include "push/facts.h"

/* "a push to github.com/acme/project" */
char *push_message_title(const struct push_facts *request);
/* Appends the lines that the user decides on. */
void push_message_details(const struct push_facts *request, struct strv *lines);
/* A command that makes the same push from a folder on the host, or NULL. */
char *push_message_retry(const struct push_facts *request, const char *folder, const char *url);

struct push_refusal {
    int status;
    const char *content_type;
    struct buf body; /* the caller's to free */
};

/* The reply that makes the client show the reason. */
struct push_refusal push_message_refusal(const struct push_facts *request, const char *reason);

#endif
