/* Finds the rules that a command breaks, and those broken by whatever it is told to run. */
#ifndef MONITOR_COMMAND_EVALUATE_H
#define MONITOR_COMMAND_EVALUATE_H

#include "monitor/pipeline.h"

/* In the text of one event. Any more are evaluated when they are executed. */
#define COMMAND_EVALUATE_MAX 4096

/* Both return false if a cap kept them from reading all of it. */

/* Takes an `exec` event. */
bool command_evaluate_exec(const struct rules *rules, struct pipeline_tracker *pipelines,
                           const cJSON *event, const struct match_sink *sink);
/* Takes shell text. `cwd` may be NULL. */
bool command_evaluate_text(const struct rules *rules, const char *text, const char *cwd,
                           const struct match_sink *sink);

#endif
