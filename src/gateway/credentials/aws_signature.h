/*
 * Has libcurl sign a request with AWS's Signature Version 4, and makes up for how its releases
 * differ. Two faults remain: 8.14 and 8.16 sign a `+` in a query wrongly, and 7.88 two headers if
 * one's name starts the other's.
 */
#ifndef GATEWAY_CREDENTIALS_AWS_SIGNATURE_H
#define GATEWAY_CREDENTIALS_AWS_SIGNATURE_H

#include <curl/curl.h>

#include "base/error.h"
#include "base/strv.h"

struct aws_signature {
    const char *key_id;
    const char *secret_key;
    const char *region;
    const char *service;
};

/* Fails if this machine's libcurl cannot sign a body that it is given piece by piece. */
int aws_signature_check_library(struct error *error);
/* Makes a request's header lines fit for signing, and adds the body's SHA-256 to them. */
void aws_signature_prepare_fields(struct strv *fields, const char *body_hash);
/* `url` is the handle's, and ends with `target`. It keeps copies of all. NULL signs nothing. */
void aws_signature_apply(const struct aws_signature *signature, CURL *easy, const char *url,
                         const char *target);

#endif
