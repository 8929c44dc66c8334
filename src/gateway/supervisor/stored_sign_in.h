/* What earlier sessions left: their sign-ins, and whether an agent has run in the project. */
#ifndef GATEWAY_SUPERVISOR_STORED_SIGN_IN_H
#define GATEWAY_SUPERVISOR_STORED_SIGN_IN_H

#include "gateway/credentials/tokens.h"
#include "session/session.h"

#define AUTO_STORED __attribute__((cleanup(stored_sign_in_free)))

/* Start from {0}. Only what is the user's own is in it. */
struct stored_sign_in {
    struct tokens subscription;
    struct tokens profile; /* these two are from `claude-sandbox login` */
    struct tokens key;
    struct tokens project_profile;
    struct tokens project_key;
};

/* Before every sandbox, whichever credential it is to use. */
int stored_sign_in_load(struct stored_sign_in *stored, struct session *session,
                        struct error *error);
void stored_sign_in_free(struct stored_sign_in *stored);

/* From then on, the project's home and copy may hold hooks that sign in as someone else. */
int stored_sign_in_note_agent(const struct project *project, struct error *error);
bool stored_sign_in_agent_has_run(const struct project *project);

#endif
