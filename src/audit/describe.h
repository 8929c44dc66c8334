/* Events in words, for the plain logs, the timeline and the page. Nothing here is escaped yet. */
#ifndef AUDIT_DESCRIBE_H
#define AUDIT_DESCRIBE_H

#include "audit/classify.h"
#include "base/buf.h"

#define DESCRIBE_CLIP_END " more bytes]"

/* Appends what happened, such as "DNS query: example.org -> blocked". */
void describe_event(struct buf *out, const cJSON *event);
/* The same, without those of the agent's wrappers and preambles that are known in full. */
void describe_unwrapped(struct buf *out, const cJSON *event);
/* The same for an exec that is known to be no wrapper. */
void describe_program(struct buf *out, const struct exec_view *exec);
/* Appends how an `exit` event's command ended, such as "status 2 after 1.5s". */
void describe_outcome(struct buf *out, const cJSON *event);
/* Appends "3 changed, +10 -2" for a `changes` event. */
void describe_changes(struct buf *out, const cJSON *event);
/* Appends an array's strings as a shell would want them. */
void describe_words(struct buf *out, const cJSON *words);
/* Appends "1 file" or "2 files". */
void describe_count(struct buf *out, int64_t count, const char *noun);
/* Cuts what lies more than `max` bytes past `start`, and says how much that was. */
void describe_clip(struct buf *out, size_t start, size_t max);

#endif
