/* What an HTTP request to a git host asks for, and of which repository. Pure. */
#ifndef PROTOCOL_GIT_ENDPOINT_H
#define PROTOCOL_GIT_ENDPOINT_H

#include "protocol/git_remote.h"

#define GITHUB_API_HOST "api.github.com"
#define GIT_FETCH_ADVERTISEMENT "/info/refs?service=git-upload-pack"
#define LFS_CONTENT_TYPE "application/vnd.git-lfs+json"
#define AUTO_ENDPOINT __attribute__((cleanup(git_endpoint_free)))

/* The hosts that make up GitHub; ends with NULL. */
extern const char *const github_hosts[];

enum git_endpoint_kind {
    ENDPOINT_UNKNOWN_WRITE,
    ENDPOINT_PAGE,  /* any other GET or HEAD */
    ENDPOINT_FETCH, /* reads a repository, by git's or LFS's protocol */
    ENDPOINT_PUSH_REFS,
    ENDPOINT_PUSH,
    ENDPOINT_LFS_BATCH,
    ENDPOINT_LFS_TRANSFER, /* perhaps an upload or its confirmation: the host picks their URLs */
    ENDPOINT_API_READ,
    ENDPOINT_API_WRITE,
    ENDPOINT_GRAPHQL,
};

struct git_endpoint {
    enum git_endpoint_kind kind;
    char *repository; /* in its one spelling; NULL if none is named beyond doubt */
    char *resource;   /* of an API request: the path below the repository, such as "/pulls" */
};

struct git_endpoint git_endpoint_classify(const char *method, const char *host, uint16_t port,
                                          const char *target);
void git_endpoint_free(struct git_endpoint *endpoint);

/* Whether GitHub keeps LFS objects there, behind URLs and headers that it signs. */
bool git_endpoint_is_github_storage(const char *host);

#endif
