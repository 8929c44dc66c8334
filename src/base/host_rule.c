#include "base/host_rule.h"

#include <ctype.h>
#include <string.h>

#include "base/strv.h"
#include "base/text.h"
#include "base/units.h"

enum {
    LABEL_MAX = 63
};

/* In the order of their bits in a set. */
static const char *const method_names[] = {"GET",   "HEAD",   "POST",   "PUT",
                                           "PATCH", "DELETE", "OPTIONS"};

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

static int parse_host(char *text, struct host_rule *rule, struct error *error)
{
    char *name = authority_of(text);
    /* Messages quote this, since the rest of a URL may hold a password. */
    AUTO_FREE char *shown = xstrndup(name, HOST_NAME_SIZE);
    char *colon = strchr(name, ':');

    if (colon && *name != '[') {
        *colon = '\0';
        if (!units_parse_port(colon + 1, &rule->port))
            return error_set(error, "\"%s\" has no valid port (1 to 65535)", shown);
    }
    rule->apex = *name == '.';
    rule->subdomains = rule->apex || text_starts(name, "*.");
    if (rule->subdomains)
        name = strchr(name, '.') + 1;
    if (host_name_normalize(name, strlen(name), rule->name))
        return 0;
    if (rule->port && text_equal(name, "127.0.0.1"))
        return error_set(error, "\"%s\" is an address; for the host's own port, write localhost:%u",
                         shown, rule->port);
    if (*name == '[' || (*name && name[strspn(name, "0123456789.")] == '\0'))
        return error_set(error, "\"%s\" is an address; the sandbox reaches hosts by name only",
                         shown);
    return error_set(error, "\"%s\" is not a host name (write host, *.host or host:port)", shown);
}

static unsigned method_bit(const char *method)
{
    for (unsigned i = 0; i < ARRAY_SIZE(method_names); i++) {
        if (text_equal(method, method_names[i]))
            return 1U << i;
    }
    return 0;
}

void host_rule_spell_methods(char *text)
{
    for (; *text; text++)
        *text = (char)toupper((unsigned char)*text);
}

static int parse_methods(char *text, struct host_rule *rule, struct error *error)
{
    AUTO_STRV struct strv names = {0};

    host_rule_spell_methods(text);
    strv_split(&names, text, ",");
    STRV_FOREACH(name, &names) {
        const unsigned bits = text_equal(name, "*") ? HOST_RULE_ANY_METHOD : method_bit(name);

        if (!bits)
            return error_set(
                error,
                "text with a blank is not a host name, and \"%.20s\" is not a method (GET, HEAD, "
                "POST, PUT, PATCH, DELETE, OPTIONS or *); write one host a rule",
                name);
        rule->methods |= bits;
    }
    return 0;
}

static bool is_plain_segment(const char *segment)
{
    for (const char *at = segment; *at; at++) {
        if (*at <= ' ' || *at > '~' || strchr("?#;\\*", *at))
            return text_equal(segment, "*");
    }
    return !text_in(segment, WORDS(".", ".."));
}

static int parse_prefix(const char *url, struct host_rule *rule, struct error *error)
{
    const char *scheme_end = strstr(url, "://");
    const char *authority = scheme_end ? scheme_end + 3 : url;
    AUTO_STRV struct strv segments = {0};
    AUTO_BUF struct buf prefix = {0};

    strv_split(&segments, authority + strcspn(authority, "/?#"), "/");
    STRV_FOREACH(segment, &segments) {
        if (!is_plain_segment(segment))
            return error_set(error, "a rule's path is made of whole segments, each a plain name or "
                                    "*, and has no query: GET host/folder/");
        buf_printf(&prefix, "/%s", segment);
    }
    buf_add_char(&prefix, '/');
    if (prefix.length >= sizeof rule->prefix)
        return error_set(error, "a rule's path has at most %zu bytes", sizeof rule->prefix - 1);
    memcpy(rule->prefix, prefix.data, prefix.length + 1);
    return 0;
}

int host_rule_parse(const char *text, struct host_rule *rule, struct error *error)
{
    AUTO_FREE char *copy = xstrdup(text);
    char *rest = text_trim(copy);
    char *word_end = rest + strcspn(rest, " \t.:/");
    struct host_rule parsed = {0};

    if ((*word_end == ' ' || *word_end == '\t') && *rest != ',') {
        *word_end = '\0';
        if (parse_methods(rest, &parsed, error) < 0)
            return -1;
        rest = text_trim(word_end + 1);
        if (parse_prefix(rest, &parsed, error) < 0)
            return -1;
    }
    if (parse_host(rest, &parsed, error) < 0)
        return -1;
    *rule = parsed;
    return 0;
}

static void format_methods(struct buf *out, unsigned methods)
{
    if (methods == HOST_RULE_ANY_METHOD) {
        buf_add_text(out, "* ");
        return;
    }
    for (unsigned i = 0; i < ARRAY_SIZE(method_names); i++) {
        if (methods & (1U << i))
            buf_printf(out, "%s%c", method_names[i], methods >> (i + 1) ? ',' : ' ');
    }
}

char *host_rule_format(const struct host_rule *rule)
{
    struct buf text = {0};

    format_methods(&text, rule->methods);
    if (rule->subdomains)
        buf_add_text(&text, rule->apex ? "." : "*.");
    buf_add_text(&text, rule->name);
    if (rule->port)
        buf_printf(&text, ":%u", rule->port);
    buf_add_text(&text, rule->prefix);
    return buf_take(&text);
}

bool host_rule_covers(const struct host_rule *rule, const char *name)
{
    if (strcmp(name, rule->name) == 0)
        return !rule->subdomains || rule->apex;
    if (!rule->subdomains)
        return false;
    const size_t length = strlen(name);
    const size_t suffix = strlen(rule->name);
    return length > suffix + 1 && name[length - suffix - 1] == '.' && text_ends(name, rule->name);
}

bool host_rule_has_method(unsigned methods, const char *method)
{
    return methods == HOST_RULE_ANY_METHOD || (methods & method_bit(method)) ||
           (text_equal(method, "HEAD") && (methods & method_bit("GET")));
}

uint16_t host_rule_host_port(const struct host_rule *rule)
{
    return text_equal(rule->name, HOST_LOOPBACK) && !rule->subdomains && !rule->methods ? rule->port
                                                                                        : 0;
}
