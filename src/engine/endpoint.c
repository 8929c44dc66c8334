#include "engine/endpoint.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>

#include "base/percent.h"
#include "base/text.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"

static char *part_of(CURLU *url, CURLUPart which)
{
    char *part = NULL;

    if (curl_url_get(url, which, &part, 0) != CURLUE_OK)
        return NULL;
    /* One with a NUL in it stays encoded, and is refused for its percent sign. */
    char *decoded = percent_decode(part);
    char *copy = decoded ? decoded : xstrdup(part);
    curl_free(part);
    return copy;
}

/* ssh would take a dash for an option's, and hands names to a shell in a ProxyCommand. */
static bool is_plain(const char *name, const char *characters)
{
    return !name || (*name && *name != '-' && !name[strspn(name, characters)]);
}

static int read_url(struct engine_endpoint *endpoint, CURLU *url, struct error *error)
{
    AUTO_FREE char *host = part_of(url, CURLUPART_HOST);
    AUTO_FREE char *path = part_of(url, CURLUPART_PATH);
    AUTO_FREE char *query = part_of(url, CURLUPART_QUERY);
    AUTO_FREE char *fragment = part_of(url, CURLUPART_FRAGMENT);
    AUTO_FREE char *password = part_of(url, CURLUPART_PASSWORD);

    if (password)
        return error_set(error, "has a password in it; leave that out, and sign in with a key");
    if (!host)
        return error_set(error, "names no host");
    endpoint->host = *host == '[' ? xstrndup(host + 1, strcspn(host + 1, "]")) : TAKE(host);
    endpoint->user = part_of(url, CURLUPART_USER);
    endpoint->port = part_of(url, CURLUPART_PORT);
    endpoint->path = path && strlen(path) > 1 ? TAKE(path) : NULL;
    if (!is_plain(endpoint->host, NAME_CHARACTERS ":") ||
        !is_plain(endpoint->user, NAME_CHARACTERS "@+") ||
        !is_plain(endpoint->path, NAME_CHARACTERS "/"))
        return error_set(error, "has a name that starts with a dash or has an unusual character; "
                                "check it, or give the host a short name in ~/.ssh/config");
    if (query || fragment || (endpoint->kind == ENDPOINT_TCP && (endpoint->user || endpoint->path)))
        return error_set(error, "has more than an engine's address; write "
                                "ssh://[USER@]HOST[:PORT][/SOCKET] or tcp://HOST[:PORT]");
    return 0;
}

int engine_endpoint_parse(struct engine_endpoint *endpoint, const char *text, struct error *error)
{
    const char *path = text_after(text, "unix://");

    if (!text_is_empty(path)) {
        endpoint->path = xstrdup(path);
        return 0;
    }
    /* As for the docker CLI, HOST:PORT is TCP, and TCP with no host is this machine. */
    const char *tcp = strstr(text, "://") ? text_after(text, "tcp://") : text;
    if (tcp ? *tcp == '/' : !text_starts(text, "ssh://"))
        return error_set(error, "is not a unix://, ssh:// or tcp:// address; correct it");
    endpoint->kind = tcp ? ENDPOINT_TCP : ENDPOINT_SSH;

    AUTO_FREE char *whole =
        tcp ? xasprintf("tcp://%s%s", *tcp == ':' ? "localhost" : "", tcp) : xstrdup(text);
    CURLU *url = curl_url();
    if (!url)
        alloc_fail();
    const CURLUcode code = curl_url_set(url, CURLUPART_URL, whole, CURLU_NON_SUPPORT_SCHEME);
    const int result = code == CURLUE_OK ? read_url(endpoint, url, error)
                                         : error_set(error, "is not an address (%s); correct it",
                                                     curl_url_strerror(code));
    curl_url_cleanup(url);
    return result;
}

const char *engine_endpoint_port(const struct engine_endpoint *endpoint)
{
    if (endpoint->port)
        return endpoint->port;
    return endpoint->tls ? "2376" : "2375";
}

bool engine_endpoint_is_on_this_machine(const struct engine_endpoint *endpoint)
{
    struct in_addr address;

    /* To ssh, a name means whatever the user's config says. */
    if (endpoint->kind != ENDPOINT_TCP)
        return endpoint->kind == ENDPOINT_UNIX;
    return text_in(endpoint->host, WORDS("localhost", "::1")) ||
           (inet_pton(AF_INET, endpoint->host, &address) == 1 &&
            ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET);
}

char *engine_endpoint_address(const struct engine_endpoint *endpoint)
{
    AUTO_BUF struct buf text = {0};

    if (endpoint->kind == ENDPOINT_UNIX)
        return xstrdup(endpoint->path);
    const bool is_ssh = endpoint->kind == ENDPOINT_SSH;
    buf_add_text(&text, is_ssh ? "ssh://" : "tcp://");
    if (endpoint->user)
        buf_printf(&text, "%s@", endpoint->user);
    buf_printf(&text, strchr(endpoint->host, ':') ? "[%s]" : "%s", endpoint->host);
    if (endpoint->port || !is_ssh)
        buf_printf(&text, ":%s", engine_endpoint_port(endpoint));
    return xasprintf("%s%s", buf_text(&text), endpoint->path ? endpoint->path : "");
}

void engine_endpoint_free(struct engine_endpoint *endpoint)
{
    free(endpoint->user);
    free(endpoint->host);
    free(endpoint->port);
    free(endpoint->path);
    free(endpoint->ca_file);
    free(endpoint->certificate_file);
    free(endpoint->key_file);
    *endpoint = (struct engine_endpoint){0};
}
