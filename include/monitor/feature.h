/* The monitor's place in a session: it evaluates each event, and carries out the responses. */
#ifndef MONITOR_FEATURE_H
#define MONITOR_FEATURE_H

#include "session/feature.h"

extern const struct feature monitor_feature;

#endif
