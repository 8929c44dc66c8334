/* The input as each file and reply that holds tokens, and as a request for them. */
#undef NDEBUG
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "gateway/credentials/tokens.h"

static void check(const struct tokens *tokens)
{
    for (enum token_kind kind = 0; kind < TOKEN_KIND_COUNT; kind++) {
        const char *token = tokens->of[kind];
        assert(!token || (*token && strlen(token) <= TOKEN_LENGTH_MAX && !strpbrk(token, " \r\n")));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct token_format *const formats[] = {&sign_in_subscription_file, &sign_in_profile_file,
                                                  &sign_in_key_file, &sign_in_key_reply};
    const char *text = (const char *)data;
    AUTO_TOKENS struct tokens presented = {0};

    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        AUTO_TOKENS struct tokens tokens = tokens_parse(formats[i], text, size);
        check(&tokens);
    }
    const enum oauth_grant grant = tokens_parse_grant(text, size, &presented);
    assert((grant == GRANT_REFRESH) == !tokens_are_empty(&presented));
    check(&presented);
    free(tokens_describe_account(text, size));
    tokens_were_rejected(text, size);
    return 0;
}
