#include "monitor/shell.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "monitor/shell_lexer.h"
#include "monitor/shell_limits.h"

/* NOLINTBEGIN(misc-no-recursion): every cycle passes shell_enter() */

/* Words that open a list of commands, each with the word that closes it. */
static const struct {
    const char *opener;
    const char *closer;
    bool has_header; /* the opener starts words that are not a command */
} compounds[] = {
    {"{", "}", false},        {"if", "fi", false},   {"while", "done", false},
    {"until", "done", false}, {"for", "done", true}, {"select", "done", true},
};

/* Words that may stand before a command, and change nothing about what it is. */
static const char *const fillers[] = {"then", "else", "elif", "do", "!", "coproc", NULL};

static shell_taint walk_list(struct shell_lexer *lexer, shell_taint input, const char *closer);

const char *shell_program(const struct shell_command *command)
{
    return command->count ? path_name(command->words[0].text) : "";
}

static bool goes_on(const struct shell_lexer *lexer)
{
    return *lexer->at && !lexer->walker->gave_up;
}

static bool take(struct shell_lexer *lexer, const char *symbol)
{
    const char *rest = *lexer->at == *symbol ? text_after(lexer->at, symbol) : NULL;

    if (rest)
        lexer->at = rest;
    return rest != NULL;
}

static bool at_keyword(const struct shell_lexer *lexer, const char *keyword)
{
    const char *rest = *lexer->at == *keyword ? text_after(lexer->at, keyword) : NULL;

    return rest && shell_lexer_is_break(*rest);
}

static bool take_keyword(struct shell_lexer *lexer, const char *keyword)
{
    return at_keyword(lexer, keyword) && take(lexer, keyword);
}

/* Passes over a word or one other byte, walking only the substitutions. */
static void skip_token(struct shell_lexer *lexer)
{
    if (shell_lexer_at_word(lexer))
        free(shell_lexer_read_word(lexer).text);
    else if (*lexer->at)
        lexer->at++;
    shell_lexer_skip_blanks(lexer);
}

static void words_add(struct shell_words *words, struct shell_word word)
{
    if (words->count == words->capacity) {
        words->capacity = words->capacity ? 2 * words->capacity : 8;
        words->items = xreallocarray(words->items, words->capacity, sizeof *words->items);
    }
    words->items[words->count++] = word;
}

static void words_free(struct shell_words *words)
{
    for (size_t i = 0; i < words->count; i++)
        free(words->items[i].text);
    free(words->items);
}

static bool is_assignment(const char *word)
{
    const char *end = word;

    while (isalnum((unsigned char)*end) || *end == '_')
        end++;
    return end > word && (*end == '=' || (end[0] == '+' && end[1] == '='));
}

/* Steps over a descriptor's number, if a redirection starts here. */
static bool reach_redirection(struct shell_lexer *lexer)
{
    const char *symbol = lexer->at + (*lexer->at == '&' ? 1 : strspn(lexer->at, "0123456789"));

    if ((*symbol != '<' && *symbol != '>') || symbol[1] == '(')
        return false;
    lexer->at = symbol;
    return true;
}

static void read_redirection(struct shell_lexer *lexer, struct shell_command *command,
                             char **heredoc)
{
    const bool reads = *lexer->at == '<';
    const bool string = take(lexer, "<<<");
    const bool strip_tabs = !string && take(lexer, "<<-");
    const bool lines = strip_tabs || (!string && take(lexer, "<<"));

    if (!string && !lines)
        lexer->at += lexer->at[1] && strchr(">&|", lexer->at[1]) ? 2 : 1;
    shell_lexer_skip_blanks(lexer);

    const struct shell_word target =
        lines ? shell_lexer_read_heredoc(lexer, strip_tabs) : shell_lexer_read_word(lexer);
    if (reads)
        command->input = target.taint;
    if (string || lines) {
        free(*heredoc);
        *heredoc = target.text;
    } else {
        words_add(reads ? &command->reads : &command->writes, target);
    }
}

static shell_taint walk_simple(struct shell_lexer *lexer, shell_taint input)
{
    struct shell_command command = {.input = input};
    struct shell_words words = {0};
    AUTO_FREE char *heredoc = NULL;
    shell_taint output = 0;

    for (shell_lexer_skip_blanks(lexer); goes_on(lexer); shell_lexer_skip_blanks(lexer)) {
        if (reach_redirection(lexer)) {
            read_redirection(lexer, &command, &heredoc);
        } else if (!shell_lexer_at_word(lexer)) {
            break;
        } else if (words.count == 0 && is_assignment(lexer->at)) {
            skip_token(lexer);
        } else {
            words_add(&words, shell_lexer_read_word(lexer));
        }
    }
    command.words = words.items;
    command.count = words.count;
    command.heredoc = heredoc;

    const bool defines_function = words.count == 1 && *lexer->at == '(';
    const bool empty = words.count + command.reads.count + command.writes.count == 0;
    if (!empty && !defines_function && !lexer->walker->gave_up)
        output = lexer->walker->visit(lexer->walker->context, &command);
    words_free(&words);
    words_free(&command.reads);
    words_free(&command.writes);
    return output;
}

/* The patterns of a `case` look like pipelines, and must not be taken for them. */
static shell_taint walk_case(struct shell_lexer *lexer, shell_taint input)
{
    shell_taint output = 0;

    shell_lexer_skip_blanks(lexer);
    skip_token(lexer);
    shell_lexer_skip_lines(lexer);
    take_keyword(lexer, "in");
    for (shell_lexer_skip_lines(lexer); goes_on(lexer); shell_lexer_skip_lines(lexer)) {
        if (take_keyword(lexer, "esac"))
            break;
        while (goes_on(lexer) && !take(lexer, ")"))
            skip_token(lexer);
        output |= walk_list(lexer, input, "esac");
        lexer->at += strspn(lexer->at, ";&");
    }
    return output;
}

static void skip_loop_header(struct shell_lexer *lexer)
{
    shell_lexer_skip_blanks(lexer);
    if (*lexer->at == '(')
        shell_lexer_skip_parentheses(lexer);
    while (goes_on(lexer) && shell_lexer_at_word(lexer))
        skip_token(lexer);
}

/* Returns false if no compound command starts here. */
static bool walk_compound(struct shell_lexer *lexer, shell_taint input, shell_taint *output)
{
    for (size_t i = 0; i < ARRAY_SIZE(compounds); i++) {
        if (take_keyword(lexer, compounds[i].opener)) {
            if (compounds[i].has_header)
                skip_loop_header(lexer);
            *output = walk_list(lexer, input, compounds[i].closer);
            take_keyword(lexer, compounds[i].closer);
            return true;
        }
    }
    if (take_keyword(lexer, "case")) {
        *output = walk_case(lexer, input);
    } else if (take_keyword(lexer, "[[")) {
        while (goes_on(lexer) && !take_keyword(lexer, "]]"))
            skip_token(lexer);
    } else if (text_starts(lexer->at, "((")) {
        shell_lexer_skip_parentheses(lexer);
    } else if (take(lexer, "(")) {
        *output = shell_lexer_walk_subshell(lexer, input);
    } else {
        return false;
    }
    return true;
}

static bool take_filler(struct shell_lexer *lexer)
{
    if (take_keyword(lexer, "function")) {
        shell_lexer_skip_blanks(lexer);
        skip_token(lexer);
        return true;
    }
    for (const char *const *filler = fillers; *filler; filler++) {
        if (take_keyword(lexer, *filler))
            return true;
    }
    return false;
}

static shell_taint walk_command(struct shell_lexer *lexer, shell_taint input)
{
    shell_taint output = 0;

    if (!walk_compound(lexer, input, &output))
        return walk_simple(lexer, input);
    /* What it redirects is visited as a command without words. */
    shell_lexer_skip_blanks(lexer);
    return reach_redirection(lexer) ? output | walk_simple(lexer, 0) : output;
}

static shell_taint walk_pipeline(struct shell_lexer *lexer, shell_taint input)
{
    shell_taint flowing = walk_command(lexer, input);

    while (goes_on(lexer) && !text_starts(lexer->at, "||") &&
           (take(lexer, "|&") || take(lexer, "|"))) {
        shell_lexer_skip_lines(lexer);
        flowing = walk_command(lexer, flowing);
    }
    return flowing;
}

static bool at_closer(const struct shell_lexer *lexer, const char *closer)
{
    if (!closer)
        return false;
    if (text_equal(closer, "esac") &&
        (text_starts(lexer->at, ";;") || text_starts(lexer->at, ";&")))
        return true;
    return *lexer->at == ')' || at_keyword(lexer, closer);
}

/* Stops before the closer, or before any ")" if there is one to look for. */
static shell_taint walk_list(struct shell_lexer *lexer, shell_taint input, const char *closer)
{
    shell_taint output = 0;

    if (!shell_enter(lexer->walker))
        return 0;
    for (shell_lexer_skip_lines(lexer); goes_on(lexer) && !at_closer(lexer, closer);
         shell_lexer_skip_lines(lexer)) {
        const char *start = lexer->at;
        const bool separates = strchr(";|)", *start) || (start[0] == '&' && start[1] != '>');

        if (!separates && !take_filler(lexer))
            output |= walk_pipeline(lexer, input);
        /* Also past whatever no rule took, so that no text can keep the supervisor here. */
        if (lexer->at == start)
            lexer->at++;
    }
    shell_leave(lexer->walker);
    return output;
}

shell_taint shell_walk(struct shell_walker *walker, const char *text, shell_taint input)
{
    const struct shell_lexer lexer = {.walker = walker, .walk_list = walk_list};

    return shell_lexer_walk_text(&lexer, text, input);
}

/* NOLINTEND(misc-no-recursion) */
