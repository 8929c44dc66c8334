/* The session's certificate authority. Its key exists only in the gateway's memory. */
#ifndef GATEWAY_AUTHORITY_H
#define GATEWAY_AUTHORITY_H

#include <openssl/ssl.h>

#include "base/buf.h"
#include "base/error.h"

struct authority;

struct authority *authority_new(struct error *error);
/* Appends its certificate, as PEM. */
void authority_export(const struct authority *authority, struct buf *out);
/* The server's side of a connection, with a certificate for `host`. The caller frees it. */
SSL *authority_accept(struct authority *authority, const char *host);

#endif
