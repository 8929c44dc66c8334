/* Keeps a model request from having the API itself reach a host that the sandbox cannot. Pure. */
#ifndef GATEWAY_MODEL_GUARD_H
#define GATEWAY_MODEL_GUARD_H

#include "gateway/json_scan.h"
#include "gateway/policy.h"

/* For one scalar of the request: why it is refused (static), or NULL. */
const char *model_guard_judge(const struct policy *policy, const struct json_scan *scan,
                              const char *text);

#endif
