/*
 * Puts the user's sign-in back when a sandbox damages or replaces the file that holds it.
 *
 * The file must stay writable: Claude Code renews the tokens itself, a refresh token works once,
 * and so all sandboxes need the one file and the lock beside it. We keep no copy on disk. But
 * whichever sandbox can write the file has a supervisor, and each of those remembers the last
 * contents whose tokens the ledger had. Contents whose tokens have been retired since are never put
 * back.
 */
#ifndef GATEWAY_SUPERVISOR_SIGN_IN_GUARD_H
#define GATEWAY_SUPERVISOR_SIGN_IN_GUARD_H

#include "gateway/credentials/tokens.h"
#include "session/session.h"

struct sign_in_guard;

/* The guard borrows what these point to. */
struct sign_in_guard_options {
    struct session *session;
    const char *ledger;
    const struct token_format *format;
    /* The file holds these tokens of the user's now, perhaps from another session. */
    void (*on_tokens)(void *context, const struct tokens *tokens);
    /* `failure` is NULL if the file is whole again. `replaced`: it held someone else's tokens. */
    void (*on_restored)(void *context, bool replaced, const char *failure);
    void *context;
};

/* `root` is what the format's path starts from. The file's own folder must be a mount's source. */
struct sign_in_guard *sign_in_guard_new(const char *root,
                                        const struct sign_in_guard_options *options,
                                        struct error *error);
/* Takes a last look, so call it once nothing runs inside. Accepts NULL. */
void sign_in_guard_free(struct sign_in_guard *guard);

#endif
