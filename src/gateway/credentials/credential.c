#include "gateway/credentials/credential.h"

#include <curl/curl.h>
#include <openssl/evp.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "gateway/credentials/secret_mask.h"
#include "gateway/parse/http_request.h"

bool credential_is_field(const char *name, const struct credential_binding *binding)
{
    return http_name_in(name, WORDS("Authorization", "X-Api-Key", "Api-Key", "Private-Token",
                                    "Job-Token", "Deploy-Token", "X-Auth-Token")) ||
           (binding && strcasecmp(name, binding->header) == 0);
}

static bool basic_holds(const char *encoded, const char *placeholder)
{
    const size_t length = strlen(encoded);
    AUTO_FREE char *decoded = xcalloc(length + 1, 1);

    return EVP_DecodeBlock((uint8_t *)decoded, (const uint8_t *)encoded, (int)length) > 0 &&
           (strstr(decoded, placeholder) || text_equal(decoded, ":"));
}

/* Whatever else the field holds does no harm, since it is never sent on. */
bool credential_is_ours(const char *value, const char *placeholder)
{
    const char *space = strrchr(value, ' ');
    const char *token = space ? space + 1 : value;

    if (token[strspn(token, (const char[]){SECRET_MASK_MARK, '\0'})] == '\0' ||
        http_name_in(value, WORDS("Bearer", "token")))
        return true;
    return strstr(value, placeholder) || basic_holds(token, placeholder);
}

bool credential_is_in_query(const char *target, const char *placeholder)
{
    const char *query = strchr(target, '?');
    AUTO_STRV struct strv pairs = {0};
    bool found = false;

    strv_split(&pairs, query ? query + 1 : "", "&;");
    for (size_t i = 0; i < pairs.count && !found; i++) {
        char *value = pairs.items[i];
        char *name = curl_easy_unescape(NULL, strsep(&value, "="), 0, NULL);

        found = !name || (http_name_in(name, WORDS("access_token", "private_token", "job_token",
                                                   "api_key", "apikey")) &&
                          !(value && text_starts(value, placeholder)));
        curl_free(name);
    }
    return found;
}

char *credential_basic(const char *user, const char *password)
{
    AUTO_FREE char *pair = xasprintf("%s:%s", user, password);
    const size_t length = strlen(pair);
    char *encoded = xcalloc(length / 3 + 2, 4);

    EVP_EncodeBlock((uint8_t *)encoded, (const uint8_t *)pair, (int)length);
    return encoded;
}

char *credential_of_proxy(const char *proxy)
{
    CURLU *url = curl_url();
    char *user = NULL, *password = NULL;

    if (!url)
        alloc_fail();
    curl_url_set(url, CURLUPART_URL, proxy, CURLU_NON_SUPPORT_SCHEME | CURLU_GUESS_SCHEME);
    curl_url_get(url, CURLUPART_USER, &user, CURLU_URLDECODE);
    curl_url_get(url, CURLUPART_PASSWORD, &password, CURLU_URLDECODE);
    char *encoded = user ? credential_basic(user, password ? password : "") : NULL;

    curl_free(user);
    curl_free(password);
    curl_url_cleanup(url);
    return encoded;
}
