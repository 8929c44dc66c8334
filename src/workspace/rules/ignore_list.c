#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#include "base/path.h"
#include "base/text.h"
#include "workspace/rules/ignore.h"

enum {
    CLASS_NAME_MAX = 8
};

/* Each of these reads one item at *glob, and steps over it. A malformed one fits nothing. */

static unsigned char next_literal(const char **glob)
{
    *glob += **glob == '\\';
    return **glob ? (unsigned char)*(*glob)++ : 0;
}

/* The class in "[:alpha:]"; 0 if the name is unknown. NULL is left in *end if this is no class. */
static wctype_t find_class(const char *glob, const char **end)
{
    char name[CLASS_NAME_MAX] = "";
    const size_t length = text_starts(glob, "[:") ? strspn(glob + 2, "abcdeghiklmnoprstuwx") : 0;

    *end = length && length < sizeof name ? text_after(glob + 2 + length, ":]") : NULL;
    return *end ? wctype(memcpy(name, glob + 2, length)) : 0;
}

static bool next_set_fits(const char **glob, unsigned char one, unsigned char other)
{
    const bool negated = **glob == '!' || **glob == '^';
    bool found = false;

    *glob += negated;
    do {
        const char *end;
        const wctype_t class = find_class(*glob, &end);
        const unsigned char low = end ? 0 : next_literal(glob);
        unsigned char high = low;

        if (!class && !low)
            return false;
        if (class) {
            *glob = end;
        } else if (**glob == '-' && (*glob)[1] != ']') {
            ++*glob;
            high = next_literal(glob);
        }
        found |=
            class ? iswctype(btowc(one), class) || iswctype(btowc(other), class)
                  : one == low || (one >= low && one <= high) || (other >= low && other <= high);
    } while (**glob != ']');
    ++*glob;
    return found != negated;
}

static bool next_fits(const char **glob, unsigned char byte, bool any_case)
{
    const unsigned char other = any_case && isalpha(byte) ? byte ^ ('a' ^ 'A') : byte;

    if (**glob == '?' || **glob == '[')
        return (*(*glob)++ == '?' || next_set_fits(glob, byte, other)) && byte != '/';
    const unsigned char literal = next_literal(glob);
    return literal == byte || literal == other;
}

/*
 * Only the latest `*` and the latest `**` ever need to take more, as each can take whatever an
 * earlier one of its kind could. So there is no recursion for a hostile pattern to blow up.
 */
static bool glob_fits(const char *glob, const char *text, bool any_case, long *steps)
{
    const char *const start = glob;
    const char *star = NULL, *star_text = NULL, *deep = NULL, *deep_text = NULL;

    while (*steps > 0) {
        const char *const at = glob;

        if (*glob == '*') {
            glob += strspn(glob, "*");
            const bool is_deep = glob - at > 1 && (at == start || at[-1] == '/');
            if (is_deep && !*glob)
                return true;
            star = is_deep && *glob == '/' ? NULL : glob;
            star_text = text;
            if (!star) {
                deep = ++glob;
                deep_text = text;
            }
            *steps -= glob - at;
            continue;
        }
        if (!*text)
            return !*glob;
        const bool fits = next_fits(&glob, (unsigned char)*text, any_case);
        *steps -= glob - at + 1;
        if (fits) {
            star = *text++ == '/' ? NULL : star;
        } else if (star && *star_text != '/') {
            glob = star;
            text = ++star_text;
        } else if (deep && (deep_text = strchr(deep_text, '/')) != NULL) {
            glob = deep;
            text = ++deep_text;
            star = NULL;
        } else {
            break;
        }
    }
    return false;
}

const struct ignore_rule *ignore_list_match(const struct ignore_list *list, const char *path,
                                            bool is_folder, long *steps)
{
    const char *name = list->count ? path_name(path) : path;
    long unlimited = LONG_MAX;

    steps = steps ? steps : &unlimited;
    for (size_t i = list->count; i-- > 0 && --*steps > 0;) {
        const struct ignore_rule *rule = &list->rules[i];
        if ((is_folder || !rule->folders_only) &&
            glob_fits(rule->glob, rule->anchored ? path : name, list->any_case, steps))
            return rule;
    }
    return NULL;
}

void ignore_list_add(struct ignore_list *list, const char *pattern)
{
    struct ignore_rule rule = {.negated = *pattern == '!', .folders_only = text_ends(pattern, "/")};
    const char *glob = pattern + rule.negated;
    const size_t length = strlen(glob) - rule.folders_only;
    const bool is_rooted = length > 0 && *glob == '/';

    rule.anchored = memchr(glob, '/', length) != NULL;
    rule.glob = xstrndup(glob + is_rooted, length - is_rooted);
    if ((list->count & (list->count + 1)) == 0)
        list->rules = xreallocarray(list->rules, 2 * list->count + 1, sizeof rule);
    list->rules[list->count++] = rule;
}

void ignore_list_parse(struct ignore_list *list, const char *text)
{
    AUTO_STRV struct strv lines = {0};

    strv_split(&lines, text_without_mark(text), "\n");
    for (size_t i = 0; i < lines.count; i++) {
        char *line = lines.items[i];
        const size_t length = strlen(line) - text_ends(line, "\r");
        size_t end = 0; /* spaces at the end count only if they are escaped */

        for (size_t at = 0; at < length; at++) {
            if (line[at] != ' ') {
                at += line[at] == '\\' && at + 1 < length;
                end = at + 1;
            }
        }
        line[end] = '\0';
        if (*line && *line != '#')
            ignore_list_add(list, line);
    }
}

void ignore_list_free(struct ignore_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->rules[i].glob);
    free(list->rules);
    *list = (struct ignore_list){0};
}
