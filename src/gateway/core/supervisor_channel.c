#include "gateway/core/supervisor_channel.h"

#include <string.h>
#include <unistd.h>

#include "base/status.h"
#include "protocol/channel.h"

void supervisor_channel_send(enum gateway_message type, const struct buf *payload, int fd)
{
    const struct channel supervisor = {.fd = GATEWAY_SOCKET_FD};

    /* Without the supervisor nothing is recorded, so nothing may pass. */
    if (channel_send(&supervisor, (uint16_t)type, payload->data, payload->length, fd) < 0)
        _exit(STATUS_ERROR);
}

void supervisor_channel_report(cJSON *event)
{
    AUTO_FREE char *text = json_print(event);

    supervisor_channel_send(GATEWAY_EVENT, &(struct buf){.data = text, .length = strlen(text)}, -1);
    cJSON_Delete(event);
}
