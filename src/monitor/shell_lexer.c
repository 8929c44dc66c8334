#include "monitor/shell_lexer.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "monitor/shell_limits.h"

/* NOLINTBEGIN(misc-no-recursion): every cycle passes shell_enter() */

struct word_builder {
    struct buf text;
    shell_taint taint;
};

static void scan_piece(struct shell_lexer *lexer, struct word_builder *word);

bool shell_lexer_is_break(char byte)
{
    return strchr(" \t\n;&|<>()", byte) != NULL; /* NUL too */
}

void shell_lexer_skip_blanks(struct shell_lexer *lexer)
{
    for (;;) {
        if (*lexer->at == ' ' || *lexer->at == '\t')
            lexer->at++;
        else if (lexer->at[0] == '\\' && lexer->at[1] == '\n')
            lexer->at += 2;
        else if (*lexer->at == '#')
            lexer->at = strchrnul(lexer->at, '\n');
        else
            return;
    }
}

void shell_lexer_skip_lines(struct shell_lexer *lexer)
{
    for (shell_lexer_skip_blanks(lexer); *lexer->at == '\n'; shell_lexer_skip_blanks(lexer)) {
        lexer->at++;
        if (lexer->after_heredocs && lexer->after_heredocs > lexer->at)
            lexer->at = lexer->after_heredocs;
        lexer->after_heredocs = NULL;
    }
}

static bool at_process_substitution(const struct shell_lexer *lexer)
{
    return (lexer->at[0] == '<' || lexer->at[0] == '>') && lexer->at[1] == '(';
}

bool shell_lexer_at_word(const struct shell_lexer *lexer)
{
    return !shell_lexer_is_break(*lexer->at) || at_process_substitution(lexer);
}

static void copy_byte(struct shell_lexer *lexer, struct word_builder *word)
{
    buf_add_char(&word->text, *lexer->at++);
}

/* Copies a byte, and those after it that are none of `special`. */
static void copy_run(struct shell_lexer *lexer, struct word_builder *word, const char *special)
{
    const size_t length = 1 + strcspn(lexer->at + 1, special);

    buf_add(&word->text, lexer->at, length);
    lexer->at += length;
}

static void skip_if(struct shell_lexer *lexer, char byte)
{
    if (*lexer->at && *lexer->at == byte)
        lexer->at++;
}

/* Copies from an opening bracket to its partner: ${...}, arithmetic, an array or a pattern. */
static void scan_bracketed(struct shell_lexer *lexer, struct word_builder *word, char open,
                           char close)
{
    size_t unclosed = 0;

    if (!shell_enter(lexer->walker)) {
        lexer->at++;
        return;
    }
    do {
        if (*lexer->at == open || *lexer->at == close) {
            unclosed = *lexer->at == open ? unclosed + 1 : unclosed - 1;
            copy_byte(lexer, word);
        } else {
            scan_piece(lexer, word);
        }
    } while (unclosed > 0 && *lexer->at && !lexer->walker->gave_up);
    shell_leave(lexer->walker);
}

void shell_lexer_skip_parentheses(struct shell_lexer *lexer)
{
    struct word_builder unused = {0};

    scan_bracketed(lexer, &unused, '(', ')');
    buf_free(&unused.text);
}

static struct shell_lexer lexer_for(const struct shell_lexer *outer, const char *text)
{
    return (struct shell_lexer){.walker = outer->walker, .walk_list = outer->walk_list, .at = text};
}

shell_taint shell_lexer_walk_text(const struct shell_lexer *lexer, const char *text,
                                  shell_taint input)
{
    struct shell_lexer inner = lexer_for(lexer, text);

    return shell_spend(lexer->walker, strlen(text)) ? lexer->walk_list(&inner, input, NULL) : 0;
}

shell_taint shell_lexer_walk_subshell(struct shell_lexer *lexer, shell_taint input)
{
    const shell_taint output = lexer->walk_list(lexer, input, ")");

    skip_if(lexer, ')');
    return output;
}

static void scan_substitution(struct shell_lexer *lexer, struct word_builder *word)
{
    lexer->at += 2;
    word->taint |= shell_lexer_walk_subshell(lexer, 0);
    buf_add_text(&word->text, SHELL_SUBSTITUTED);
}

static void scan_backquotes(struct shell_lexer *lexer, struct word_builder *word)
{
    AUTO_BUF struct buf inner = {0};

    for (lexer->at++; *lexer->at && *lexer->at != '`'; lexer->at++) {
        if (lexer->at[0] == '\\' && lexer->at[1] && strchr("$`\\", lexer->at[1]))
            lexer->at++;
        buf_add_char(&inner, *lexer->at);
    }
    skip_if(lexer, '`');
    word->taint |= shell_lexer_walk_text(lexer, buf_text(&inner), 0);
    buf_add_text(&word->text, SHELL_SUBSTITUTED);
}

static void scan_dollar(struct shell_lexer *lexer, struct word_builder *word)
{
    if (lexer->at[1] == '(' && lexer->at[2] != '(') {
        scan_substitution(lexer, word);
        return;
    }
    copy_byte(lexer, word);
    if (*lexer->at == '(')
        scan_bracketed(lexer, word, '(', ')');
    else if (*lexer->at == '{')
        scan_bracketed(lexer, word, '{', '}');
}

/* The inside of double quotes, or with NUL for `close`, of a here-document. */
static void scan_expanding(struct shell_lexer *lexer, struct word_builder *word, char close)
{
    while (*lexer->at && *lexer->at != close && !lexer->walker->gave_up) {
        if (*lexer->at == '$') {
            scan_dollar(lexer, word);
        } else if (*lexer->at == '`') {
            scan_backquotes(lexer, word);
        } else if (lexer->at[0] == '\\' && lexer->at[1] == '\n') {
            lexer->at += 2;
        } else if (lexer->at[0] == '\\' && lexer->at[1] &&
                   (lexer->at[1] == close || strchr("$`\\", lexer->at[1]))) {
            lexer->at++;
            copy_byte(lexer, word);
        } else {
            copy_run(lexer, word, "$`\\\"");
        }
    }
    skip_if(lexer, close);
}

static char scan_number(struct shell_lexer *lexer, int base, size_t digits_max)
{
    char digits[4] = "";

    for (size_t i = 0; i < digits_max; i++) {
        if (base == 16 ? !isxdigit((unsigned char)*lexer->at)
                       : *lexer->at < '0' || *lexer->at > '7')
            break;
        digits[i] = *lexer->at++;
    }
    return (char)strtol(digits, NULL, base);
}

/* What follows a backslash in $'...'. */
static char scan_escape(struct shell_lexer *lexer)
{
    if (*lexer->at >= '0' && *lexer->at <= '7')
        return scan_number(lexer, 8, 3);

    const char letter = *lexer->at++;
    switch (letter) {
    case 'x':
        return scan_number(lexer, 16, 2);
    case 'n':
        return '\n';
    case 't':
        return '\t';
    default:
        return letter;
    }
}

static void scan_single_quotes(struct shell_lexer *lexer, struct word_builder *word, bool escapes)
{
    for (lexer->at += escapes ? 2 : 1; *lexer->at && *lexer->at != '\'';) {
        if (escapes && lexer->at[0] == '\\' && lexer->at[1]) {
            lexer->at++;
            const char byte = scan_escape(lexer);
            buf_add(&word->text, &byte, byte ? 1 : 0);
        } else {
            copy_run(lexer, word, "'\\");
        }
    }
    skip_if(lexer, '\'');
}

/* Takes at least one byte. */
static void scan_piece(struct shell_lexer *lexer, struct word_builder *word)
{
    if (*lexer->at == '\'' || (lexer->at[0] == '$' && lexer->at[1] == '\'')) {
        scan_single_quotes(lexer, word, *lexer->at == '$');
    } else if (*lexer->at == '"') {
        lexer->at++;
        scan_expanding(lexer, word, '"');
    } else if (*lexer->at == '$') {
        scan_dollar(lexer, word);
    } else if (*lexer->at == '`') {
        scan_backquotes(lexer, word);
    } else if (lexer->at[0] == '\\' && lexer->at[1] == '\n') {
        lexer->at += 2;
    } else if (lexer->at[0] == '\\' && lexer->at[1]) {
        lexer->at++;
        copy_byte(lexer, word);
    } else {
        copy_run(lexer, word, " \t\n;&|<>(){}'\"$`\\");
    }
}

struct shell_word shell_lexer_read_word(struct shell_lexer *lexer)
{
    const char *start = lexer->at;
    struct word_builder word = {0};

    shell_spend(lexer->walker, SHELL_WORD_COST);
    while (!lexer->walker->gave_up) {
        if (at_process_substitution(lexer))
            scan_substitution(lexer, &word);
        else if (*lexer->at == '(' && lexer->at > start && strchr("=@!?*+", lexer->at[-1]))
            scan_bracketed(lexer, &word, '(', ')');
        else if (!shell_lexer_is_break(*lexer->at))
            scan_piece(lexer, &word);
        else
            break;
    }
    return (struct shell_word){buf_take(&word.text), word.taint};
}

/*
 * A here-document lies after the current line, but its command is visited before that line ends. So
 * it is read ahead here, and shell_lexer_skip_lines() jumps over it later.
 */
static char *read_ahead(struct shell_lexer *lexer, const char *delimiter, bool strip_tabs)
{
    const size_t delimiter_length = strlen(delimiter);
    const char *line = lexer->after_heredocs;
    struct buf body = {0};

    if (!line) {
        line = strchrnul(lexer->at, '\n');
        line += *line != '\0';
    }
    for (bool closed = false; *line && !closed;) {
        line += strip_tabs ? strspn(line, "\t") : 0;
        const size_t length = strcspn(line, "\n");
        const size_t whole = length + (line[length] != '\0');

        closed = length == delimiter_length && memcmp(line, delimiter, length) == 0;
        buf_add(&body, line, closed ? 0 : whole);
        line += whole;
    }
    lexer->after_heredocs = line;
    shell_spend(lexer->walker, body.length);
    return buf_take(&body);
}

struct shell_word shell_lexer_read_heredoc(struct shell_lexer *lexer, bool strip_tabs)
{
    const char *start = lexer->at;
    AUTO_FREE char *delimiter = shell_lexer_read_word(lexer).text;
    const bool quoted = strlen(delimiter) != (size_t)(lexer->at - start);
    AUTO_FREE char *body = read_ahead(lexer, delimiter, strip_tabs);
    struct shell_lexer inner = lexer_for(lexer, body);
    struct word_builder expanded = {0};

    if (quoted)
        return (struct shell_word){TAKE(body), 0};
    scan_expanding(&inner, &expanded, '\0');
    return (struct shell_word){buf_take(&expanded.text), expanded.taint};
}

/* NOLINTEND(misc-no-recursion) */
