/* The gateway in the supervisor: its process, its credentials, and trust in its CA. */
#ifndef GATEWAY_FEATURE_H
#define GATEWAY_FEATURE_H

#include "session/feature.h"

extern const struct feature gateway_feature;

#endif
