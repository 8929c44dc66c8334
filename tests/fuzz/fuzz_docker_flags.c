/* The input as a docker command line, one word to a line, and as an --env-file. */
#include <stdlib.h>

#include "alias/command_line.h"
#include "alias/request.h"
#include "engine/driver.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup(size ? (const char *)data : "", size);
    AUTO_REQUEST struct docker_request request = {0};
    AUTO_STRV struct strv words = {0}, variables = {0};
    struct error error;

    strv_split(&words, text, "\n");
    if (command_line_parse(&request, strv_array(&words), &error) == 0 &&
        request.kind == REQUEST_RUN) {
        AUTO_JSON cJSON *rendered = engine_driver_podman.create_request(&request.spec);
        if (!request.spec.image || request.settings.count % 2)
            abort();
    }
    docker_request_parse_env_file(text, &variables, &error);
    return 0;
}
