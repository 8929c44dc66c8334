#include "monitor/shell_scan.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

/* NOLINTBEGIN(misc-no-recursion): every cycle passes shell_enter() */

struct draft {
    struct buf text;
    shell_marks marks;
};

static void scan_piece(struct shell_scan *scan, struct draft *word);

bool shell_scan_is_break(char byte)
{
    return strchr(" \t\n;&|<>()", byte) != NULL; /* NUL too */
}

void shell_scan_blanks(struct shell_scan *scan)
{
    for (;;) {
        if (*scan->at == ' ' || *scan->at == '\t')
            scan->at++;
        else if (scan->at[0] == '\\' && scan->at[1] == '\n')
            scan->at += 2;
        else if (*scan->at == '#')
            scan->at = strchrnul(scan->at, '\n');
        else
            return;
    }
}

void shell_scan_lines(struct shell_scan *scan)
{
    for (shell_scan_blanks(scan); *scan->at == '\n'; shell_scan_blanks(scan)) {
        scan->at++;
        if (scan->after_documents && scan->after_documents > scan->at)
            scan->at = scan->after_documents;
        scan->after_documents = NULL;
    }
}

static bool at_process_substitution(const struct shell_scan *scan)
{
    return (scan->at[0] == '<' || scan->at[0] == '>') && scan->at[1] == '(';
}

bool shell_scan_at_word(const struct shell_scan *scan)
{
    return !shell_scan_is_break(*scan->at) || at_process_substitution(scan);
}

static void copy_byte(struct shell_scan *scan, struct draft *word)
{
    buf_add_char(&word->text, *scan->at++);
}

/* Copies a byte, and those after it that are none of `special`. */
static void copy_run(struct shell_scan *scan, struct draft *word, const char *special)
{
    const size_t length = 1 + strcspn(scan->at + 1, special);

    buf_add(&word->text, scan->at, length);
    scan->at += length;
}

static void skip_if(struct shell_scan *scan, char byte)
{
    if (*scan->at && *scan->at == byte)
        scan->at++;
}

/* Copies from an opening bracket to its partner: ${...}, arithmetic, an array or a pattern. */
static void scan_bracketed(struct shell_scan *scan, struct draft *word, char open, char close)
{
    size_t unclosed = 0;

    if (!shell_enter(scan->walker)) {
        scan->at++;
        return;
    }
    do {
        if (*scan->at == open || *scan->at == close) {
            unclosed = *scan->at == open ? unclosed + 1 : unclosed - 1;
            copy_byte(scan, word);
        } else {
            scan_piece(scan, word);
        }
    } while (unclosed > 0 && *scan->at && !scan->walker->gave_up);
    shell_leave(scan->walker);
}

void shell_scan_parentheses(struct shell_scan *scan)
{
    struct draft unused = {0};

    scan_bracketed(scan, &unused, '(', ')');
    buf_free(&unused.text);
}

static void scan_substitution(struct shell_scan *scan, struct draft *word)
{
    scan->at += 2;
    word->marks |= shell_scan_subshell(scan, 0);
    buf_add_text(&word->text, SHELL_SUBSTITUTED);
}

static void scan_backquotes(struct shell_scan *scan, struct draft *word)
{
    AUTO_BUF struct buf inner = {0};

    for (scan->at++; *scan->at && *scan->at != '`'; scan->at++) {
        if (scan->at[0] == '\\' && scan->at[1] && strchr("$`\\", scan->at[1]))
            scan->at++;
        buf_add_char(&inner, *scan->at);
    }
    skip_if(scan, '`');
    word->marks |= shell_walk(scan->walker, buf_text(&inner), 0);
    buf_add_text(&word->text, SHELL_SUBSTITUTED);
}

static void scan_dollar(struct shell_scan *scan, struct draft *word)
{
    if (scan->at[1] == '(' && scan->at[2] != '(') {
        scan_substitution(scan, word);
        return;
    }
    copy_byte(scan, word);
    if (*scan->at == '(')
        scan_bracketed(scan, word, '(', ')');
    else if (*scan->at == '{')
        scan_bracketed(scan, word, '{', '}');
}

/* The inside of double quotes, or with NUL for `close`, of a here-document. */
static void scan_expanding(struct shell_scan *scan, struct draft *word, char close)
{
    while (*scan->at && *scan->at != close && !scan->walker->gave_up) {
        if (*scan->at == '$') {
            scan_dollar(scan, word);
        } else if (*scan->at == '`') {
            scan_backquotes(scan, word);
        } else if (scan->at[0] == '\\' && scan->at[1] == '\n') {
            scan->at += 2;
        } else if (scan->at[0] == '\\' && scan->at[1] &&
                   (scan->at[1] == close || strchr("$`\\", scan->at[1]))) {
            scan->at++;
            copy_byte(scan, word);
        } else {
            copy_run(scan, word, "$`\\\"");
        }
    }
    skip_if(scan, close);
}

static char scan_number(struct shell_scan *scan, int base, size_t digits_max)
{
    char digits[4] = "";

    for (size_t i = 0; i < digits_max; i++) {
        if (base == 16 ? !isxdigit((unsigned char)*scan->at) : *scan->at < '0' || *scan->at > '7')
            break;
        digits[i] = *scan->at++;
    }
    return (char)strtol(digits, NULL, base);
}

/* What follows a backslash in $'...'. */
static char scan_escape(struct shell_scan *scan)
{
    if (*scan->at >= '0' && *scan->at <= '7')
        return scan_number(scan, 8, 3);

    const char letter = *scan->at++;
    switch (letter) {
    case 'x':
        return scan_number(scan, 16, 2);
    case 'n':
        return '\n';
    case 't':
        return '\t';
    default:
        return letter;
    }
}

static void scan_single_quotes(struct shell_scan *scan, struct draft *word, bool escapes)
{
    for (scan->at += escapes ? 2 : 1; *scan->at && *scan->at != '\'';) {
        if (escapes && scan->at[0] == '\\' && scan->at[1]) {
            scan->at++;
            const char byte = scan_escape(scan);
            buf_add(&word->text, &byte, byte ? 1 : 0);
        } else {
            copy_run(scan, word, "'\\");
        }
    }
    skip_if(scan, '\'');
}

/* Takes at least one byte. */
static void scan_piece(struct shell_scan *scan, struct draft *word)
{
    if (*scan->at == '\'' || (scan->at[0] == '$' && scan->at[1] == '\'')) {
        scan_single_quotes(scan, word, *scan->at == '$');
    } else if (*scan->at == '"') {
        scan->at++;
        scan_expanding(scan, word, '"');
    } else if (*scan->at == '$') {
        scan_dollar(scan, word);
    } else if (*scan->at == '`') {
        scan_backquotes(scan, word);
    } else if (scan->at[0] == '\\' && scan->at[1] == '\n') {
        scan->at += 2;
    } else if (scan->at[0] == '\\' && scan->at[1]) {
        scan->at++;
        copy_byte(scan, word);
    } else {
        copy_run(scan, word, " \t\n;&|<>(){}'\"$`\\");
    }
}

struct shell_word shell_scan_word(struct shell_scan *scan)
{
    const char *start = scan->at;
    struct draft word = {0};

    shell_spend(scan->walker, SHELL_WORD_COST);
    while (!scan->walker->gave_up) {
        if (at_process_substitution(scan))
            scan_substitution(scan, &word);
        else if (*scan->at == '(' && scan->at > start && strchr("=@!?*+", scan->at[-1]))
            scan_bracketed(scan, &word, '(', ')');
        else if (!shell_scan_is_break(*scan->at))
            scan_piece(scan, &word);
        else
            break;
    }
    return (struct shell_word){buf_take(&word.text), word.marks};
}

/*
 * A document lies after the current line, but its command is visited before that line ends. So it
 * is read ahead here, and shell_scan_lines() jumps over it later.
 */
static char *read_ahead(struct shell_scan *scan, const char *delimiter, bool strip_tabs)
{
    const size_t delimiter_length = strlen(delimiter);
    const char *line = scan->after_documents;
    struct buf body = {0};

    if (!line) {
        line = strchrnul(scan->at, '\n');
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
    scan->after_documents = line;
    shell_spend(scan->walker, body.length);
    return buf_take(&body);
}

struct shell_word shell_scan_document(struct shell_scan *scan, bool strip_tabs)
{
    const char *start = scan->at;
    AUTO_FREE char *delimiter = shell_scan_word(scan).text;
    const bool quoted = strlen(delimiter) != (size_t)(scan->at - start);
    AUTO_FREE char *body = read_ahead(scan, delimiter, strip_tabs);
    struct shell_scan inner = {.walker = scan->walker, .at = body};
    struct draft expanded = {0};

    if (quoted)
        return (struct shell_word){TAKE(body), 0};
    scan_expanding(&inner, &expanded, '\0');
    return (struct shell_word){buf_take(&expanded.text), expanded.marks};
}

/* NOLINTEND(misc-no-recursion) */
