#include "audit/changes_html.h"

#include <string.h>

#include "audit/change_list.h"
#include "audit/describe.h"
#include "audit/html.h"
#include "audit/redact.h"
#include "base/text.h"

#define BASE64_BYTES "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="
#define DIFF_BYTES_MAX ((size_t)3 << 20)

enum {
    FILE_LINES_MAX = 1500, /* past either cap, the page says how many lines it left out */
    LINE_BYTES_MAX = 1000,
    OPEN_LINES_MAX = 300, /* of a file that is unfolded at first... */
    OPEN_FILES_MAX = 30,  /* ...and if there are no more files than this */
    KEY_LINE_MIN = 40,
};

struct diff_page {
    struct buf *page;
    size_t end; /* the length of the page at which no more lines are added */
    bool is_stored;
    bool unfolds;
    bool is_all_crlf;
    bool in_key; /* the line before may have been one of a private key's */
};

static bool has_hunks_to_show(const cJSON *file)
{
    return !json_flag(file, "secret") && !json_flag(file, "binary") &&
           !json_text(file, "uncounted");
}

/*
 * A hunk may begin in the middle of a key, with no heading to tell what it is, and code may quote
 * its lines in any way. So each long run of base64 goes, and in the line after one the longest run,
 * as a key's last line is short. The rest stays, or a heading in a comment could hide any code.
 */
static char *without_key(struct diff_page *diff, const char *line)
{
    const bool follows_key = diff->in_key;
    const char *copied = line, *longest = line;
    size_t longest_length = 0;
    struct buf out = {0};

    diff->in_key = false;
    for (const char *run = line; *(run += strcspn(run, BASE64_BYTES));) {
        const size_t length = strspn(run, BASE64_BYTES);

        if (length >= KEY_LINE_MIN) {
            buf_printf(&out, "%.*s" REDACTED, (int)(run - copied), copied);
            copied = run + length;
            diff->in_key = true;
        } else if (length > longest_length) {
            longest = run;
            longest_length = length;
        }
        run += length;
    }
    if (follows_key && !diff->in_key && longest_length > 0) {
        buf_printf(&out, "%.*s" REDACTED, (int)(longest - line), line);
        copied = longest + longest_length;
    }
    buf_add_text(&out, copied);
    return buf_take(&out);
}

/* Carriage returns are noise if every line has one, and else they may be the very change. */
static bool is_all_crlf(const char *hunks)
{
    for (const char *line = hunks, *end; (end = strchr(line, '\n')); line = end + 1) {
        const bool has_no_end = end[1] == '\\';

        if (strchr("+- ", *line) && (end[-1] == '\r') == has_no_end)
            return false;
    }
    return true;
}

/* Redacted before it is cut, since half of a secret would not be recognized. */
static void add_line(struct diff_page *diff, char *line, bool has_key)
{
    const char *kind = *line == '+'   ? "<ins>"
                       : *line == '-' ? "<del>"
                       : *line == '@' ? "<em>"
                                      : "<span>";
    AUTO_BUF struct buf text = {0};

    /* What git quotes after a hunk's numbers is cut short. */
    if (*line == '@' && strstr(line, " @@"))
        strstr(line, " @@")[strlen(" @@")] = '\0';
    if (diff->is_all_crlf && text_ends(line + 1, "\r"))
        line[strlen(line) - 1] = '\0';
    AUTO_FREE char *clean = redact_text(&(struct redactor){0}, line + 1);
    const char *code = clean ? clean : line + 1;
    AUTO_FREE char *keyless = has_key && strchr("+- ", *line) ? without_key(diff, code) : NULL;

    /* A hunk that starts below a file's top may start with a key's last line. */
    if (*line == '@')
        diff->in_key = !text_starts(line, "@@ -0,") && !text_starts(line, "@@ -1,");
    buf_printf(&text, "%c%s", *line, keyless ? keyless : code);
    describe_clip(&text, 0, LINE_BYTES_MAX);
    html_add_code(diff->page, kind, buf_text(&text));
    buf_printf(diff->page, "</%s", kind + 1);
}

static void add_hunks(struct diff_page *diff, const cJSON *file)
{
    AUTO_FREE char *hunks = xstrdup(json_text(file, "hunks"));
    size_t count = 0, left_out = 0;
    char *rest;

    diff->is_all_crlf = is_all_crlf(hunks);
    buf_add_text(diff->page, "<div class=diff>");
    for (char *line = strtok_r(hunks, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        if (++count > FILE_LINES_MAX || diff->page->length > diff->end)
            left_out++;
        else
            add_line(diff, line, json_flag(file, "has_key"));
    }
    buf_add_text(diff->page, "</div>");
    if (left_out > 0)
        buf_printf(diff->page,
                   "<p class=note>%zu more lines did not fit on this page: see "
                   "<code>claude-sandbox diff</code>.</p>",
                   left_out);
}

static const char *why_not_shown(const struct diff_page *diff, const cJSON *file)
{
    if (json_flag(file, "secret"))
        return "left out, as it is or holds a secret";
    return diff->is_stored && has_hunks_to_show(file) && !json_text(file, "hunks")
               ? "not shown: see claude-sandbox diff"
               : NULL;
}

static void add_file(struct diff_page *diff, const cJSON *file)
{
    const bool has_lines = !text_is_empty(json_text(file, "hunks"));
    const bool is_short = json_integer(file, "insertions") <= OPEN_LINES_MAX &&
                          json_integer(file, "deletions") <= OPEN_LINES_MAX;
    AUTO_BUF struct buf counts = {0}, name = {0};
    struct buf *page = diff->page;

    change_list_counts(&counts, file);
    change_list_name(&name, file);
    buf_add_text(page, !has_lines                  ? "<div class=file>"
                       : is_short && diff->unfolds ? "<details class=file open><summary>"
                                                   : "<details class=file><summary>");
    html_add(page, "<small>", json_text_or(file, "status", "?"), "</small> ");
    html_add(page, "<code class=counts>", buf_text(&counts), "</code> ");
    html_add(page, json_text(file, "held") ? "<code class=held>" : "<code>", buf_text(&name),
             "</code>");
    if (why_not_shown(diff, file))
        html_add(page, " <span class=note>", why_not_shown(diff, file), "</span>");
    if (has_lines) {
        buf_add_text(page, "</summary>");
        add_hunks(diff, file);
    }
    buf_add_text(page, has_lines ? "</details>\n" : "</div>\n");
}

static void add_note(struct buf *page, struct buf *text)
{
    if (text->length > 0)
        html_add(page, "<p class=note>", buf_text(text), "</p>\n");
    buf_clear(text);
}

static void add_commits(struct buf *page, const struct log_stats *stats)
{
    const cJSON *commits = json_get(stats->changes, "commits");
    AUTO_BUF struct buf text = {0};

    JSON_FOREACH(commit, commits) {
        change_list_commit(&text, commit);
        html_add(page, "<div class=file><small>commit</small> <code>", buf_text(&text),
                 "</code></div>\n");
        buf_clear(&text);
    }
    change_list_other_commits(&text, stats, cJSON_GetArraySize(commits));
    add_note(page, &text);
    if (commits)
        buf_add_text(&text, "Only changes to the work tree are shown here. A commit may hold "
                            "others: see git show.");
    add_note(page, &text);
}

/* Only the files that were searched for the session's credentials, and have none, are asked for. */
static cJSON *choose_files(const cJSON *files)
{
    cJSON *chosen = cJSON_CreateArray();

    JSON_FOREACH(file, files) {
        if (has_hunks_to_show(file))
            cJSON_AddItemToArray(chosen, cJSON_Duplicate(file, true));
    }
    return chosen;
}

static void add_files(struct buf *page, const struct log_stats *stats,
                      const struct review_history *history)
{
    const cJSON *files = json_get(stats->changes, "changes");
    AUTO_JSON cJSON *chosen = choose_files(stats->changes_are_unlogged ? NULL : files);
    AUTO_BUF struct buf text = {0};
    struct error error;
    const int found = chosen->child ? history->add_hunks(json_text_or(stats->start, "session", ""),
                                                         chosen, &error)
                                    : 1;
    struct diff_page diff = {
        .page = page,
        .end = page->length + DIFF_BYTES_MAX,
        .is_stored = found > 0 && !stats->changes_are_unlogged,
        .unfolds = cJSON_GetArraySize(files) <= OPEN_FILES_MAX,
    };
    const cJSON *next = chosen->child;

    if (stats->changes_are_unlogged)
        buf_printf(&text,
                   "The session was killed or still runs, so its files were not searched for its "
                   "credentials. For the diff: claude-sandbox diff %s",
                   json_text(stats->start, "session"));
    else if (found == 0)
        buf_add_text(&text, "The diff is no longer stored: the session's history was pruned, or is "
                            "on another machine.");
    else if (found < 0)
        buf_printf(&text, "The diff could not be made: %s", error.text);
    add_note(page, &text);
    JSON_FOREACH(file, files) {
        const bool is_chosen = next && has_hunks_to_show(file);

        add_file(&diff, is_chosen ? next : file);
        next = is_chosen ? next->next : next;
    }
    change_list_other_files(&text, stats, cJSON_GetArraySize(files));
    add_note(page, &text);
}

void changes_html_add(struct buf *page, const struct log_stats *stats,
                      const struct review_history *history)
{
    const bool is_known = stats->files && json_integer(stats->files, "changed") == 0 &&
                          json_integer(stats->files, "commits") == 0;

    buf_add_text(page, "<section id=changes><h2>Changes</h2>\n");
    if (stats->changes) {
        add_commits(page, stats);
        add_files(page, stats, history);
    } else if (is_known || json_flag(stats->start, "projectless")) {
        buf_add_text(page, is_known ? "None." : "They are not followed outside a project.");
    } else {
        html_add(page, "This log does not list them: see <code>claude-sandbox diff ",
                 json_text_or(stats->start, "session", ""), "</code>.");
    }
    buf_add_text(page, "</section>\n");
}
