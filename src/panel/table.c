#include "panel/table.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/record.h"
#include "base/text.h"
#include "panel/display.h"

#define NO_OUTCOME "its log has no end; the supervisor may have been killed"

enum {
    NAME_WIDTH_MIN = 16,
    NAME_WIDTH_MAX = 40,
    SHORT_ID_WIDTH = 4,
    STATE_WIDTH = 10,
    LABEL_WIDTH = 12,
    AGE_WIDTH = 6,
};

struct table_cell {
    char text[64];
    enum style style;
};

PRINTF_LIKE(2, 3)
static struct table_cell cell_of(enum style style, const char *format, ...)
{
    struct table_cell cell = {.style = style};
    va_list args;

    va_start(args, format);
    vsnprintf(cell.text, sizeof cell.text, format, args);
    va_end(args);
    return cell;
}

#define NO_FIGURE ((struct table_cell){"-", STYLE_FAINT})

/* In four cells: "950", "1.2k", "48k", "3.4M". */
static struct table_cell abridged(int64_t count)
{
    const char *unit = "kMGTPE";
    int64_t tenths = count / 100;

    if (count < 1000)
        return cell_of(STYLE_PLAIN, "%" PRId64, count);
    for (; tenths >= 10000; tenths /= 1000)
        unit++;
    return tenths < 100 ? cell_of(STYLE_PLAIN, "%d.%d%c", (int)tenths / 10, (int)tenths % 10, *unit)
                        : cell_of(STYLE_PLAIN, "%d%c", (int)tenths / 10, *unit);
}

static struct table_cell figure(const cJSON *object, const char *key)
{
    return json_get(object, key) ? abridged(json_integer(object, key)) : NO_FIGURE;
}

static struct table_cell files_cell(const struct live *live)
{
    return json_integer(live->activity, "files") ? figure(live->activity, "files") : NO_FIGURE;
}

static struct table_cell lines_cell(const struct live *live)
{
    if (json_integer(live->activity, "files") == 0)
        return NO_FIGURE;
    return cell_of(STYLE_PLAIN, "+%s -%s",
                   abridged(json_integer(live->activity, "insertions")).text,
                   abridged(json_integer(live->activity, "deletions")).text);
}

static struct table_cell tokens_cell(const struct live *live)
{
    return figure(live->activity, "tokens");
}

static struct table_cell cpu_cell(const struct live *live)
{
    return live->cpu_percent < 0 ? NO_FIGURE
                                 : cell_of(STYLE_PLAIN, "%" PRId64 "%%", live->cpu_percent);
}

static struct table_cell memory_cell(const struct live *live)
{
    if (live->ended || !json_get(live->activity, "memory"))
        return NO_FIGURE;
    return cell_of(STYLE_PLAIN, "%s", units_size(json_integer(live->activity, "memory")).text);
}

static struct table_cell gpu_cell(const struct live *live)
{
    const cJSON *gpu = json_get(live->activity, "gpu");

    if (live->ended || !json_get(gpu, "percent"))
        return NO_FIGURE;
    return cell_of(STYLE_PLAIN, "%" PRId64 "%%", json_integer(gpu, "percent"));
}

static int64_t alerts_at(const struct live *live, enum level level)
{
    return json_integer(json_get(live->activity, "alerts"), level_name(level));
}

/* The mark says without colour that some are more than warnings. */
static struct table_cell alerts_cell(const struct live *live)
{
    const int64_t grave = alerts_at(live, LEVEL_ALERT) + alerts_at(live, LEVEL_CRITICAL);
    const int64_t count = grave + alerts_at(live, LEVEL_WARN);

    if (count == 0)
        return NO_FIGURE;
    return cell_of(grave ? STYLE_RED : STYLE_YELLOW, "%s%s", grave ? "!" : "",
                   abridged(count).text);
}

enum {
    FILES,
    LINES,
    TOKENS,
    CPU,
    MEMORY,
    GPU,
    ALERTS
};

static const struct column {
    const char *head;
    int width; /* with the gap before it */
    struct table_cell (*cell)(const struct live *live);
} columns[] = {
    [FILES] = {"FILES", 5, files_cell},    [LINES] = {"LINES", 12, lines_cell},
    [TOKENS] = {"TOKENS", 7, tokens_cell}, [CPU] = {"CPU", 6, cpu_cell},
    [MEMORY] = {"MEMORY", 8, memory_cell}, [GPU] = {"GPU", 5, gpu_cell},
    [ALERTS] = {"ALERTS", 7, alerts_cell},
};

struct table table_plan(bool with_gpu)
{
    static const unsigned by_worth[] = {ALERTS, FILES, TOKENS, CPU, MEMORY, GPU, LINES};
    struct table table = {.name_width = display_columns() - DISPLAY_INDENT - STATE_WIDTH - 1};

    for (size_t i = 0; i < ARRAY_SIZE(by_worth); i++) {
        const unsigned column = by_worth[i];
        if (table.name_width - columns[column].width < NAME_WIDTH_MIN)
            break;
        if (column == GPU && !with_gpu)
            continue;
        table.name_width -= columns[column].width;
        table.columns |= 1U << column;
    }
    table.name_width = MIN(table.name_width, NAME_WIDTH_MAX);
    return table;
}

/* The heads, for NULL. */
static void draw_figures(const struct table *table, int row, const struct live *live)
{
    int end = DISPLAY_INDENT + table->name_width + STATE_WIDTH;

    for (unsigned i = 0; i < ARRAY_SIZE(columns); i++) {
        if (!(table->columns & 1U << i))
            continue;
        const struct table_cell cell =
            live ? columns[i].cell(live) : cell_of(STYLE_FAINT, "%s", columns[i].head);
        end += columns[i].width;
        display_right(row, end, cell.style, cell.text);
    }
}

void table_draw_heads(const struct table *table, int row)
{
    display_printf(row, DISPLAY_INDENT, STYLE_FAINT, "%-*sSTATE", table->name_width, "SESSION");
    draw_figures(table, row, NULL);
}

static struct table_cell state_cell(const struct live *live)
{
    const char *state = live_state(live);
    const int64_t status = json_integer(live->outcome, "status");

    if (live->ended && live->outcome)
        return cell_of(status ? STYLE_RED : STYLE_PLAIN, "exit %" PRId64, status);
    if (text_equal(state, "running"))
        return cell_of(STYLE_GREEN, "%s",
                       !json_get(live->status, "attached")   ? state
                       : json_flag(live->status, "attached") ? "attached"
                                                             : "detached");
    return cell_of(text_in(state, WORDS("paused", CONTROL_SILENT, CONTROL_SUSPENDED)) ? STYLE_YELLOW
                                                                                      : STYLE_PLAIN,
                   "%s", state);
}

static void draw_doing(int row, const struct live *live)
{
    const int64_t waiting = json_integer(live->status, "waiting");
    const char *reason = json_text(live->ended ? live->outcome : live->status, "reason");
    const char *doing = json_text_or(live->activity, "doing", "");
    const int end = display_columns() - 1;
    int column = DISPLAY_INDENT + SHORT_ID_WIDTH + 1;

    if (waiting > 0)
        column = display_printf(row, column, STYLE_BAR, " %" PRId64 " waiting ", waiting) + 1;
    if (reason || live->ended) {
        display_printf(row, column, STYLE_PLAIN, "%s",
                       reason          ? reason
                       : live->outcome ? ""
                                       : NO_OUTCOME);
        return;
    }
    display_text(row, column, end - AGE_WIDTH - column, STYLE_PLAIN, doing);
    display_right(row, end, STYLE_FAINT, live_age(json_text(live->activity, "doing_since")).text);
}

void table_draw_session(const struct table *table, int row, const struct live *live, bool selected)
{
    const enum style style = selected ? STYLE_STRONG : STYLE_PLAIN;
    const char *dash = strrchr(live->id, '-');
    const int name_column = DISPLAY_INDENT + SHORT_ID_WIDTH + 1;
    const int state_column = DISPLAY_INDENT + table->name_width;
    const struct table_cell state = state_cell(live);

    if (selected)
        display_pointer(row);
    display_text(row, DISPLAY_INDENT, SHORT_ID_WIDTH, style, dash ? dash + 1 : live->id);
    display_text(row, name_column, state_column - name_column - 1, style, live_name(live));
    display_text(row, state_column, STATE_WIDTH, state.style, state.text);
    draw_figures(table, row, live);
    draw_doing(row + 1, live);
}

/* Takes the text. An empty one draws nothing. Returns the next row. */
static int draw_fact(int row, const char *label, struct strv *parts)
{
    AUTO_FREE char *text = strv_join(parts, ", ");

    strv_free(parts);
    if (!*text)
        return row;
    display_printf(row, DISPLAY_INDENT, STYLE_FAINT, "%s", label);
    display_printf(row, DISPLAY_INDENT + LABEL_WIDTH, STYLE_PLAIN, "%s", text);
    return row + 1;
}

static void add_count(struct strv *parts, int64_t count, const char *noun)
{
    if (count > 0)
        strv_printf(parts, "%" PRId64 " %s%s", count, noun, count == 1 ? "" : "s");
}

static void add_memory(struct strv *parts, const char *label, const cJSON *object)
{
    const int64_t most = json_integer(object, "memory_max");

    if (json_get(object, "memory"))
        strv_printf(parts, "%s %s%s%s", label, units_size(json_integer(object, "memory")).text,
                    most ? " of " : "", most ? units_size(most).text : "");
}

void table_draw_facts(int row, const struct live *live)
{
    const cJSON *activity = live->activity;
    const int64_t max_tokens = json_integer(activity, "max_tokens");
    struct strv parts = {0};

    strv_add(&parts, live->id);
    if (json_text(live->status, "started"))
        strv_printf(&parts, "started %s ago", live_age(json_text(live->status, "started")).text);
    row = draw_fact(row, "session", &parts);

    strv_add(&parts, json_text_or(live->status, "repository", ""));
    row = draw_fact(row, "project", &parts);

    add_count(&parts, json_integer(activity, "files"), "file");
    if (parts.count > 0)
        strv_printf(&parts, "+%" PRId64 " -%" PRId64, json_integer(activity, "insertions"),
                    json_integer(activity, "deletions"));
    add_count(&parts, json_integer(activity, "commits"), "commit");
    row = draw_fact(row, "changes", &parts);

    if (max_tokens > 0)
        strv_printf(&parts, "tokens %s of %s", abridged(json_integer(activity, "tokens")).text,
                    abridged(max_tokens).text);
    if (!live->ended) {
        add_memory(&parts, "memory", activity);
        add_memory(&parts, "GPU", json_get(activity, "gpu"));
    }
    row = draw_fact(row, "use", &parts);

    strv_add(&parts, json_text_or(activity, "last_alert", ""));
    draw_fact(row, "last alert", &parts);
}
