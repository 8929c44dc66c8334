/* An inspected connection: TLS ends here, and requests are read one after another. */
#ifndef GATEWAY_CONVERSATION_H
#define GATEWAY_CONVERSATION_H

#include "gateway/client.h"

void conversation_serve(struct client *client);

#endif
