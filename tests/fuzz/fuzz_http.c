/* The input as requests to an `allow` host on port 80, and as one to each kind of inspected host.
 */
#include "gateway/policy/http_policy.h"
#include "gateway/tunnel/host_filter.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = (const char *)data;
    const struct gateway_config config = {.provider = provider_current(),
                                          .placeholder = (char[]){"placeholder"},
                                          .passthrough = PASSTHROUGH_BEARER};
    struct destination to = {.host = "github.com", .port = PORT_HTTPS, .tls = true};
    struct host_filter filter = host_filter_start(to.host, PORT_HTTP);
    const size_t passed = host_filter_pass(&filter, text, size / 2);
    struct http_request request;

    host_filter_pass(&filter, text + passed, size - passed);
    host_filter_free(&filter);
    if (http_parse_request(text, size, &request) == PARSE_COMPLETE) {
        for (; to.decision.access <= ACCESS_GIT; to.decision.access++) {
            to.decision.reason = "not listed";
            const struct http_verdict ruling = http_policy_decide(&config, &to, &request);
            for (size_t i = 0; i < request.field_count; i++)
                http_policy_passes_field(&ruling, &config, &to, &request.fields[i]);
        }
    }
    http_request_free(&request);
    return 0;
}
