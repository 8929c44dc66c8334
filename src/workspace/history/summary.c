#include "workspace/history/summary.h"

#include "base/path.h"
#include "base/record.h"
#include "base/text.h"
#include "workspace/history/ledger.h"
#include "workspace/rules/settings.h"

#define NAMES_MAX 50

struct history_tally {
    const struct history *history;
    const char *counted; /* the last path in `changed` */
    int64_t changed;
    int64_t held_count;
    int64_t never_applied;
    struct strv runnable, conflicts, held, reasons;
    struct strv clone_work; /* named last, so that it cannot crowd out a sharper reason */
};

static char *name_of(const struct change_key *key)
{
    return text_is_empty(key->repository) ? xstrdup(key->name)
                                          : path_join(key->repository, key->name);
}

static void add_name(struct strv *names, const char *name)
{
    if (names->count < NAMES_MAX)
        strv_add_unique(names, name);
}

bool change_is_about_a_file(const struct change *change)
{
    return change->key.kind == CHANGE_FILE &&
           ((change->before.mode && !S_ISDIR(change->before.mode)) ||
            (change->after.mode && !S_ISDIR(change->after.mode)));
}

static bool is_executable(mode_t mode)
{
    return S_ISREG(mode) && (mode & (S_IXUSR | S_IXGRP | S_IXOTH));
}

static bool can_apply(const struct change *change)
{
    return hold_can_apply(change->hold) && change->key.kind != CHANGE_STATE;
}

static void tally_hold(struct history_tally *tally, const struct change *change)
{
    AUTO_FREE char *name = name_of(&change->key);
    const struct change_key file = {CHANGE_FILE, NULL, name};

    /* A folder goes without saying, and so does the staged entry of a file that is named. */
    if (change->key.kind == CHANGE_FILE
            ? !change_is_about_a_file(change) && change->hold != HOLD_REPOSITORY &&
                  hold_can_apply(change->hold)
            : change->key.kind == CHANGE_STAGED && history_held(tally->history, &file))
        return;
    tally->held_count++;
    tally->never_applied += !can_apply(change);
    if (change->hold == HOLD_CONFLICT)
        add_name(&tally->conflicts, name);
    if (change->hold == HOLD_CLONE) {
        add_name(&tally->clone_work, name);
    } else if (tally->held.count < NAMES_MAX) {
        strv_add(&tally->held, name);
        strv_add(&tally->reasons, hold_reason(change->hold));
    }
}

static void tally_change(void *context, const struct change *change)
{
    struct history_tally *tally = context;

    if (change->hold)
        tally_hold(tally, change);
    if (!change_is_about_a_file(change) || (change->hold && change->hold != HOLD_CLONE))
        return;
    if (!change->ignored && !change->carried && tally->counted != change->key.name) {
        tally->counted = change->key.name;
        tally->changed++;
    }
    if (!change->hold && change->after.mode &&
        (settings_rules_is_build_file(change->key.name) ||
         (is_executable(change->after.mode) && !is_executable(change->before.mode))))
        add_name(&tally->runnable, change->key.name);
}

static void set_names(cJSON *summary, const char *key, struct strv *names)
{
    json_set_texts(summary, key, strv_array(names));
    strv_free(names);
}

void history_summarize(const struct history *history, cJSON *summary)
{
    struct history_tally tally = {.history = history};

    history_each(history, tally_change, &tally);
    for (size_t i = 0; i < tally.clone_work.count && tally.held.count < NAMES_MAX; i++) {
        strv_add(&tally.held, tally.clone_work.items[i]);
        strv_add(&tally.reasons, hold_reason(HOLD_CLONE));
    }
    strv_free(&tally.clone_work);
    json_set_integer(summary, "changed", tally.changed);
    set_names(summary, "runnable", &tally.runnable);
    json_set_integer(summary, "held_count", tally.held_count);
    if (tally.never_applied > 0)
        json_set_integer(summary, "never_applied", tally.never_applied);
    set_names(summary, "held", &tally.held);
    set_names(summary, "held_reasons", &tally.reasons);
    set_names(summary, "conflicts", &tally.conflicts);
}

cJSON *history_hold_event(const struct change *change)
{
    AUTO_FREE char *name = name_of(&change->key);
    cJSON *event = record_new("file", "held");

    json_set_text(event, "path", name);
    json_set_text(event, "kind", change_kind_name(change->key.kind));
    json_set_text(event, "reason", hold_name(change->hold));
    return event;
}

bool history_is_pending(const struct history *history, const struct change *change,
                        const struct replica *user)
{
    const struct version *after = &change->after;
    struct stamp stamp;

    if (!can_apply(change))
        return false;
    if (change->key.kind != CHANGE_FILE || !user ||
        replica_stat(user, change->key.name, &stamp) < 0)
        return true;
    if ((stamp.mode ^ after->mode) & (S_IFMT | S_IXUSR))
        return true;
    return after->mode && !S_ISDIR(after->mode) &&
           !history_matches(history, after, user, change->key.name);
}

struct pending_search {
    const struct history *history;
    const struct replica *user;
    bool found;
};

static void look_for_pending(void *context, const struct change *change)
{
    struct pending_search *search = context;

    /* `apply` cannot take a held rebase, but its autostash may be work that nothing else has. */
    const bool is_rebase = change->hold && change->key.kind == CHANGE_STATE;

    search->found =
        search->found || (!history_is_passed_on(search->history, change) &&
                          (is_rebase || history_is_pending(search->history, change, search->user)));
}

bool history_has_pending(const struct history *history, const struct replica *user)
{
    struct pending_search search = {history, user, false};

    if (!history_is_delivered(history))
        history_each(history, look_for_pending, &search);
    return search.found;
}
