/* The session's certificate authority. Its key exists only in the gateway's memory. */
#ifndef GATEWAY_TLS_CA_H
#define GATEWAY_TLS_CA_H

#include <openssl/ssl.h>

#include "base/buf.h"
#include "base/error.h"

struct certificate_authority;

struct certificate_authority *ca_new(struct error *error);
/* Appends its certificate, as PEM. */
void ca_export(const struct certificate_authority *ca, struct buf *out);
/* The server's side of a connection, with a certificate for `host`. The caller frees it. */
SSL *ca_accept(struct certificate_authority *ca, const char *host);

#endif
