/* What the shell parser's two halves share: shell.c has the grammar, shell_scan.c the words. */
#ifndef MONITOR_SHELL_SCAN_H
#define MONITOR_SHELL_SCAN_H

#include "monitor/shell.h"

struct shell_scan {
    struct shell_walker *walker;
    const char *at;              /* never passes the text's NUL */
    const char *after_documents; /* where the next line starts, if this one has here-documents */
};

/* Whether a byte ends an unquoted word. */
bool shell_scan_is_break(char byte);
/* Skips blanks and comments, but no line end. */
void shell_scan_blanks(struct shell_scan *scan);
/* Skips line ends too, and the here-documents that follow them. */
void shell_scan_lines(struct shell_scan *scan);
bool shell_scan_at_word(const struct shell_scan *scan);

/* These walk the substitutions that they meet. The caller frees the word's text. */
struct shell_word shell_scan_word(struct shell_scan *scan);
/* Reads the delimiter that follows "<<", and returns the document. */
struct shell_word shell_scan_document(struct shell_scan *scan, bool strip_tabs);
/* Skips from a "(" to its partner. */
void shell_scan_parentheses(struct shell_scan *scan);

/* The grammar's part: walks what follows a "(", up to and with its ")". */
shell_marks shell_scan_subshell(struct shell_scan *scan, shell_marks input);

#endif
