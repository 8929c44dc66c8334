/* Which secrets a session has, which host gets which, and what stands for them inside. */
#ifndef GATEWAY_SUPERVISOR_SECRET_SELECTION_H
#define GATEWAY_SUPERVISOR_SECRET_SELECTION_H

#include "gateway/supervisor/state.h"

/* Chooses the session's secrets, and puts placeholders in the spec. Close it in any case. */
int secret_selection_open(struct gateway_state *gateway, struct error *error);
/* The state's secret that a host may be sent, or NULL. `token` matters for git hosts only. */
struct secret *secret_selection_find(const struct gateway_state *gateway, const char *host,
                                     uint16_t port, enum git_token token);
void secret_selection_close(struct gateway_state *gateway);

#endif
