#include "config/clean.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <sys/capability.h>

#include "base/host_rule.h"
#include "base/path.h"
#include "base/text.h"
#include "base/units.h"
#include "config/key.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

static char *refuse(const char *text, const char *why, struct error *error)
{
    error_set(error, "\"%s\" %s", text, why);
    return NULL;
}

static char *trimmed(const char *text)
{
    AUTO_FREE char *copy = xstrdup(text);

    return xstrdup(text_trim(copy));
}

char *clean_path(const char *text, const char *base_folder, struct error *error)
{
    return *text ? path_expand(base_folder, text) : refuse(text, "is not a path", error);
}

/* A function of its own, since trust extends to the contents of the files named this way. */
char *clean_file(const char *text, const char *base_folder, struct error *error)
{
    return text_ends(text, "/") ? refuse(text, "is not a file's path", error)
                                : clean_path(text, base_folder, error);
}

/* Lists add up across layers, so with `!` a repository's could undo the user's. */
char *clean_pattern(const char *text, const char *base_folder, struct error *error)
{
    AUTO_STRV struct strv parts = {0};

    (void)base_folder;
    if (*text == '!')
        return refuse(text,
                      "is an exception, which these lists do not have; use narrower patterns, or "
                      "\\! for a name that starts so",
                      error);
    strv_split(&parts, text, "/");
    for (size_t i = parts.count; i-- > 0;) {
        if (text_equal(parts.items[i], "."))
            strv_remove_at(&parts, i);
    }
    if (parts.count == 0 || strv_contains(&parts, ".."))
        return refuse(text, "is not a path inside the workspace, such as \"config/.env\"", error);
    AUTO_FREE char *steps = strv_join(&parts, "/");
    return xasprintf("%s%s%s", *text == '/' || text_starts(text, "./") ? "/" : "", steps,
                     text_ends(text, "/") ? "/" : "");
}

char *clean_host(const char *text, const char *base_folder, struct error *error)
{
    struct host_rule rule;

    (void)base_folder;
    if (host_rule_parse(text, &rule, error) < 0)
        return NULL;
    if (!rule.methods)
        return host_rule_format(&rule);
    error_set(error, "name a whole host here; only read, allow and deny rules take a method");
    return NULL;
}

char *clean_rule(const char *text, const char *base_folder, struct error *error)
{
    struct host_rule rule;

    (void)base_folder;
    return host_rule_parse(text, &rule, error) < 0 ? NULL : host_rule_format(&rule);
}

char *clean_word(const char *text, const char *base_folder, struct error *error)
{
    AUTO_FREE char *word = trimmed(text);

    (void)base_folder;
    if (!isalnum((unsigned char)*word) || word[strspn(word, ALPHANUMERIC "+-.:=~_")])
        return refuse(text, "is not a single name", error);
    return TAKE(word);
}

char *clean_image(const char *text, const char *base_folder, struct error *error)
{
    AUTO_FREE char *name = trimmed(text);

    (void)base_folder;
    /* The name becomes part of a URL's path. */
    if (!isalnum((unsigned char)*name) || name[strspn(name, ALPHANUMERIC "-._/:@")] ||
        strstr(name, ".."))
        return refuse(text, "is not an image's name, such as \"debian:13\"", error);
    return TAKE(name);
}

char *clean_capability(const char *text, const char *base_folder, struct error *error)
{
    AUTO_FREE char *given = trimmed(text);
    cap_value_t number;

    (void)base_folder;
    for (char *letter = given; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    const char *name = text_starts(given, "CAP_") ? given + strlen("CAP_") : given;
    AUTO_FREE char *full = xasprintf("CAP_%s", name);
    if (name[strspn(name, ALPHANUMERIC "_")] || cap_from_name(full, &number) < 0)
        return refuse(text, "is not a single capability, such as SYS_PTRACE", error);
    return xstrdup(name);
}

char *clean_port(const char *text, const char *base_folder, struct error *error)
{
    uint16_t port;

    (void)base_folder;
    return units_parse_port(text, &port) ? xasprintf("%u", port)
                                         : refuse(text, "is not a port (1 to 65535)", error);
}

static bool is_loopback(const char *address)
{
    struct in_addr parsed;

    return text_equal(address, "::1") || (inet_pton(AF_INET, address, &parsed) == 1 &&
                                          ntohl(parsed.s_addr) >> 24 == IN_LOOPBACKNET);
}

/* Cuts off and returns what follows the last colon, or returns all and leaves *text NULL. */
static const char *last_field(char **text)
{
    char *colon = strrchr(*text, ':');

    if (!colon)
        return TAKE(*text);
    *colon = '\0';
    return colon + 1;
}

int publish_parse(const char *text, struct published_port *port, struct error *error)
{
    AUTO_FREE char *copy = xstrndup(text, strlen(text) - (text_ends(text, "/tcp") ? 4 : 0));
    struct published_port parsed = {.address = "127.0.0.1"};
    char *rest = copy;
    const char *inside = last_field(&rest);
    const char *outside = rest ? last_field(&rest) : inside;

    if (!units_parse_port(inside, &parsed.inside) ||
        (!text_in(outside, WORDS("", "0")) && !units_parse_port(outside, &parsed.outside)))
        return error_set(error, "\"%s\" is not a TCP port to publish, such as 8080:80", text);
    if (!text_is_empty(rest) && !text_equal(rest, "localhost")) {
        const char *address = text_equal(rest, "[::1]") ? "::1" : rest;
        if (!is_loopback(address))
            return error_set(error, "\"%s\": ports are published on loopback only; write %s:%s",
                             text, outside, inside);
        snprintf(parsed.address, sizeof parsed.address, "%s", address);
    }
    *port = parsed;
    return 0;
}

char *clean_publish(const char *text, const char *base_folder, struct error *error)
{
    struct published_port port;

    (void)base_folder;
    return publish_parse(text, &port, error) < 0 ? NULL : xstrdup(text);
}

/* Reads SOURCE:/TARGET[:ro|:rw]. Returns ":/TARGET[:ro]" in its one spelling, or NULL. */
static char *split_mount(const char *text, char **source)
{
    AUTO_STRV struct strv fields = {0};

    strv_split(&fields, text, ":");
    if (fields.count < 2 || fields.count > 3 || fields.items[1][0] != '/' ||
        (fields.count == 3 && !text_in(fields.items[2], WORDS("ro", "rw"))))
        return NULL;
    AUTO_FREE char *target = path_normalize("/", fields.items[1]);
    *source = xstrdup(fields.items[0]);
    return xasprintf(":%s%s", target, text_equal(fields.items[2], "ro") ? ":ro" : "");
}

char *clean_mount(const char *text, const char *base_folder, struct error *error)
{
    AUTO_FREE char *source = NULL;
    AUTO_FREE char *rest = split_mount(text, &source);

    if (!rest)
        return refuse(text, "is not a mount; write SOURCE:/TARGET or SOURCE:/TARGET:ro", error);

    const bool volume = isalnum((unsigned char)*source) && !strchr(source, '/');
    AUTO_FREE char *whole = volume ? xstrdup(source) : path_expand(base_folder, source);
    if (strchr(whole, ':'))
        return refuse(whole, "has a colon in it, which a mount's path cannot", error);
    return xasprintf("%s%s", whole, rest);
}

char *clean_claim(const char *text, const char *base_folder, struct error *error)
{
    AUTO_FREE char *claim = NULL;
    AUTO_FREE char *rest = split_mount(text, &claim);

    (void)base_folder;
    if (!rest || !isalnum((unsigned char)*text))
        return refuse(text, "is not a claim to mount; write CLAIM[/PATH]:/TARGET[:ro]", error);
    return xasprintf("%s%s", claim, rest);
}

char *clean_label(const char *text, const char *base_folder, struct error *error)
{
    AUTO_FREE char *pair = trimmed(text);

    (void)base_folder;
    if (!isalnum((unsigned char)*pair) || !strchr(pair, '=') ||
        pair[strspn(pair, ALPHANUMERIC "-._/=")])
        return refuse(text, "is not a label; write NAME=VALUE", error);
    return TAKE(pair);
}

char *clean_taint(const char *text, const char *base_folder, struct error *error)
{
    AUTO_FREE char *taint = trimmed(text);
    const char *rest = taint + strspn(taint, ALPHANUMERIC "-._/=");

    (void)base_folder;
    if (!isalnum((unsigned char)*taint) ||
        !text_in(rest, WORDS("", ":NoSchedule", ":PreferNoSchedule", ":NoExecute")))
        return refuse(text, "is not a taint, such as nvidia.com/gpu=present:NoSchedule", error);
    return TAKE(taint);
}

char *clean_env(const char *text, const char *base_folder, struct error *error)
{
    AUTO_FREE char *name = xstrndup(text, strcspn(text, "="));

    (void)base_folder;
    if (!*name || strpbrk(name, " \t\r\n"))
        return refuse(name, "is not a variable's name; write NAME=VALUE or NAME", error);
    return xstrdup(text);
}

char *clean_gpus(const char *text, const char *base_folder, struct error *error)
{
    /* Docker wants a list of devices quoted once more, so people write it that way. */
    AUTO_FREE char *value = trimmed(text);
    const char *request = value + (*value == '"');
    int64_t count;

    (void)base_folder;
    if (text_ends(request, "\""))
        value[strlen(value) - 1] = '\0';
    const char *devices = text_after(request, "device=");
    if (devices ? *devices && !devices[strspn(devices, ALPHANUMERIC ",-:/")]
                : text_in(request, WORDS("auto", "all", "none")) ||
                      units_parse_count(request, UINT16_MAX, &count))
        return xstrdup(text_equal(request, "0") ? "none" : request);
    return refuse(text, "is not all, none, auto, a number or device=ID,...", error);
}

char *clean_url(const char *text, const char *base_folder, struct error *error)
{
    AUTO_FREE char *url = trimmed(text);

    (void)base_folder;
    if (text_starts(url, "http://") || text_starts(url, "https://"))
        return TAKE(url);
    error_set(error, "the URL must start with http:// or https://");
    return NULL;
}

char *clean_key(const char *text, const char *base_folder, struct error *error)
{
    struct key_code key;

    (void)base_folder;
    return key_parse(text, &key, error) < 0 ? NULL : xstrdup(key_format(key).text);
}
