#include "push/lfs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define URL_LENGTH_MAX 4096

void lfs_grants_init(struct lfs_grants *grants)
{
    TAILQ_INIT(&grants->list);
    grants->count = 0;
}

static void remove_grant(struct lfs_grants *grants, struct lfs_grant *grant)
{
    TAILQ_REMOVE(&grants->list, grant, link);
    grants->count--;
    free(grant->url);
    free(grant);
}

void lfs_grants_free(struct lfs_grants *grants)
{
    for (struct lfs_grant *grant = TAILQ_FIRST(&grants->list), *next; grant; grant = next) {
        next = TAILQ_NEXT(grant, link);
        remove_grant(grants, grant);
    }
}

static bool is_same_server(const struct git_remote *left, const struct git_remote *right)
{
    return left->port == right->port && text_equal(left->host, right->host);
}

static void add_grant(struct lfs_grants *grants, const struct git_remote *origin,
                      const cJSON *approved, const char *method, const cJSON *action)
{
    const char *href = json_text_or(action, "href", "");
    struct git_remote place;

    if (strlen(href) > URL_LENGTH_MAX || !git_remote_parse(href, &place) || !place.https)
        return;
    if (grants->count == LFS_GRANTS_MAX)
        remove_grant(grants, TAILQ_FIRST(&grants->list));

    AUTO_FREE char *authority = git_remote_authority(place.host, place.port);
    struct lfs_grant *grant = xcalloc(1, sizeof *grant);
    *grant = (struct lfs_grant){
        .method = method,
        .url = xasprintf("https://%s/%s", authority, place.path),
        .size = json_integer(approved, "size"),
        .token = is_same_server(origin, &place) ? GIT_TOKEN_WRITE : GIT_TOKEN_NONE,
    };
    (void)snprintf(grant->oid.hex, sizeof grant->oid.hex, "%s", json_text_or(approved, "oid", ""));
    TAILQ_INSERT_TAIL(&grants->list, grant, link);
    grants->count++;
}

static const cJSON *find_approved(const struct push_facts *batch, const char *oid)
{
    if (!oid || !json_flag(batch->report, "upload"))
        return NULL;
    JSON_FOREACH(object, json_get(batch->report, "objects")) {
        if (text_equal(json_text(object, "oid"), oid))
            return object;
    }
    return NULL;
}

/*
 * Some hosts tell the client to send the very Authorization that the batch came with, which is the
 * user's token. Only GitHub's signatures for its storage, each good for one object, are passed on.
 */
static void remove_credentials(cJSON *action, const struct git_remote *origin)
{
    cJSON *header = cJSON_GetObjectItem(action, "header");
    struct git_remote place;

    if (text_equal(origin->host, GITHUB_HOST) &&
        git_remote_parse(json_text_or(action, "href", ""), &place) &&
        git_endpoint_is_github_storage(place.host))
        return;
    while (cJSON_GetObjectItem(header, "Authorization"))
        cJSON_DeleteItemFromObject(header, "Authorization");
}

char *lfs_accept_reply(struct lfs_grants *grants, const struct push_facts *batch, const char *reply,
                       size_t length)
{
    AUTO_JSON cJSON *root = cJSON_ParseWithLength(reply, length);
    struct git_remote origin;
    cJSON *object;

    if (!cJSON_IsObject(root) || !git_remote_parse(batch->url, &origin))
        return NULL;
    cJSON_ArrayForEach(object, cJSON_GetObjectItem(root, "objects")) {
        const cJSON *approved = find_approved(batch, json_text(object, "oid"));
        cJSON *actions = cJSON_GetObjectItem(object, "actions");
        cJSON *action;

        if (!cJSON_IsObject(object))
            continue;
        cJSON_ArrayForEach(action, actions) {
            remove_credentials(action, &origin);
        }
        /* The older name of `actions`. */
        cJSON_DeleteItemFromObject(object, "_links");
        /* Or git-lfs would look for a credential in place of the one removed. */
        json_set_flag(object, "authenticated", true);
        if (approved) {
            add_grant(grants, &origin, approved, "PUT", json_get(actions, "upload"));
            add_grant(grants, &origin, approved, "POST", json_get(actions, "verify"));
        }
    }
    return json_print(root);
}

static bool is_for(const struct lfs_grant *grant, const struct push_facts *transfer)
{
    return text_equal(grant->method, transfer->method) && text_equal(grant->url, transfer->url);
}

bool lfs_is_expected(const struct lfs_grants *grants, const struct push_facts *transfer)
{
    const struct lfs_grant *grant;

    TAILQ_FOREACH(grant, &grants->list, link) {
        if (is_for(grant, transfer))
            return true;
    }
    return false;
}

bool lfs_redeem(struct lfs_grants *grants, const struct push_facts *transfer, enum git_token *token)
{
    struct lfs_grant *grant;

    TAILQ_FOREACH(grant, &grants->list, link) {
        if (is_for(grant, transfer) &&
            text_equal(grant->oid.hex, json_text(transfer->report, "oid")) &&
            grant->size == json_integer(transfer->report, "size")) {
            *token = grant->token;
            remove_grant(grants, grant);
            return true;
        }
    }
    return false;
}
