#include "base/host_rule.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"

enum {
    LABEL_MAX = 63
};

static bool is_label(const char *label, size_t length)
{
    if (length == 0 || length > LABEL_MAX || label[0] == '-' || label[length - 1] == '-')
        return false;
    return strspn(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") == length;
}

/* Resolvers take "10.1", "167772161" and "0xa000001" for addresses. */
static bool is_number(const char *label)
{
    const char *hex = text_after(label, "0x");

    return hex ? hex[strspn(hex, "0123456789abcdef")] == '\0'
               : label[strspn(label, "0123456789")] == '\0';
}

bool host_name_normalize(const char *bytes, size_t count, char out[HOST_NAME_SIZE])
{
    char name[HOST_NAME_SIZE];

    if (count > 0 && bytes[count - 1] == '.')
        count--;
    if (count == 0 || count >= sizeof name || memchr(bytes, '\0', count))
        return false;
    memcpy(name, bytes, count);
    name[count] = '\0';
    text_lower(name);

    const char *label = name;
    for (const char *dot; (dot = strchr(label, '.')); label = dot + 1) {
        if (!is_label(label, (size_t)(dot - label)))
            return false;
    }
    if (!is_label(label, strlen(label)) || is_number(label))
        return false;
    memcpy(out, name, count + 1);
    return true;
}

/* Cuts a pasted URL down to its host and port, in place. */
static char *authority_of(char *text)
{
    char *scheme_end = strstr(text, "://");
    char *authority = scheme_end ? scheme_end + 3 : text;

    authority[strcspn(authority, "/?#")] = '\0';
    char *user_end = scheme_end ? strrchr(authority, '@') : NULL;
    return user_end ? user_end + 1 : authority;
}

int host_rule_parse(const char *text, struct host_rule *rule, struct error *error)
{
    AUTO_FREE char *copy = xstrdup(text);
    char *name = authority_of(text_trim(copy));
    struct host_rule parsed = {.subdomains = text_starts(name, "*.")};
    /* Messages quote this, since the rest of a URL may hold a password. */
    AUTO_FREE char *shown = xstrndup(name, HOST_NAME_SIZE);
    char *colon = strchr(name, ':');

    if (colon && *name != '[') {
        *colon = '\0';
        if (!units_parse_port(colon + 1, &parsed.port))
            return error_set(error, "\"%s\" has no valid port (1 to 65535)", shown);
    }
    name += parsed.subdomains ? 2 : 0;
    if (host_name_normalize(name, strlen(name), parsed.name)) {
        *rule = parsed;
        return 0;
    }
    if (*name == '[' || (*name && name[strspn(name, "0123456789.")] == '\0'))
        return error_set(error, "\"%s\" is an address; the sandbox reaches hosts by name only",
                         shown);
    return error_set(error, "\"%s\" is not a host name (write host, *.host or host:port)", shown);
}

char *host_rule_format(const struct host_rule *rule)
{
    const char *star = rule->subdomains ? "*." : "";

    return rule->port ? xasprintf("%s%s:%u", star, rule->name, rule->port)
                      : xasprintf("%s%s", star, rule->name);
}

bool host_rule_covers(const struct host_rule *rule, const char *name)
{
    if (!rule->subdomains)
        return strcmp(name, rule->name) == 0;
    const size_t length = strlen(name);
    const size_t suffix = strlen(rule->name);
    return length > suffix + 1 && name[length - suffix - 1] == '.' && text_ends(name, rule->name);
}
