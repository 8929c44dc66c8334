#include "monitor/shell.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "monitor/shell_scan.h"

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

static shell_marks walk_list(struct shell_scan *scan, shell_marks input, const char *closer);

bool shell_enter(struct shell_walker *walker)
{
    walker->gave_up |= walker->depth >= SHELL_DEPTH_MAX;
    if (!walker->gave_up)
        walker->depth++;
    return !walker->gave_up;
}

void shell_leave(struct shell_walker *walker)
{
    walker->depth--;
}

bool shell_spend(struct shell_walker *walker, size_t bytes)
{
    walker->work += bytes;
    walker->gave_up |= walker->work > SHELL_WORK_MAX;
    return !walker->gave_up;
}

static bool goes_on(const struct shell_scan *scan)
{
    return *scan->at && !scan->walker->gave_up;
}

static bool take(struct shell_scan *scan, const char *symbol)
{
    const char *rest = *scan->at == *symbol ? text_after(scan->at, symbol) : NULL;

    if (rest)
        scan->at = rest;
    return rest != NULL;
}

static bool at_keyword(const struct shell_scan *scan, const char *keyword)
{
    const char *rest = *scan->at == *keyword ? text_after(scan->at, keyword) : NULL;

    return rest && shell_scan_is_break(*rest);
}

static bool take_keyword(struct shell_scan *scan, const char *keyword)
{
    return at_keyword(scan, keyword) && take(scan, keyword);
}

/* Passes over a word or one other byte, walking only the substitutions. */
static void skip_token(struct shell_scan *scan)
{
    if (shell_scan_at_word(scan))
        free(shell_scan_word(scan).text);
    else if (*scan->at)
        scan->at++;
    shell_scan_blanks(scan);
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
static bool reach_redirection(struct shell_scan *scan)
{
    const char *symbol = scan->at + (*scan->at == '&' ? 1 : strspn(scan->at, "0123456789"));

    if ((*symbol != '<' && *symbol != '>') || symbol[1] == '(')
        return false;
    scan->at = symbol;
    return true;
}

static void read_redirection(struct shell_scan *scan, struct shell_command *command,
                             char **document)
{
    const bool reads = *scan->at == '<';
    const bool string = take(scan, "<<<");
    const bool strip_tabs = !string && take(scan, "<<-");
    const bool lines = strip_tabs || (!string && take(scan, "<<"));

    if (!string && !lines)
        scan->at += scan->at[1] && strchr(">&|", scan->at[1]) ? 2 : 1;
    shell_scan_blanks(scan);

    const struct shell_word target =
        lines ? shell_scan_document(scan, strip_tabs) : shell_scan_word(scan);
    if (reads)
        command->input = target.marks;
    if (string || lines) {
        free(*document);
        *document = target.text;
    } else {
        words_add(reads ? &command->reads : &command->writes, target);
    }
}

static shell_marks walk_simple(struct shell_scan *scan, shell_marks input)
{
    struct shell_command command = {.input = input};
    struct shell_words words = {0};
    AUTO_FREE char *document = NULL;
    shell_marks output = 0;

    for (shell_scan_blanks(scan); goes_on(scan); shell_scan_blanks(scan)) {
        if (reach_redirection(scan)) {
            read_redirection(scan, &command, &document);
        } else if (!shell_scan_at_word(scan)) {
            break;
        } else if (words.count == 0 && is_assignment(scan->at)) {
            skip_token(scan);
        } else {
            words_add(&words, shell_scan_word(scan));
        }
    }
    command.words = words.items;
    command.count = words.count;
    command.document = document;

    const bool defines_function = words.count == 1 && *scan->at == '(';
    const bool empty = words.count + command.reads.count + command.writes.count == 0;
    if (!empty && !defines_function && !scan->walker->gave_up)
        output = scan->walker->visit(scan->walker->context, &command);
    words_free(&words);
    words_free(&command.reads);
    words_free(&command.writes);
    return output;
}

/* The patterns of a `case` look like pipelines, and must not be taken for them. */
static shell_marks walk_case(struct shell_scan *scan, shell_marks input)
{
    shell_marks output = 0;

    shell_scan_blanks(scan);
    skip_token(scan);
    shell_scan_lines(scan);
    take_keyword(scan, "in");
    for (shell_scan_lines(scan); goes_on(scan); shell_scan_lines(scan)) {
        if (take_keyword(scan, "esac"))
            break;
        while (goes_on(scan) && !take(scan, ")"))
            skip_token(scan);
        output |= walk_list(scan, input, "esac");
        scan->at += strspn(scan->at, ";&");
    }
    return output;
}

static void skip_loop_header(struct shell_scan *scan)
{
    shell_scan_blanks(scan);
    if (*scan->at == '(')
        shell_scan_parentheses(scan);
    while (goes_on(scan) && shell_scan_at_word(scan))
        skip_token(scan);
}

/* Returns false if no compound command starts here. */
static bool walk_compound(struct shell_scan *scan, shell_marks input, shell_marks *output)
{
    for (size_t i = 0; i < ARRAY_SIZE(compounds); i++) {
        if (take_keyword(scan, compounds[i].opener)) {
            if (compounds[i].has_header)
                skip_loop_header(scan);
            *output = walk_list(scan, input, compounds[i].closer);
            take_keyword(scan, compounds[i].closer);
            return true;
        }
    }
    if (take_keyword(scan, "case")) {
        *output = walk_case(scan, input);
    } else if (take_keyword(scan, "[[")) {
        while (goes_on(scan) && !take_keyword(scan, "]]"))
            skip_token(scan);
    } else if (text_starts(scan->at, "((")) {
        shell_scan_parentheses(scan);
    } else if (take(scan, "(")) {
        *output = shell_scan_subshell(scan, input);
    } else {
        return false;
    }
    return true;
}

static bool take_filler(struct shell_scan *scan)
{
    if (take_keyword(scan, "function")) {
        shell_scan_blanks(scan);
        skip_token(scan);
        return true;
    }
    for (const char *const *filler = fillers; *filler; filler++) {
        if (take_keyword(scan, *filler))
            return true;
    }
    return false;
}

static shell_marks walk_command(struct shell_scan *scan, shell_marks input)
{
    shell_marks output = 0;

    if (!walk_compound(scan, input, &output))
        return walk_simple(scan, input);
    /* What it redirects is visited as a command without words. */
    shell_scan_blanks(scan);
    return reach_redirection(scan) ? output | walk_simple(scan, 0) : output;
}

static shell_marks walk_pipeline(struct shell_scan *scan, shell_marks input)
{
    shell_marks flowing = walk_command(scan, input);

    while (goes_on(scan) && !text_starts(scan->at, "||") && (take(scan, "|&") || take(scan, "|"))) {
        shell_scan_lines(scan);
        flowing = walk_command(scan, flowing);
    }
    return flowing;
}

static bool at_closer(const struct shell_scan *scan, const char *closer)
{
    if (!closer)
        return false;
    if (text_equal(closer, "esac") && (text_starts(scan->at, ";;") || text_starts(scan->at, ";&")))
        return true;
    return *scan->at == ')' || at_keyword(scan, closer);
}

/* Stops before the closer, or before any ")" if there is one to look for. */
static shell_marks walk_list(struct shell_scan *scan, shell_marks input, const char *closer)
{
    shell_marks output = 0;

    if (!shell_enter(scan->walker))
        return 0;
    for (shell_scan_lines(scan); goes_on(scan) && !at_closer(scan, closer);
         shell_scan_lines(scan)) {
        const char *start = scan->at;
        const bool separates = strchr(";|)", *start) || (start[0] == '&' && start[1] != '>');

        if (!separates && !take_filler(scan))
            output |= walk_pipeline(scan, input);
        /* Also past whatever no rule took, so that no text can keep the supervisor here. */
        if (scan->at == start)
            scan->at++;
    }
    shell_leave(scan->walker);
    return output;
}

shell_marks shell_scan_subshell(struct shell_scan *scan, shell_marks input)
{
    const shell_marks output = walk_list(scan, input, ")");

    take(scan, ")");
    return output;
}

shell_marks shell_walk(struct shell_walker *walker, const char *text, shell_marks input)
{
    struct shell_scan scan = {.walker = walker, .at = text};

    return shell_spend(walker, strlen(text)) ? walk_list(&scan, input, NULL) : 0;
}

/* NOLINTEND(misc-no-recursion) */
