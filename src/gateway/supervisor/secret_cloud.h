/* A cloud's credential as a secret, whose value is a grant of credentials/cloud_credential.h. */
#ifndef GATEWAY_SUPERVISOR_SECRET_CLOUD_H
#define GATEWAY_SUPERVISOR_SECRET_CLOUD_H

#include "agent/provider_choice.h"
#include "gateway/supervisor/secret.h"

/* Finds the credential, which the secret goes on using, and so must not outlive. Runs nothing. */
struct secret *secret_cloud_new(struct session *session, const struct provider_choice *choice,
                                struct provider_credential *credential, struct error *error);
/* The choice's custom headers as such a grant, to be freed with alloc_free(); or NULL. */
char *secret_cloud_custom_headers(struct session *session, const struct provider_choice *choice);

#endif
