#include "agent/providers/aws_config.h"

#include <string.h>
#include <strings.h>

#include "base/strv.h"
#include "base/text.h"

/* The config file says [profile NAME] where the credentials file says [NAME]. */
static bool opens_profile(const char *header, const char *profile)
{
    AUTO_STRV struct strv words = {0};

    strv_split(&words, header, "[] \t\"'");
    if (words.count > 1 && text_equal(words.items[0], "profile"))
        strv_remove_at(&words, 0);
    AUTO_FREE char *name = strv_join(&words, " ");
    return text_equal(name, profile);
}

static void cut_comment(char *line)
{
    for (char *at = line; (at = strpbrk(at, "#;")); at++) {
        if (at == line || strchr(" \t]", at[-1])) {
            *at = '\0';
            return;
        }
    }
}

char *aws_config_region(const char *text, const char *profile)
{
    AUTO_STRV struct strv lines = {0};
    char *region = NULL;
    bool in_profile = false;
    size_t parent_indent = SIZE_MAX; /* of a key without a value, below which others are nested */

    strv_split(&lines, text_without_mark(text), "\r\n");
    for (size_t i = 0; i < lines.count; i++) {
        const size_t indent = strspn(lines.items[i], " \t");

        cut_comment(lines.items[i]);
        char *rest = text_trim(lines.items[i]);
        if (*rest == '[') {
            in_profile = opens_profile(rest, profile);
            parent_indent = SIZE_MAX;
        } else if (in_profile && indent <= parent_indent && strchr(rest, '=')) {
            const char *key = text_trim(strsep(&rest, "="));
            const char *value = text_trim(rest);

            parent_indent = *value ? SIZE_MAX : indent;
            if (*value && strcasecmp(key, "region") == 0)
                alloc_replace(&region, value);
        }
    }
    return region;
}
