/* Reads shell text strictly: anything that a shell would expand is refused. Pure, and linear. */
#ifndef BASE_SHELL_LITERAL_H
#define BASE_SHELL_LITERAL_H

#include "base/buf.h"
#include "base/json.h"

/* Appends a word that needs no expansion, and returns its end; NULL for any other. */
const char *shell_literal_read(const char *at, struct buf *word);
/* Whether shell code spells out exactly these words as one of its commands. */
bool shell_literal_has_command(const char *code, const cJSON *argv);

#endif
