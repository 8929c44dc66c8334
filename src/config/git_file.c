#include "config/git_file.h"

#include <string.h>

static void write_quoted(struct buf *out, const char *text, size_t length)
{
    buf_add_char(out, '"');
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '"' || text[i] == '\\')
            buf_add_char(out, '\\');
        if (text[i] == '\n')
            buf_add_text(out, "\\n");
        else
            buf_add_char(out, text[i]);
    }
    buf_add_char(out, '"');
}

void git_file_add_setting(struct buf *out, const char *key, const char *value)
{
    const char *first_dot = strchr(key, '.'), *last_dot = strrchr(key, '.');

    if (!first_dot || !last_dot)
        return;
    buf_printf(out, "[%.*s", (int)(first_dot - key), key);
    if (last_dot > first_dot) {
        buf_add_char(out, ' ');
        write_quoted(out, first_dot + 1, (size_t)(last_dot - first_dot - 1));
    }
    buf_printf(out, "]\n\t%s = ", last_dot + 1);
    write_quoted(out, value, strlen(value));
    buf_add_char(out, '\n');
}
