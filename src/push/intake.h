/* Takes what the gateway asks about: answers the steps that need no judge, and queues the rest. */
#ifndef PUSH_INTAKE_H
#define PUSH_INTAKE_H

#include "push/gate.h"

/* The authorization and its request live until its `on_end` is called. */
void intake_authorize(struct push_gate *gate, struct authorization *authorization);

#endif
