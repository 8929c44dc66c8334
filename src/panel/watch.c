#include "panel/watch.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/status.h"
#include "base/text.h"
#include "panel/cells.h"
#include "panel/excursion.h"
#include "panel/table.h"
#include "panel/view.h"
#include "supervisor/registry.h"
#include "terminal/terminal.h"

enum {
    TICKS_PER_POLL = 4,
    TABLE_TOP = 2,
    QUESTION_ROWS = 13, /* under the list, for the selected session's */
};

struct watch {
    struct ui *ui;
    struct view **views; /* in the order in which they came, so that no row moves by itself */
    int count;
    int selected;
    int first;   /* on the screen */
    bool opened; /* the selected one has the whole screen */
    bool listed; /* its questions were in the last frame */
    unsigned ticks;
    int excursion;        /* the key for which the screen is left, or 0 */
    struct strv writable; /* by any sandbox that has been listed */
};

static struct view *selected_view(const struct watch *watch)
{
    return watch->count > 0 ? watch->views[watch->selected] : NULL;
}

static int64_t waiting_in(const struct watch *watch, int index)
{
    return json_integer(watch->views[index]->live->status, "waiting");
}

static void find_sessions(struct watch *watch)
{
    AUTO_JSON cJSON *sessions = registry_list();

    JSON_FOREACH(session, sessions) {
        int at = 0;
        while (at < watch->count &&
               !text_equal(watch->views[at]->live->id, json_text(session, "id")))
            at++;
        if (at < watch->count)
            continue;
        watch->views = xreallocarray(watch->views, (size_t)++watch->count, sizeof(struct view *));
        watch->views[at] = view_new(live_new(watch->ui, session));
    }
}

/* The project is known from the registry, even of a session that does not answer. */
static void note_writable(struct watch *watch)
{
    for (int i = 0; i < watch->count; i++) {
        const struct live *live = watch->views[i]->live;
        AUTO_STRV struct strv folders = {0};

        json_get_texts(json_get(live->activity, "writable"), &folders);
        if (json_text(live->status, "repository"))
            strv_add(&folders, json_text(live->status, "repository"));
        STRV_FOREACH(folder, &folders)
            strv_add_unique(&watch->writable, folder);
    }
}

static void drop_sessions(struct watch *watch, bool ended_only)
{
    const struct view *selected = selected_view(watch);
    int kept = 0;

    note_writable(watch);
    for (int i = 0; i < watch->count; i++) {
        struct live *live = watch->views[i]->live;

        if (watch->views[i] == selected)
            watch->selected = kept;
        if (ended_only && !live->ended) {
            watch->views[kept++] = watch->views[i];
        } else {
            view_free(watch->views[i]);
            live_free(live);
        }
    }
    watch->count = kept;
    watch->selected = MAX(MIN(watch->selected, kept - 1), 0);
}

static void on_tick(void *context)
{
    struct watch *watch = context;
    const unsigned phase = watch->ticks++ % TICKS_PER_POLL;

    if (phase == 0)
        find_sessions(watch);
    for (int i = 0; phase == 0 && i < watch->count; i++) {
        live_ask_status(watch->views[i]->live);
        live_ask_activity(watch->views[i]->live);
    }
    /* One frame for all the replies. */
    if (phase == 1)
        ui_changed(watch->ui);
    if (selected_view(watch))
        view_tick(selected_view(watch));
}

static bool select_session(struct watch *watch, int index)
{
    if (index >= 0 && index < watch->count && index != watch->selected) {
        watch->selected = index;
        ui_hold(watch->ui, UI_HOLD_MS);
        view_tick(selected_view(watch));
    }
    return true;
}

/* The next question of this session, else the first of the next session that has one. */
static bool select_next_question(struct watch *watch)
{
    if (questions_move(selected_view(watch)->questions, 1))
        return true;
    for (int step = 1; step <= watch->count; step++) {
        const int index = (watch->selected + step) % watch->count;
        if (waiting_in(watch, index) > 0) {
            questions_rewind(watch->views[index]->questions);
            return select_session(watch, index);
        }
    }
    return true;
}

static bool set_opened(struct watch *watch, bool opened)
{
    watch->opened = opened;
    ui_hold(watch->ui, UI_HOLD_MS);
    return true;
}

static bool list_key(struct watch *watch, int key)
{
    switch (key) {
    case INPUT_UP:
    case INPUT_DOWN:
        return select_session(watch, watch->selected + (key == INPUT_UP ? -1 : 1));
    case INPUT_ENTER:
        return set_opened(watch, true);
    case 'c':
        drop_sessions(watch, true);
        ui_hold(watch->ui, UI_HOLD_LONG_MS);
        return true;
    default:
        /* What is not on the screen cannot be answered. */
        return (watch->listed || key == 'x' || key == 'z' || key == 'o') &&
               view_key(selected_view(watch), key);
    }
}

static bool on_key(void *context, int key)
{
    struct watch *watch = context;
    struct view *view = selected_view(watch);

    if (view && view_is_modal(view))
        return view_key(view, key);
    if (view_key_leaves(key) && watch->opened)
        return set_opened(watch, false);
    if (view && (key == 'd' || (key == 'a' && !view->live->ended)))
        watch->excursion = key;
    if (watch->excursion || key == 'q' || key == INPUT_INTERRUPT) {
        ui_leave(watch->ui);
        return true;
    }
    if (!view)
        return false;
    if (key == '\t')
        return select_next_question(watch);
    return watch->opened ? view_key(view, key) : list_key(watch, key);
}

static void draw_title(const struct watch *watch)
{
    AUTO_BUF struct buf sum = {0};
    int64_t waiting = 0;
    int ended = 0;

    for (int i = 0; i < watch->count; i++) {
        waiting += waiting_in(watch, i);
        ended += watch->views[i]->live->ended;
    }
    buf_printf(&sum, "%d live", watch->count - ended);
    if (ended > 0)
        buf_printf(&sum, ", %d ended", ended);
    if (waiting > 0)
        buf_printf(&sum, ", %" PRId64 " waiting", waiting);
    display_title("claude-sandbox watch", buf_text(&sum));
}

/* Shows `shown` sessions, and a rule below them. Returns the row after that. */
static int draw_table(struct watch *watch, int shown)
{
    bool with_gpu = false;

    for (int i = 0; i < watch->count; i++)
        with_gpu |= json_get(watch->views[i]->live->activity, "gpu") != NULL;
    const struct table table = table_plan(with_gpu);
    int row = TABLE_TOP;

    watch->first = MIN(MIN(watch->first, watch->selected), watch->count - shown);
    watch->first = MAX(watch->first, watch->selected - shown + 1);
    table_draw_heads(&table, row - 1);
    for (int i = watch->first; i < watch->first + shown; i++, row += TABLE_ROWS_EACH)
        table_draw_session(&table, row, watch->views[i]->live, i == watch->selected);

    AUTO_FREE char *place =
        xasprintf("sessions %d-%d of %d", watch->first + 1, watch->first + shown, watch->count);
    display_rule(row, shown < watch->count ? place : NULL);
    return row + 1;
}

static void draw_list(struct watch *watch, struct view *view)
{
    const int bottom = display_rows() - 2, room = bottom - TABLE_TOP - 1;
    const bool asks = questions_count(view->questions) > 0;
    const int wanted = asks ? QUESTION_ROWS : TABLE_FACT_ROWS;
    const int below = room - wanted >= TABLE_ROWS_EACH ? wanted : 0;
    const int row = draw_table(watch, MIN(watch->count, (room - below) / TABLE_ROWS_EACH));

    watch->listed = asks && below;
    if (watch->listed)
        questions_draw(view->questions, row, bottom);
    else if (below)
        table_draw_facts(row, view->live);
    else if (asks && row < bottom)
        display_printf(row, DISPLAY_INDENT, STYLE_PLAIN, "Enter shows what waits.");
}

static void draw(void *context)
{
    struct watch *watch = context;
    struct view *view = selected_view(watch);
    const bool is_live = view && !view->live->ended;
    bool waits = false;

    for (int i = 0; i < watch->count; i++)
        waits |= waiting_in(watch, i) > (i == watch->selected);
    const struct hint hints[] = {
        {watch->opened ? "Esc" : "q", watch->opened ? "back" : "quit"},
        {waits ? "Tab" : NULL, "next"},
        {is_live && !watch->opened ? "Enter" : NULL, "open"},
        {is_live ? "a" : NULL, "attach"},
        {view ? "d" : NULL, "diff"},
        {is_live ? "x" : NULL, "stop"},
        {is_live ? view_pause_key(view) : NULL, view ? view_pause_action(view) : ""},
        {is_live ? "o" : NULL, "ports"},
        {view && !is_live && !watch->opened ? "c" : NULL, "clear the ended"},
        {watch->count > 1 && !watch->opened ? cells_symbol("↑↓", "Up/Down") : NULL, "select"},
        {0},
    };
    if (view && (watch->opened || view_is_modal(view))) {
        view_draw(view, hints);
        return;
    }
    draw_title(watch);
    if (view)
        draw_list(watch, view);
    else
        display_printf(TABLE_TOP, DISPLAY_INDENT, STYLE_PLAIN,
                       "No session is live. Start one with `claude-sandbox run`.");
    display_hints(hints);
}

/* The signal that ends us, or 0. From the keyboard they were meant for a child. */
static int take_signal(int signals, bool after_child)
{
    struct signalfd_siginfo info;

    while (read(signals, &info, sizeof info) == sizeof info) {
        if (!after_child || info.ssi_code != SI_KERNEL || info.ssi_signo == SIGHUP)
            return (int)info.ssi_signo;
    }
    return 0;
}

static int make_excursion(struct watch *watch, int signals, struct error *error)
{
    const char *id = selected_view(watch)->live->id;

    if (watch->excursion == 'a')
        return excursion_attach(id, signals, error);
    note_writable(watch);
    return excursion_diff(id, &watch->writable, signals, error);
}

static int show(struct watch *watch, int signals, struct error *error)
{
    for (;;) {
        watch->excursion = 0;
        watch->ticks = 0;
        terminal_make_raw();
        const int left =
            ui_run(watch->ui, &(struct ui_handlers){on_key, on_tick, draw, watch}, error);
        terminal_restore();
        if (left < 0 || (left && !watch->excursion))
            return MIN(left, 0);
        if (left && make_excursion(watch, signals, error) < 0)
            ui_say(watch->ui, "%s", error->text);
        const int signal = take_signal(signals, left);
        if (signal || !left)
            return STATUS_SIGNALLED + (signal ? signal : SIGHUP);
    }
}

int watch_run(struct error *error)
{
    if (!terminal_is_present() || text_equal(getenv("TERM"), "dumb"))
        return error_set(error,
                         "watch needs a terminal that can draw a screen; `claude-sandbox ps` "
                         "prints a list, and `ps --json` one for scripts");
    terminal_await_foreground();
    AUTO_CLOSE int signals =
        terminal_catch_signals((const int[]){SIGHUP, SIGINT, SIGQUIT, SIGTERM, 0});
    if (signals < 0)
        return error_errno(error, "cannot watch for signals");
    struct watch watch = {.ui = ui_new(NULL, signals, error)};
    if (!watch.ui)
        return -1;
    const int status = show(&watch, signals, error);
    drop_sessions(&watch, false);
    free(watch.views);
    strv_free(&watch.writable);
    ui_free(watch.ui);
    return status;
}
