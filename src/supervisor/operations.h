/* What a feature may ask of the supervisor, joined to the files that do it. */
#ifndef SUPERVISOR_OPERATIONS_H
#define SUPERVISOR_OPERATIONS_H

#include "session/session.h"

/* For a session that is the one in a struct supervisor. */
extern const struct session_operations supervisor_operations;

#endif
