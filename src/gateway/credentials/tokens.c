#include "gateway/credentials/tokens.h"

#include <string.h>
#include <strings.h>

#include "base/json.h"
#include "base/text.h"
#include "gateway/parse/json_scan.h"

static void ignore_value(void *context, const struct json_scan *scan, const char *text)
{
    (void)context, (void)scan, (void)text;
}

/* cJSON alone takes much that is not JSON, and ends a string at an escaped NUL. */
static cJSON *parse_strictly(const char *text, size_t length)
{
    static const char nul[] = "\\u0000";
    struct json_scan scan = {.visit = ignore_value};

    if (!json_scan_feed(&scan, text, length) || !json_scan_is_complete(&scan) ||
        memmem(text, length, nul, strlen(nul)))
        return NULL;
    return cJSON_ParseWithLength(text, length);
}

static bool is_plain(const char *text)
{
    while (*text > ' ' && *text <= '~')
        text++;
    return *text == '\0';
}

/* NULL if another member could pass for it: parsers differ on repeats, case and Unicode. */
static const cJSON *sole_member(const cJSON *object, const char *key)
{
    const cJSON *found = key && cJSON_IsObject(object) ? json_get(object, key) : NULL;

    JSON_FOREACH(member, found ? object : NULL) {
        if (member != found && (strcasecmp(member->string, key) == 0 || !is_plain(member->string)))
            return NULL;
    }
    return found;
}

static char *copy_token(const cJSON *object, const char *key)
{
    const char *token = cJSON_GetStringValue(sole_member(object, key));

    return !text_is_empty(token) && strlen(token) <= TOKEN_LENGTH_MAX && is_plain(token)
               ? xstrdup(token)
               : NULL;
}

static bool has_scope(const cJSON *holder, const char *scope)
{
    const cJSON *scopes = sole_member(holder, "scopes");

    JSON_FOREACH(each, cJSON_IsArray(scopes) ? scopes : NULL) {
        if (text_equal(cJSON_GetStringValue(each), scope))
            return true;
    }
    return false;
}

struct tokens tokens_parse(const struct token_format *format, const char *text, size_t length)
{
    AUTO_JSON cJSON *json = parse_strictly(text, length);
    const cJSON *holder = format->parent ? sole_member(json, format->parent) : json;
    struct tokens tokens = {0};

    if (format->scope && !has_scope(holder, format->scope))
        return tokens;
    for (enum token_kind kind = 0; kind < TOKEN_KIND_COUNT; kind++)
        tokens.of[kind] = copy_token(holder, format->members[kind]);
    return tokens;
}

enum oauth_grant tokens_parse_grant(const char *text, size_t length, struct tokens *presented)
{
    AUTO_JSON cJSON *json = parse_strictly(text, length);
    const char *type = cJSON_GetStringValue(sole_member(json, "grant_type"));

    if (!type)
        return GRANT_MALFORMED;
    if (!text_equal(type, "refresh_token"))
        return text_equal(type, "authorization_code") ? GRANT_CODE : GRANT_OTHER;
    presented->of[TOKEN_REFRESH] = copy_token(json, "refresh_token");
    return presented->of[TOKEN_REFRESH] ? GRANT_REFRESH : GRANT_MALFORMED;
}

char *tokens_describe_account(const char *text, size_t length)
{
    AUTO_JSON cJSON *json = parse_strictly(text, length);
    const char *address = json_text(json_get(json, "account"), "email_address");
    const char *organization = json_text(json_get(json, "organization"), "name");

    if (!address)
        return xstrdup("an account that the host did not name");
    return organization ? xasprintf("%.100s (%.100s)", address, organization)
                        : xasprintf("%.100s", address);
}

bool tokens_were_rejected(const char *text, size_t length)
{
    AUTO_JSON cJSON *json = parse_strictly(text, length);

    return text_equal(json_text(json, "error"), "invalid_grant");
}

bool tokens_are_empty(const struct tokens *tokens)
{
    return !tokens->of[TOKEN_ACCESS] && !tokens->of[TOKEN_REFRESH] && !tokens->of[TOKEN_API_KEY];
}

void tokens_free(struct tokens *tokens)
{
    for (enum token_kind kind = 0; kind < TOKEN_KIND_COUNT; kind++)
        alloc_free(TAKE(tokens->of[kind]));
}
