/* The input as an LFS or GraphQL request, and as a host's reply to an LFS batch. */
#include <stdlib.h>

#include "push/judge.h"
#include "push/lfs.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = (const char *)data;
    struct push_facts batch = {
        .url = xstrdup("https://github.com/a/b.git/info/lfs/objects/batch"),
        .report = cJSON_Parse("{\"upload\":true,\"objects\":[{\"oid\":\"1\",\"size\":1}]}"),
    };
    struct lfs_grants grants;

    lfs_grants_init(&grants);
    free(lfs_accept_reply(&grants, &batch, text, size));
    lfs_grants_free(&grants);
    push_facts_free(&batch);

    cJSON_Delete(judge_body(JUDGE_LFS_BATCH, text, size, JUDGE_NO_OBJECTS));
    cJSON_Delete(judge_body(JUDGE_LFS_VERIFY, text, size, JUDGE_NO_OBJECTS));
    cJSON_Delete(judge_body(JUDGE_GRAPHQL, text, size, JUDGE_NO_OBJECTS));
    return 0;
}
