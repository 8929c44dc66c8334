/* Engines ignore fields that they do not know, so each protection is looked at from inside. */
#ifndef INIT_CHECKS_H
#define INIT_CHECKS_H

#include "base/error.h"
#include "init/init.h"

/* Fails unless the container is the one asked for. `capabilities` has a bit for each one added. */
int checks_run(const struct init *init, uint64_t capabilities, struct error *error);

#endif
