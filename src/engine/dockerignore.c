#include "engine/dockerignore.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "base/strv.h"
#include "base/text.h"

enum {
    RULES_MAX = 4096
};

static void add_literal(struct buf *regex, char byte)
{
    if (ispunct((unsigned char)byte))
        buf_add_char(regex, '\\');
    buf_add_char(regex, byte);
}

/* Appends the item that `glob` starts with, and returns its length. */
static size_t translate_item(struct buf *regex, const char *glob, bool *in_set)
{
    if (*glob == '\\' && glob[1]) {
        add_literal(regex, glob[1]);
        return 2;
    }
    if (*in_set ? strchr("^-]", *glob) != NULL : *glob == '[') {
        *in_set = *glob != ']';
        buf_add_char(regex, *glob);
    } else if (*in_set || !strchr("*?", *glob)) {
        add_literal(regex, *glob);
    } else if (text_starts(glob, "**")) {
        buf_add_text(regex, glob[2] == '/' ? "(?:.*/)?" : ".*");
        return glob[2] == '/' ? 3 : 2;
    } else {
        buf_add_text(regex, *glob == '*' ? "[^/]*" : "[^/]");
    }
    return 1;
}

static int add_rule(struct dockerignore *list, char *line, struct error *error)
{
    const bool is_exception = *line == '!';
    AUTO_FREE char *absolute = path_normalize("/", text_trim(line + is_exception));
    const char *glob = absolute + 1;
    AUTO_BUF struct buf regex = {0};
    bool in_set = false;

    if (list->count == RULES_MAX)
        return error_set(error, "it has more than %d patterns", RULES_MAX);
    for (const char *next = glob; *next;)
        next += translate_item(&regex, next, &in_set);
    buf_add_text(&regex, "(?:/.*)?");
    const struct pattern *pattern = pattern_compile(list->patterns, regex.data, error);
    if (!pattern)
        return error_set(error, "\"%s\" is not a pattern", line);
    list->rules = xreallocarray(list->rules, list->count + 1, sizeof *list->rules);
    list->rules[list->count++] = (struct dockerignore_rule){
        pattern, is_exception ? xstrndup(glob, strcspn(glob, "*?[\\")) : NULL};
    return 0;
}

int dockerignore_parse(struct dockerignore *list, const char *text, struct error *error)
{
    AUTO_STRV struct strv lines = {0};

    list->patterns = pattern_set_new();
    strv_split(&lines, text_without_mark(text), "\n");
    for (size_t i = 0; i < lines.count; i++) {
        const bool is_comment = *lines.items[i] == '#';
        char *line = text_trim(lines.items[i]);

        if (!is_comment && *line && add_rule(list, line, error) < 0)
            return -1;
    }
    return 0;
}

bool dockerignore_excludes(const struct dockerignore *list, const char *path)
{
    for (size_t i = list->count; i-- > 0;) {
        if (pattern_matches(list->rules[i].pattern, path))
            return !list->rules[i].stem;
        /* The pattern may have been there to keep a secret out. */
        if (pattern_set_gave_up(list->patterns))
            return true;
    }
    return false;
}

bool dockerignore_reaches_into(const struct dockerignore *list, const char *folder)
{
    for (size_t i = 0; i < list->count; i++) {
        const char *stem = list->rules[i].stem;

        if (stem && (text_starts(folder, stem) || path_below(stem, folder)))
            return true;
    }
    return false;
}

void dockerignore_free(struct dockerignore *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->rules[i].stem);
    free(list->rules);
    pattern_set_free(list->patterns);
    *list = (struct dockerignore){0};
}
