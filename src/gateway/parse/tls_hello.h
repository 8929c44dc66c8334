/* Finds the server name in the first flight of a TLS client. Pure. */
#ifndef GATEWAY_PARSE_TLS_HELLO_H
#define GATEWAY_PARSE_TLS_HELLO_H

#include "base/host_rule.h"
#include "base/status.h"

#define TLS_RECORD_HANDSHAKE 22
#define TLS_HELLO_MAX ((size_t)32 << 10) /* with the headers of the records that carry it */

/* `name` is normalized, and empty if the hello has none. A hello with two names is invalid. */
enum parse_result tls_hello_parse(const void *bytes, size_t count, char name[HOST_NAME_SIZE]);

#endif
