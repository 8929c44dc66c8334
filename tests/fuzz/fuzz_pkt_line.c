/* The input as a push, pack and all, and as a host's report on one. */
#include <stdlib.h>

#include "push/judge.h"
#include "push/receive_pack.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cJSON_Delete(judge_body(JUDGE_PUSH, (const char *)data, size, JUDGE_NO_OBJECTS));
    free(receive_pack_rejection((const char *)data, size, false));
    free(receive_pack_rejection((const char *)data, size, true));
    return 0;
}
