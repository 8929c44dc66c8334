/* Watches what a sandbox uses: records the limits that it reaches, and enforces --disk. */
#ifndef RESOURCES_FEATURE_H
#define RESOURCES_FEATURE_H

#include "session/feature.h"

extern const struct feature resources_feature;

#endif
