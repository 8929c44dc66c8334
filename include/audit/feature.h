/* The journal's place in a session: it writes every event down, and says the exit summary. */
#ifndef AUDIT_FEATURE_H
#define AUDIT_FEATURE_H

#include "session/feature.h"

extern const struct feature audit_feature;

#endif
