#include "agent/setup/references.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

#define BLANKS " \t\r\n"
#define COMMAND_STARTERS ";&|(`\n"
#define WORD_ENDS BLANKS COMMAND_STARTERS ")<>"

/* `at` follows the "@". Returns the end of the path. */
static const char *map_import(struct buf *out, const char *at, import_mapper *map, void *context)
{
    AUTO_BUF struct buf path = {0};
    const char *end = at;

    for (; *end && !strchr(BLANKS "#", *end); end++) {
        end += text_starts(end, "\\ ");
        buf_add_char(&path, *end);
    }
    AUTO_FREE char *mapped = path.length > 0 ? map(context, buf_text(&path)) : NULL;
    if (!mapped)
        buf_add(out, at, (size_t)(end - at));
    for (const char *next = mapped; next && *next; next++)
        buf_printf(out, *next == ' ' ? "\\%c" : "%c", *next);
    return end;
}

static void map_line(struct buf *out, const char *line, const char *end, import_mapper *map,
                     void *context)
{
    size_t open_ticks = 0;

    for (const char *at = line; at < end;) {
        const size_t ticks = strspn(at, "`");
        const bool imports =
            *at == '@' && !open_ticks && (at == line || isspace((unsigned char)at[-1]));

        if (ticks && (!open_ticks || ticks == open_ticks))
            open_ticks = open_ticks ? 0 : ticks;
        buf_add(out, at, ticks ? ticks : 1);
        at += ticks ? ticks : 1;
        if (imports)
            at = map_import(out, at, map, context);
    }
}

char *references_map_imports(const char *markdown, import_mapper *map, void *context)
{
    const char *line = text_without_mark(markdown);
    const char *fence = NULL;
    struct buf out = {0};

    buf_add(&out, markdown, (size_t)(line - markdown));
    for (const char *end; *line; line = end) {
        const char *start = line + strspn(line, " \t");
        const char *marks = text_starts(start, "```")   ? "```"
                            : text_starts(start, "~~~") ? "~~~"
                                                        : NULL;

        end = strchrnul(line, '\n');
        end += *end == '\n';
        if (fence || marks)
            buf_add(&out, line, (size_t)(end - line));
        else
            map_line(&out, line, end, map, context);
        if (marks && (!fence || text_equal(marks, fence)))
            fence = fence ? NULL : marks;
    }
    return buf_take(&out);
}

static const char *read_word(const char *at, struct buf *word)
{
    for (char quote = 0; *at && (quote || !strchr(WORD_ENDS, *at)); at++) {
        if (quote ? *at == quote : *at == '"' || *at == '\'') {
            quote = (char)(quote ? 0 : *at);
            continue;
        }
        at += *at == '\\' && at[1] && quote != '\'';
        buf_add_char(word, *at);
    }
    return at;
}

static bool precedes_a_program(const char *word)
{
    const size_t name = strcspn(word, "=/");

    return (name > 0 && word[name] == '=') ||
           text_in(word, WORDS("!", "{", "if", "then", "else", "elif", "while", "do", "env", "exec",
                               "nohup", "time"));
}

char *references_map_words(const char *command, word_mapper *map, void *context)
{
    struct buf out = {0};
    bool expects_program = true, expects_output = false;

    for (const char *at = command; *at;) {
        if (strchr(WORD_ENDS, *at)) {
            const bool duplicates = *at == '&' && at > command && strchr("<>", at[-1]);

            expects_program |= strchr(COMMAND_STARTERS, *at) && !duplicates;
            expects_program &= !strchr("<>", *at);
            expects_output |= *at == '>';
            buf_add_char(&out, *at++);
            continue;
        }
        AUTO_BUF struct buf word = {0};
        const char *end = read_word(at, &word);
        const bool is_prefix = expects_program && precedes_a_program(buf_text(&word));
        const enum word_role role = expects_output                  ? WORD_OUTPUT
                                    : expects_program && !is_prefix ? WORD_PROGRAM
                                                                    : WORD_ARGUMENT;
        AUTO_FREE char *mapped = map(context, buf_text(&word), role);

        if (mapped)
            text_shell_quote(&out, mapped);
        else
            buf_add(&out, at, (size_t)(end - at));
        expects_program = is_prefix;
        expects_output = false;
        at = end;
    }
    return buf_take(&out);
}
