#include "gateway/policy/domain_list.h"

#include <string.h>

#include "base/text.h"

#define NO_BREAK_SPACE "\xc2\xa0"

struct loader {
    const struct domain_list *list;
    struct host_policy *policy;
    struct strv *known_sets;
    bool chosen; /* the part being read */
};

/* Text pasted from a page, or from files joined together, brings both along. */
static void blank_out(char *line, const char *invisible)
{
    for (char *at; (at = strstr(line, invisible));)
        memset(at, ' ', strlen(invisible));
}

static int read_heading(struct loader *loader, char *line, struct error *error)
{
    if (!text_ends(line, "]"))
        return error_set(error, "a set starts with [name]");
    line[strlen(line) - 1] = '\0';
    text_lower(line);
    const char *name = text_trim(line + 1);
    strv_add_unique(loader->known_sets, name);
    loader->chosen = strv_contains(loader->list->sets, name);
    return 0;
}

static int read_rule(const struct loader *loader, char *line, const char *origin,
                     struct error *error)
{
    struct rule_attributes attributes = {.kind = RULE_READ, .listed = true, .origin = origin};
    AUTO_FREE char *word = xstrndup(line, strcspn(line, " \t"));
    struct host_rule rule;

    text_lower(word);
    if (line[strlen(word)] && text_in(word, WORDS("read", "allow", "deny"))) {
        line = text_trim(line + strlen(word));
        if (!text_equal(word, "read"))
            attributes.kind = text_equal(word, "deny") ? RULE_DENY : RULE_ALLOW;
    }
    if (host_rule_parse(line, &rule, error) < 0)
        return -1;
    if (!rule.methods && strpbrk(line, " \t"))
        return error_set(error, "write one host a line, alone or after read, allow or deny");
    if (loader->chosen)
        host_policy_add(loader->policy, &rule, attributes);
    return 0;
}

static int read_line(struct loader *loader, const char *start, size_t length, const char *origin,
                     struct error *error)
{
    AUTO_FREE char *copy = xstrndup(start, length);

    if (strlen(copy) != length)
        return error_set(error, "this is not plain text; save the file as UTF-8");
    copy[strcspn(copy, "#")] = '\0';
    blank_out(copy, BYTE_ORDER_MARK);
    blank_out(copy, NO_BREAK_SPACE);

    char *line = text_trim(copy);
    if (*line == '\0')
        return 0;
    return *line == '[' ? read_heading(loader, line, error)
                        : read_rule(loader, line, origin, error);
}

int domain_list_load(const struct domain_list *list, struct host_policy *policy,
                     struct strv *known_sets, struct error *error)
{
    struct loader loader = {list, policy, known_sets, list->defaults};
    const char *text = list->text;

    for (size_t at = 0, number = 1; at < list->length; number++) {
        AUTO_FREE char *origin = xasprintf("%s:%zu", list->name, number);
        size_t end = at;

        while (end < list->length && text[end] != '\n' && text[end] != '\r')
            end++;
        if (read_line(&loader, text + at, end - at, origin, error) < 0)
            return error_prefix(error, "%s", origin);
        at = end + (end + 1 < list->length && text[end] == '\r' && text[end + 1] == '\n' ? 2 : 1);
    }
    return 0;
}
