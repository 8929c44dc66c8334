#include <unistd.h>

#include "base/file.h"
#include "cli/command.h"
#include "monitor/webhook.h"

static int run(const struct invocation *call, struct error *error)
{
    AUTO_BUF struct buf text = {.max = WEBHOOK_REQUEST_MAX};

    (void)call;
    if (fd_read_all(STDIN_FILENO, &text) < 0)
        return error_errno(error, "cannot read the notice");

    AUTO_JSON cJSON *request = cJSON_Parse(buf_text(&text));
    return webhook_post(request);
}

const struct command command_webhook = {
    .name = "webhook",
    .group = GROUP_INTERNAL,
    .usage = "",
    .summary = "post one notice",
    .description = "Posts a notice to the webhook, for the session that started it.",
    .run = run,
};
