/* The workspace's place in a session: its mounts, the guard on it, and the review at the end. */
#ifndef WORKSPACE_FEATURE_H
#define WORKSPACE_FEATURE_H

#include "session/feature.h"

extern const struct feature workspace_feature;

#endif
