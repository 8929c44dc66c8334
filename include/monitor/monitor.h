/* Judges a session's events by the rules. It does no I/O once it is made, and is told the time. */
#ifndef MONITOR_MONITOR_H
#define MONITOR_MONITOR_H

#include "monitor/rules.h"

struct monitor;

/* Keeps `config`. */
struct monitor *monitor_new(const struct config *config, const struct places *places,
                            struct error *error);
void monitor_free(struct monitor *monitor);
/* A fake secret to look for in commands. */
void monitor_add_decoy(struct monitor *monitor, const char *secret);
size_t monitor_rule_count(const struct monitor *monitor); /* without the silenced ones */

/* Both return NULL, or an array of `alert` events for the caller to free. */

/* Raises the event to the level of each rule that it breaks, even if no new alert is due. */
cJSON *monitor_judge(struct monitor *monitor, cJSON *event, int64_t now_ms);
/* Accounts for the repeats that have had no alert yet. */
cJSON *monitor_flush(struct monitor *monitor);

/* What an alert from this module asks for. */
enum response monitor_response(const cJSON *alert);

#endif
