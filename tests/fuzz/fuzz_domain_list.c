/* The input as a list of domains. */
#include "gateway/policy/domain_list.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_STRV struct strv sets = {0}, known = {0};
    const struct domain_list list = {"list", (const char *)data, size, true, &sets};
    struct host_policy policy = {0};
    struct error error;

    strv_add(&sets, "go");
    domain_list_load(&list, &policy, &known, &error);
    host_policy_decide_name(&policy, "a.b.example");
    host_policy_free(&policy);
    return 0;
}
