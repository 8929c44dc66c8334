/* What each of docker's flags means here. One in neither table is refused, never ignored. */
#ifndef ALIAS_FLAG_TABLE_H
#define ALIAS_FLAG_TABLE_H

#include "alias/flags.h"

/* An entry without a name ends each. */
extern const struct docker_flag flags_of_docker[], flags_of_run[];

#endif
