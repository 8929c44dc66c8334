/*
 * Reads the tokens of a sign-in out of a file or a reply, and what a request for tokens asks. The
 * sandbox writes most of these, and another parser reads them after us, so a text that two parsers
 * could read differently holds nothing. Pure.
 */
#ifndef GATEWAY_CREDENTIALS_TOKENS_H
#define GATEWAY_CREDENTIALS_TOKENS_H

#include "agent/sign_in.h"
#include "base/buf.h"

#define TOKEN_LENGTH_MAX 4096
#define AUTO_TOKENS __attribute__((cleanup(tokens_free)))

/* Owns them. Each is printable ASCII without spaces, or NULL. */
struct tokens {
    char *of[TOKEN_KIND_COUNT];
};

/* Of RFC 6749. */
enum oauth_grant {
    GRANT_MALFORMED,
    GRANT_REFRESH,
    GRANT_CODE, /* the user's browser gave it, or a stranger's */
    GRANT_OTHER,
};

struct tokens tokens_parse(const struct token_format *format, const char *text, size_t length);
/* For GRANT_REFRESH, `presented` gets the refresh token. */
enum oauth_grant tokens_parse_grant(const char *text, size_t length, struct tokens *presented);
/* Whose account a reply with tokens says that they open, for the caller to free. */
char *tokens_describe_account(const char *text, size_t length);
/* Whether a reply says that the refresh token will never work again. */
bool tokens_were_rejected(const char *text, size_t length);

bool tokens_are_empty(const struct tokens *tokens);
void tokens_free(struct tokens *tokens);

#endif
