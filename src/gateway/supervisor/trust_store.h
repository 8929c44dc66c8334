/* The certificates that the gateway trusts, and how the sandbox comes to trust the session's CA. */
#ifndef GATEWAY_SUPERVISOR_TRUST_STORE_H
#define GATEWAY_SUPERVISOR_TRUST_STORE_H

#include "gateway/supervisor/state.h"

/* Reads the host's roots into the state, and points the spec at the files that will hold them. */
int trust_store_open(struct gateway_state *gateway, struct error *error);
/* Writes those files once the CA's certificate is known, and frees the state's roots. */
int trust_store_share(struct gateway_state *gateway, struct error *error);

#endif
