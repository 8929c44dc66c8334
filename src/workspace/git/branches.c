/* Refs, HEAD and the stash, both ways. */
#include <errno.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "workspace/git/check.h"
#include "workspace/git/objects.h"
#include "workspace/git/parts.h"
#include "workspace/git/tips.h"
#include "workspace/git/unsent.h"

enum {
    OUTGOING_MAX = 5000, /* that move singly in one pass; each costs a process */
};

struct ref_pass {
    struct git_pair *pair;
    struct git_table *base;
    struct git_refs *user;
    struct git_refs twin;
    struct strv incoming;
    struct strv outgoing;
    struct git_table held_tips;
    bool wiped;
    int sent;
};

static const char *value_in(const struct git_refs *refs, const char *name)
{
    return git_table_get(&refs->values, name);
}

static const char *twin_tip(const struct ref_pass *pass, const char *name)
{
    return git_refs_resolve(&pass->twin, value_in(&pass->twin, name));
}

static bool is_symbolic(const char *value)
{
    return value && text_starts(value, GIT_SYMBOLIC);
}

/* Stash entries come in the order of their making, which is the order in which they must cross. */
static void list_names(const struct ref_pass *pass, struct strv *names)
{
    AUTO_GIT_TABLE struct git_table all = {0};
    const struct strv *const stashes[] = {&pass->twin.stash, &pass->user->stash};

    git_table_merge(&all, &pass->user->values);
    git_table_merge(&all, &pass->twin.values);
    git_table_merge(&all, pass->base);
    for (size_t side = 0; side < ARRAY_SIZE(stashes); side++) {
        STRV_FOREACH(line, stashes[side]) {
            AUTO_FREE char *name = xasprintf(GIT_STASHES "%.*s", (int)strcspn(line, " "), line);

            if (git_table_get(&all, name))
                strv_add(names, name);
            git_table_set(&all, name, NULL);
        }
    }
    GIT_TABLE_FOREACH(row, &all)
        strv_add(names, row->name);
}

static void sort_out(struct ref_pass *pass, const char *name)
{
    const struct git_pair *pair = pass->pair;
    const char *user = value_in(pass->user, name), *twin = value_in(&pass->twin, name);

    /* `apply` has given the user what was held, and the sandbox may have gone on from there. */
    if (!pair->options->clone && pair_was_holding(pair, PART_REFS, name, user))
        git_table_set(pass->base, name, user);
    const char *base = git_table_get(pass->base, name);
    const bool broken = text_equal(twin, GIT_BROKEN);
    /* Two fetches are no conflict, and the next one brings back whatever is dropped here. */
    const bool fetched = text_starts(name, "refs/remotes/") && !text_equal(user, base);

    if (text_equal(user, twin)) {
        git_table_set(pass->base, name, user);
    } else if (text_equal(twin, base) || fetched || pair_gives_way(pair, PART_REFS, name, twin) ||
               (broken && pair->pass == PASS_LAUNCH)) {
        strv_add(&pass->incoming, name);
    } else if (broken) {
        pass->pair->parts[PART_REFS].open = true;
    } else if (text_equal(name, "HEAD") || !(is_symbolic(twin) || is_symbolic(user))) {
        /* No other symbolic ref crosses, as a write to it would move the ref that it names. */
        strv_add(&pass->outgoing, name);
    }
}

/* Or a new branch would bring the whole history with it. */
static void exclude_shared(const struct ref_pass *pass, struct strv *revisions)
{
    GIT_TABLE_FOREACH(ref, pass->base) {
        if (git_is_object_name(ref->value) &&
            text_equal(ref->value, value_in(pass->user, ref->name)))
            strv_printf(revisions, "^%s", ref->value);
    }
}

/* One by one, each deletion would write all of packed-refs again. If this fails, they do. */
static void drop_packed(const struct ref_pass *pass)
{
    AUTO_GIT_TABLE struct git_table gone = {0};

    STRV_FOREACH(name, &pass->incoming) {
        if (!value_in(pass->user, name) && git_ref_is_shared(name))
            git_table_set(&gone, name, value_in(&pass->twin, name));
    }
    if (gone.count > 1)
        git_refs_drop_packed(&pass->pair->twin, &gone, pass->pair->host.hash_size);
}

static int take_in(struct ref_pass *pass)
{
    struct git_pair *pair = pass->pair;
    AUTO_STRV struct strv revisions = {0};

    if (!pair_takes_in(pair))
        return 0;
    STRV_FOREACH(name, &pass->incoming) {
        const char *tip = git_refs_resolve(pass->user, value_in(pass->user, name));
        const char *had = git_table_get(pass->base, name);

        if (tip)
            strv_add(&revisions, tip);
        if (tip && had && git_is_object_name(had))
            strv_printf(&revisions, "^%s", had);
    }
    if (revisions.count > 0 && !pair_borrows(pair))
        exclude_shared(pass, &revisions);
    if (objects_send_in(pair, &revisions) < 0)
        return -1;
    drop_packed(pass);
    STRV_FOREACH(name, &pass->incoming) {
        if (unsent_write_ref(pair, name, value_in(&pass->twin, name), pass->user) == 0) {
            git_table_set(pass->base, name, value_in(pass->user, name));
            continue;
        }
        pair->parts[PART_REFS].open = true;
    }
    return 0;
}

/* For the summary, and before the user's refs have them: what nobody else has, the sandbox made. */
static void note_commits(struct ref_pass *pass)
{
    struct git_pair *pair = pass->pair;
    AUTO_STRV struct strv revisions = {0}, commits = {0};

    STRV_FOREACH(name, &pass->outgoing) {
        const char *tip = twin_tip(pass, name);
        if (tip && !text_starts(name, GIT_STASHES) &&
            hold_parse(git_table_get(&pass->held_tips, tip)) != HOLD_FAILED)
            strv_add(&revisions, tip);
    }
    if (revisions.count == 0)
        return;
    if (pair->commits.count == 0) {
        strv_free(&pair->first_refs);
        git_exclude_refs(pass->user, &pair->first_refs);
    }
    git_exclude_refs(pass->user, &revisions);
    tips_list_vouching(pair->options->project->state, NULL, "^", &revisions);
    git_host_lines(&pair->host, pair->quarantine, &revisions,
                   WORDS("rev-list", "--ignore-missing", "--stdin"), &commits);
    strv_sort(&commits);
    STRV_FOREACH(commit, &commits) {
        if (!git_table_get(&pair->commits, commit))
            git_table_set(&pair->commits, commit, pair->pass == PASS_LAUNCH ? "carried" : "new");
    }
}

static int send_objects(struct ref_pass *pass)
{
    struct git_pair *pair = pass->pair;
    const struct git_update update = pair_update(pair);
    AUTO_STRV struct strv tips = {0}, passed = {0};

    STRV_FOREACH(name, &pass->outgoing) {
        if (twin_tip(pass, name))
            strv_add(&tips, twin_tip(pass, name));
    }
    if (tips.count == 0)
        return 0;
    check_tips(pair, &tips, &pass->held_tips);
    note_commits(pass);
    STRV_FOREACH(tip, &tips) {
        if (!pair->options->clone && !git_table_get(&pass->held_tips, tip))
            strv_add(&passed, tip);
    }
    if (objects_send_large_files(pair) < 0)
        return -1;
    return git_update_objects(&update, pair->quarantine, &passed);
}

/* After `git branch -m a a/b`, the old branch must go before the new one can be made. */
static bool is_in_the_way(const struct ref_pass *pass, const char *name)
{
    const char *next = text_after(value_in(&pass->twin, "HEAD"), GIT_SYMBOLIC);
    const char *tip = twin_tip(pass, "HEAD");

    return next && tip && !git_table_get(&pass->held_tips, tip) &&
           (path_below(next, name) || path_below(name, next));
}

/* Why a change whose commits have passed cannot cross either. */
static enum hold find_obstacle(const struct ref_pass *pass, const char *name)
{
    const char *user = value_in(pass->user, name), *twin = value_in(&pass->twin, name);
    const char *base = git_table_get(pass->base, name);
    const char *branch = twin ? text_after(twin, GIT_SYMBOLIC) : NULL;
    const char *current = text_after(value_in(pass->user, "HEAD"), GIT_SYMBOLIC);

    if (!twin && pass->wiped)
        return HOLD_WIPE;
    if (pass->pair->options->clone)
        return HOLD_CLONE;
    /* A repository that `apply` has just made has no base, and no commit for HEAD to stay on. */
    if (!text_equal(user, base) && (base || git_refs_resolve(pass->user, user)))
        return HOLD_CONFLICT;
    if (strv_contains(&pass->user->elsewhere, branch ? branch : name) ||
        (!twin && text_equal(current, name) && !is_in_the_way(pass, name)))
        return HOLD_CONFLICT;
    if (branch && (!text_starts(branch, GIT_BRANCHES) || git_table_get(&pass->pair->holds, branch)))
        return HOLD_CONFLICT;
    /* What has passed is the twin's commit, and the user's under sandbox/ may be another. */
    if (branch && text_starts(branch, GIT_SANDBOX_BRANCHES) &&
        !text_equal(value_in(pass->user, branch), value_in(&pass->twin, branch)))
        return HOLD_CONFLICT;
    return HOLD_NONE;
}

/* The user's ref stays, and the sandbox's commits get a branch of their own. */
static void set_beside(struct ref_pass *pass, const char *name, const char *tip)
{
    const struct git_update update = pair_update(pass->pair);
    const char *branch = text_after(name, GIT_BRANCHES);
    AUTO_FREE char *beside = xasprintf(GIT_SANDBOX_BRANCHES "%s-%s", pass->pair->options->session,
                                       branch ? branch : name);
    const struct change_key key = {CHANGE_REF, pass->pair->host.folder, name};
    const struct change *held = history_held(update.journal, &key);
    const char *now = value_in(pass->user, beside);

    /* Once for each tip, and not over what the user has made of that branch. */
    if (held && held->hold == HOLD_CONFLICT &&
        (text_equal(held->after.value, tip) || (now && !text_equal(held->after.value, now))))
        return;
    if (!text_equal(now, tip) && !strv_contains(&pass->user->elsewhere, beside) &&
        git_update_ref(&update, beside, tip) == 0)
        alloc_replace(&pass->pair->beside, beside + strlen(GIT_BRANCHES));
}

/* Whether the user's `git gc` has taken objects that it needs, so that it must give way. */
static bool is_lost(struct git_pair *pair, const char *tip)
{
    AUTO_STRV struct strv tips = {0};

    strv_add(&tips, tip);
    return pair->pruned && pair_takes_in(pair) && objects_are_lost(pair, &tips);
}

static int send_ref(struct ref_pass *pass, const char *name)
{
    struct git_pair *pair = pass->pair;
    const struct git_update update = pair_update(pair);
    const char *twin = value_in(&pass->twin, name), *tip = twin_tip(pass, name);
    const enum hold finding = tip ? hold_parse(git_table_get(&pass->held_tips, tip)) : HOLD_NONE;
    enum hold hold = finding != HOLD_NONE ? finding : find_obstacle(pass, name);

    if (!twin && !pair_has_settled(pair, PART_REFS, name))
        return 0;
    if (finding == HOLD_FAILED && is_lost(pair, tip)) {
        strv_add(&pass->incoming, name);
        return 0;
    }
    if (hold == HOLD_NONE) {
        if (++pass->sent > OUTGOING_MAX)
            return error_set(&pair->host.error, "over %d refs have changed at once", OUTGOING_MAX);
        if (git_update_ref(&update, name, twin) == 0) {
            git_table_set(pass->base, name, twin);
            return 0;
        }
        hold = HOLD_FAILED;
    }
    if (hold == HOLD_CONFLICT && tip && !is_symbolic(twin))
        set_beside(pass, name, tip);
    const char *before =
        pair->options->clone ? git_table_get(pass->base, name) : value_in(pass->user, name);
    return pair_hold(pair, &(struct git_hold){PART_REFS, name, before, twin, hold,
                                              .unverified = finding == HOLD_FAILED});
}

static int turn_of(const struct ref_pass *pass, const char *name)
{
    return git_ref_turn(name, value_in(&pass->twin, name));
}

/* If git refuses one of them, none has moved, and send_ref() finds out which it is. */
static void send_together(struct ref_pass *pass, int turn)
{
    const struct git_update update = pair_update(pass->pair);
    AUTO_GIT_TABLE struct git_table moves = {0};

    STRV_FOREACH(name, &pass->outgoing) {
        const char *twin = value_in(&pass->twin, name);

        if (turn_of(pass, name) == turn &&
            git_move_is_plain(name, value_in(pass->user, name), twin) &&
            find_obstacle(pass, name) == HOLD_NONE &&
            (twin ? !git_table_get(&pass->held_tips, twin)
                  : pair_has_settled(pass->pair, PART_REFS, name)))
            git_table_set(&moves, name, twin ? twin : "");
    }
    if (moves.count < 2 || git_update_refs(&update, &moves) < 0)
        return;
    GIT_TABLE_FOREACH(move, &moves)
        git_table_set(pass->base, move->name, value_in(pass->user, move->name));
}

static bool has_branch(const struct git_table *refs)
{
    GIT_TABLE_FOREACH(ref, refs) {
        if (text_starts(ref->name, GIT_BRANCHES))
            return true;
    }
    return false;
}

static int send_out(struct ref_pass *pass)
{
    pass->wiped = has_branch(pass->base) && !has_branch(&pass->twin.values);
    if (send_objects(pass) < 0)
        return -1;
    for (int turn = 0; turn < GIT_REF_TURNS; turn++) {
        send_together(pass, turn);
        STRV_FOREACH(name, &pass->outgoing) {
            if (turn_of(pass, name) == turn &&
                !text_equal(value_in(pass->user, name), value_in(&pass->twin, name)) &&
                send_ref(pass, name) < 0)
                return -1;
        }
    }
    return 0;
}

static int sync_all(struct ref_pass *pass)
{
    AUTO_STRV struct strv names = {0};

    if (git_refs_read(&pass->twin, &pass->pair->twin, pass->pair->host.hash_size) < 0)
        return pair_fail_twin(pass->pair, "refs", errno);
    list_names(pass, &names);
    STRV_FOREACH(name, &names)
        sort_out(pass, name);
    return send_out(pass) < 0 ? -1 : take_in(pass);
}

int branches_sync(struct git_pair *pair)
{
    struct ref_pass pass = {
        .pair = pair, .base = &pair->base[BASE_REFS], .user = pair_user_refs(pair)};
    const int result = pass.user ? sync_all(&pass) : -1;

    git_refs_free(&pass.twin);
    strv_free(&pass.incoming);
    strv_free(&pass.outgoing);
    git_table_free(&pass.held_tips);
    return result;
}
