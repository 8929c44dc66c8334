/* Finds the rules that a command breaks, and those broken by whatever it is told to run. */
#ifndef MONITOR_COMMAND_JUDGE_H
#define MONITOR_COMMAND_JUDGE_H

#include "monitor/pipes.h"

/* In the text of one event. Any more are judged when they are executed. */
#define COMMAND_JUDGE_COMMANDS_MAX 4096

/* Both return false if a cap kept them from reading all of it. */

/* Takes an `exec` event. */
bool command_judge_exec(const struct rules *rules, struct pipes *pipes, const cJSON *event,
                        const struct sighting_sink *sink);
/* Takes shell text. `cwd` may be NULL. */
bool command_judge_text(const struct rules *rules, const char *text, const char *cwd,
                        const struct sighting_sink *sink);

#endif
