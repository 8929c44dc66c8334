/*
 * The gateway process's sending end of its channel to the supervisor. Both calls wait while the
 * supervisor is behind: a flood is slowed, and none of it is lost.
 */
#ifndef GATEWAY_CORE_SUPERVISOR_CHANNEL_H
#define GATEWAY_CORE_SUPERVISOR_CHANNEL_H

#include "base/buf.h"
#include "base/json.h"
#include "protocol/gateway.h"

/* `fd` is sent along unless it is -1, and stays the caller's. */
void supervisor_channel_send(enum gateway_message type, const struct buf *payload, int fd);
/* Has an event journalled. Takes the event. */
void supervisor_channel_report(cJSON *event);

#endif
