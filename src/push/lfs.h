/*
 * A host answers an LFS batch with the URLs to upload to. Each URL for an approved object becomes
 * a grant: leave to send that object there, once. Pure.
 */
#ifndef PUSH_LFS_H
#define PUSH_LFS_H

#include <sys/queue.h>

#include "base/digest.h"
#include "protocol/git_route.h"
#include "push/facts.h"

/* Past this, the oldest is forgotten. */
#define LFS_GRANTS_MAX 2048

struct lfs_grant {
    TAILQ_ENTRY(lfs_grant) link;
    const char *method; /* PUT to upload, POST to confirm */
    char *url;
    struct digest oid;
    int64_t size;
    enum git_token token;
};

struct lfs_grants {
    TAILQ_HEAD(, lfs_grant) list;
    size_t count;
};

void lfs_grants_init(struct lfs_grants *grants);
void lfs_grants_free(struct lfs_grants *grants);

/*
 * Takes the host's reply to a batch that was sent on, and makes the grants. Returns the reply that
 * the sandbox may see, for the caller to free; NULL if the reply is not JSON.
 */
char *lfs_accept_reply(struct lfs_grants *grants, const struct push_facts *batch, const char *reply,
                       size_t length);

/* Whether any grant names the transfer's method and URL. */
bool lfs_is_expected(const struct lfs_grants *grants, const struct push_facts *transfer);
/* Uses up the grant for the object in the transfer's report. False if there is none. */
bool lfs_redeem(struct lfs_grants *grants, const struct push_facts *transfer,
                enum git_token *token);

#endif
