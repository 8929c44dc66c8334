#include "base/shell_literal.h"

#include <string.h>

#include "base/text.h"

const char *shell_literal_read(const char *at, struct buf *word)
{
    while (*at && !strchr(" \t\n;&|<>)", *at)) {
        const bool quoted = *at == '\'' || *at == '"';
        const size_t length = strcspn(at + quoted, *at == '\''  ? "'"
                                                   : *at == '"' ? "\"$`\\"
                                                                : " \t\n;&|<>()'\"$`\\*?[{~#");
        if (quoted ? at[1 + length] != *at : length == 0)
            return NULL;
        buf_add(word, at + quoted, length);
        at += length + (quoted ? 2 : 0);
    }
    return at;
}

/* Compares one simple command with `argv`. Returns where it ends, or NULL if that is unclear. */
static const char *compare_command(const char *at, const cJSON *argv, bool *same)
{
    const cJSON *expected = json_first(argv);
    AUTO_BUF struct buf word = {0};

    *same = expected != NULL;
    for (at += strspn(at, " \t"); *at && !strchr("\n;&|)", *at); at += strspn(at, " \t")) {
        if (text_starts(at, "<<"))
            return NULL;
        const size_t digits = strspn(at, "012");
        const bool redirected = at[digits] == '<' || at[digits] == '>';
        if (redirected)
            at += digits + strspn(at + digits, "<>& ");
        buf_clear(&word);
        at = shell_literal_read(at, &word);
        if (!at)
            return NULL;
        if (!redirected) {
            *same =
                *same && expected && text_equal(cJSON_GetStringValue(expected), buf_text(&word));
            expected = expected ? expected->next : NULL;
        }
    }
    *same = *same && !expected;
    return at;
}

bool shell_literal_has_command(const char *code, const cJSON *argv)
{
    for (bool same; (code = compare_command(code, argv, &same)); code++) {
        if (same || !*code)
            return same;
    }
    return false;
}
