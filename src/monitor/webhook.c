#include "monitor/webhook.h"

#include <curl/curl.h>
#include <openssl/ssl.h>
#include <stdlib.h>

#include "base/buf.h"
#include "base/text.h"

enum {
    POST_SECONDS_MAX = 15
};

char *webhook_escape_markup(const char *text)
{
    struct buf out = {0};

    for (; *text; text++) {
        if (*text == '&' || *text == '<' || *text == '>')
            buf_add_text(&out, *text == '&' ? "&amp;" : *text == '<' ? "&lt;" : "&gt;");
        else
            buf_add_char(&out, *text);
    }
    return buf_take(&out);
}

static char *slack_message(const char *text)
{
    AUTO_FREE char *plain = webhook_escape_markup(text);
    AUTO_JSON cJSON *message = cJSON_CreateObject();

    json_set_text(message, "text", plain);
    json_set_flag(message, "mrkdwn", false);
    /* A preview would have the chat service fetch a URL of the sandbox's choosing. */
    json_set_flag(message, "unfurl_links", false);
    json_set_flag(message, "unfurl_media", false);
    return json_print(message);
}

char *webhook_request(const struct config *config, const char *text)
{
    AUTO_FREE char *body = slack_message(text);
    AUTO_JSON cJSON *request = cJSON_CreateObject();

    json_set_text(request, "url", config->monitor.webhook);
    json_set_text(request, "body", body);
    json_set_text(request, "proxy", config->network.proxy);
    json_set_text(request, "no_proxy", config->network.no_proxy);
    json_set_text(request, "ca_file", config->network.ca_file);
    json_set_text(request, "ca_store", getenv("SSL_CERT_FILE"));
    return json_print(request);
}

/* libcurl's own option would replace the host's store; this adds to it. */
static CURLcode trust_also(CURL *curl, void *context, void *file)
{
    (void)curl;
    return SSL_CTX_load_verify_file(context, file) == 1 ? CURLE_OK : CURLE_SSL_CACERT_BADFILE;
}

static size_t discard(const char *bytes, size_t size, size_t count, const void *context)
{
    (void)bytes;
    (void)context;
    return size * count;
}

static void set_route(CURL *curl, const cJSON *request)
{
    char *ca_file = cJSON_GetStringValue(json_get(request, "ca_file"));

    curl_easy_setopt(curl, CURLOPT_PROXY, json_text_or(request, "proxy", ""));
    curl_easy_setopt(curl, CURLOPT_NOPROXY, json_text_or(request, "no_proxy", ""));
    if (!text_is_empty(json_text(request, "ca_store"))) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, json_text(request, "ca_store"));
        curl_easy_setopt(curl, CURLOPT_PROXY_CAINFO, json_text(request, "ca_store"));
    }
    if (ca_file) {
        curl_easy_setopt(curl, CURLOPT_SSL_CTX_FUNCTION, trust_also);
        curl_easy_setopt(curl, CURLOPT_SSL_CTX_DATA, ca_file);
    }
}

int webhook_post(const cJSON *request)
{
    CURL *curl = curl_easy_init();
    struct curl_slist *headers = curl_slist_append(NULL, "Content-Type: application/json");
    long status = 0;

    if (!curl || !headers)
        alloc_fail();
    curl_easy_setopt(curl, CURLOPT_URL, json_text_or(request, "url", ""));
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, json_text_or(request, "body", ""));
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "claude-sandbox/" VERSION);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)POST_SECONDS_MAX);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, discard);
    set_route(curl, request);

    const CURLcode result = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
    return (int)(result == CURLE_OK && status / 100 != 2 ? CURLE_HTTP_RETURNED_ERROR : result);
}

const char *webhook_failure(int status)
{
    return status < CURL_LAST ? curl_easy_strerror((CURLcode)status) : "the sender was ended";
}
