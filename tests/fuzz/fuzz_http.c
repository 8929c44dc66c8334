/* The input as requests to an `allow` host on port 80, and as one to each kind of inspected host.
 */
#include "gateway/ruling.h"
#include "gateway/screen.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = (const char *)data;
    const struct broker broker = {.placeholder = (char[]){"placeholder"}, .guest = GUEST_BEARER};
    struct destination to = {.host = "github.com", .port = PORT_HTTPS, .tls = true};
    struct screen screen = screen_start(to.host, PORT_HTTP);
    const size_t passed = screen_pass(&screen, text, size / 2);
    struct http_request request;

    screen_pass(&screen, text + passed, size - passed);
    screen_free(&screen);
    if (http_parse_request(text, size, &request) == PARSE_COMPLETE) {
        for (; to.decision.access <= ACCESS_GIT; to.decision.access++) {
            to.decision.reason = "not listed";
            const struct ruling ruling = ruling_make(&broker, &to, &request);
            for (size_t i = 0; i < request.field_count; i++)
                ruling_passes_field(&ruling, &broker, &to, &request.fields[i]);
        }
    }
    http_request_free(&request);
    return 0;
}
