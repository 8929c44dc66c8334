/* Reads the words of shell text, for the grammar in shell.c. */
#ifndef MONITOR_SHELL_LEXER_H
#define MONITOR_SHELL_LEXER_H

#include "monitor/shell.h"

struct shell_lexer {
    struct shell_walker *walker;
    /* The grammar, for the commands in a substitution. It stops before `closer`, if given. */
    shell_taint (*walk_list)(struct shell_lexer *lexer, shell_taint input, const char *closer);
    const char *at;             /* never passes the text's NUL */
    const char *after_heredocs; /* where the next line starts, if this one has here-documents */
};

/* Whether a byte ends an unquoted word. */
bool shell_lexer_is_break(char byte);
/* Skips blanks and comments, but no line end. */
void shell_lexer_skip_blanks(struct shell_lexer *lexer);
/* Skips line ends too, and the here-documents that follow them. */
void shell_lexer_skip_lines(struct shell_lexer *lexer);
bool shell_lexer_at_word(const struct shell_lexer *lexer);

/* Walks what follows a "(", up to and with its ")". */
shell_taint shell_lexer_walk_subshell(struct shell_lexer *lexer, shell_taint input);
/* Walks another text, with this lexer's walker and grammar. */
shell_taint shell_lexer_walk_text(const struct shell_lexer *lexer, const char *text,
                                  shell_taint input);

/* These walk the substitutions that they meet. The caller frees the word's text. */
struct shell_word shell_lexer_read_word(struct shell_lexer *lexer);
/* Reads the delimiter that follows "<<", and returns the here-document. */
struct shell_word shell_lexer_read_heredoc(struct shell_lexer *lexer, bool strip_tabs);
/* Skips from a "(" to its partner. */
void shell_lexer_skip_parentheses(struct shell_lexer *lexer);

#endif
