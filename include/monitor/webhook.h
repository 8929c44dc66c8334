/*
 * Posts a notice to a Slack-compatible webhook. The supervisor writes a request, and a child
 * process reads it from its standard input, so that the secret URL is in no argument list.
 */
#ifndef MONITOR_WEBHOOK_H
#define MONITOR_WEBHOOK_H

#include "config/config.h"

#define WEBHOOK_REQUEST_MAX ((size_t)1 << 20)

/* The request holds secrets; the caller frees it with alloc_free(). */
char *webhook_request(const struct config *config, const char *text);
/* Waits for the answer, and returns the child's exit status. */
int webhook_post(const cJSON *request);
/* That status in words, which never include the URL. */
const char *webhook_failure(int status);

/* Turns &, < and > into entities. The caller frees the result. */
char *webhook_escape_markup(const char *text);

#endif
