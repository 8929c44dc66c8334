/* The push gate: decides on pushes, LFS uploads, and writes to GitHub's API. */
#ifndef PUSH_FEATURE_H
#define PUSH_FEATURE_H

#include "session/feature.h"

extern const struct feature push_feature;

#endif
