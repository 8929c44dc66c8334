/* The plain logs beside events.jsonl, for `tail` and `grep`: one escaped line an event. */
#ifndef AUDIT_PLAIN_LOG_H
#define AUDIT_PLAIN_LOG_H

#include "base/buf.h"
#include "base/json.h"

enum plain_log {
    PLAIN_COMMANDS,
    PLAIN_GIT,
    PLAIN_SECURITY,
    PLAIN_ALERTS,
    PLAIN_COUNT,
};

const char *plain_log_file_name(enum plain_log log);
/* Replaces `out` with the event's line, and says where it belongs. */
enum plain_log plain_log_line(struct buf *out, const cJSON *event);

#endif
