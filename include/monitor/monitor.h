/* Evaluates a session's events by the rules. Once made it does no I/O, and is told the time. */
#ifndef MONITOR_MONITOR_H
#define MONITOR_MONITOR_H

#include "config/config.h"

struct monitor;

/* Keeps `config`. `workspace` is its path inside the sandbox, or NULL if there is none. */
struct monitor *monitor_new(const struct config *config, const char *workspace,
                            struct error *error);
void monitor_free(struct monitor *monitor);
/* A fake secret to look for in commands. */
void monitor_add_decoy(struct monitor *monitor, const char *secret);
size_t monitor_rule_count(const struct monitor *monitor); /* without the silenced ones */

/* Both append `alert` events to the array. */

/* Raises the event to the level of each rule that it breaks, even if no new alert is due. */
void monitor_evaluate(struct monitor *monitor, cJSON *event, int64_t now_ms, cJSON *alerts);
/* Accounts for the repeats that have had no alert yet. */
void monitor_flush(struct monitor *monitor, cJSON *alerts);

/* What an alert from this module asks for. */
enum alert_response monitor_response(const cJSON *alert);

#endif
