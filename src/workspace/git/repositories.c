#include "workspace/git/repositories.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/path.h"
#include "base/text.h"
#include "workspace/git/check.h"
#include "workspace/git/conclude.h"
#include "workspace/git/parts.h"
#include "workspace/git/pass.h"
#include "workspace/git/tips.h"
#include "workspace/git/twin.h"
#include "workspace/git/unsent.h"

enum {
    PAIRS_MAX = 200,
};

struct repositories {
    struct repositories_options options;
    /* One that is gone stays, since the watch may still tell it of a change. */
    struct git_pair *pairs[PAIRS_MAX];
    size_t count;
};

#define FOREACH_PAIR(name, repositories)                                                           \
    for (struct git_pair * name, *const *name##_at = (repositories)->pairs;                        \
         name##_at < (repositories)->pairs + (repositories)->count && ((name) = *name##_at);       \
         name##_at++)

struct repositories *repositories_new(const struct repositories_options *options)
{
    struct repositories *repositories = xcalloc(1, sizeof *repositories);

    repositories->options = *options;
    return repositories;
}

void repositories_free(struct repositories *repositories)
{
    if (!repositories)
        return;
    FOREACH_PAIR(pair, repositories)
        pair_free(pair);
    free(repositories);
}

static struct git_pair *find(const struct repositories *repositories, const char *folder)
{
    FOREACH_PAIR(pair, repositories) {
        if (text_equal(pair->host.folder, folder))
            return pair;
    }
    return NULL;
}

/* The innermost repository that has a path, and the path in it. */
static struct git_pair *find_around(const struct repositories *repositories, const char **path)
{
    struct git_pair *found = NULL;
    const char *whole = *path;

    FOREACH_PAIR(pair, repositories) {
        const char *below = *pair->host.folder ? path_below(whole, pair->host.folder) : whole;

        if (pair->ready && !text_is_empty(below) && below >= *path) {
            found = pair;
            *path = below;
        }
    }
    return found;
}

static bool is_another_checkout(const struct repositories *repositories,
                                const struct git_pair *pair)
{
    FOREACH_PAIR(other, repositories) {
        if (other != pair && other->ready &&
            text_equal(other->host.common_dir, pair->host.common_dir))
            return true;
    }
    return false;
}

enum repository_kind repositories_add(struct repositories *repositories, const char *folder)
{
    struct git_pair *pair = find(repositories, folder);

    if (pair && pair->ready)
        return REPOSITORY_PAIRED;
    if (!pair && repositories->count == PAIRS_MAX)
        return REPOSITORY_NONE;
    if (!pair)
        pair = repositories->pairs[repositories->count++] =
            pair_new(&repositories->options, folder);
    pair->gone = pass_locate(pair) && is_another_checkout(repositories, pair);
    if (pair->gone)
        return REPOSITORY_WORKTREE;
    pair->news = true;
    return pass_prepare(pair) ? REPOSITORY_PAIRED : REPOSITORY_NONE;
}

void repositories_remove(struct repositories *repositories, const char *folder)
{
    struct git_pair *known = find(repositories, folder);
    struct git_pair *pair = known ? known : pair_new(&repositories->options, folder);

    if (*pair->saved.hex && !repositories->options.clone) {
        for (enum git_part part = 0; part < PART_COUNT; part++)
            pair_release_others(pair, part);
        twin_retire(pair);
    }
    pair_forget_index(pair);
    pair->ready = pair->news = false;
    pair->gone = true;
    pair->again_ms = 0;
    if (!known)
        pair_free(pair);
}

static bool track(struct repositories *repositories, const char *path,
                  bool (*ignores)(const char *name))
{
    FOREACH_PAIR(pair, repositories) {
        const char *below = *pair->host.folder ? path_below(path, pair->host.folder) : path;
        const struct git_index *index = below && pair->ready ? pair_user_index(pair) : NULL;

        if (index &&
            (git_index_find(index, below).count > 0 || git_index_has_below(index, below, ignores)))
            return true;
    }
    return false;
}

bool repositories_track(struct repositories *repositories, const char *path)
{
    return track(repositories, path, NULL);
}

bool repositories_track_work(struct repositories *repositories, const char *folder)
{
    return track(repositories, folder, policy_is_placeholder);
}

void repositories_mount(struct repositories *repositories, struct spec *spec, struct strv *left_out)
{
    FOREACH_PAIR(pair, repositories) {
        if (pair->ready)
            twin_mount(pair, spec, left_out);
    }
}

int repositories_sync(struct repositories *repositories, enum pass pass,
                      struct git_progress *progress, struct error *error)
{
    int result = 0;

    *progress = (struct git_progress){0};
    FOREACH_PAIR(pair, repositories) {
        const bool due = pass != PASS_LIVE || pair->news || pair->recheck ||
                         (pair->again_ms && clock_ms() >= pair->again_ms);

        progress->vouching_changed |= pair->recheck && pair->ready;
        if (due && !pair->gone && pass_run(pair, pass, progress) < 0 && result == 0) {
            *error = pair->host.error;
            result = error_prefix(error, "cannot sync git in %s", pair->host.work_tree);
        }
        pair_forget(pair);
        if (pair->again_ms && (!progress->again_ms || pair->again_ms < progress->again_ms))
            progress->again_ms = pair->again_ms;
    }
    return result;
}

bool repositories_have_news(const struct repositories *repositories)
{
    FOREACH_PAIR(pair, repositories) {
        if (pair->news && !pair->gone)
            return true;
    }
    return false;
}

void repositories_rest(struct repositories *repositories)
{
    FOREACH_PAIR(pair, repositories) {
        pair_forget(pair);
        pair_forget_index(pair);
    }
}

bool repositories_vouch(struct repositories *repositories, const char *path, mode_t mode,
                        const struct buf *bytes)
{
    struct git_pair *pair = find_around(repositories, &path);

    return pair &&
           check_is_vouched(pair, path, mode, git_blob_name(bytes, pair->host.hash_size).hex);
}

static bool is_left_out(const struct git_index *index, const char *path)
{
    const struct git_span span = git_index_find(index, path);
    const size_t place = git_index_seek(index, path);
    const struct git_entry *before = place > 0 ? &index->entries[place - 1] : NULL;

    if (span.count > 0)
        return span.first->skip_worktree;
    return before && before->mode == S_IFDIR && text_starts(path, before->path);
}

enum absence repositories_explain(struct repositories *repositories, const char *path)
{
    struct git_pair *pair = find_around(repositories, &path);
    const struct git_index *index = pair ? pair_user_index(pair) : NULL;

    /* The index may have crossed while the file's deletion was left to settle. */
    if (!index || (git_index_find(index, path).count == 0 && !git_table_get(&pair->unstaged, path)))
        return ABSENCE_UNEXPLAINED;
    if (!pair->has_twin_index) {
        pair->has_twin_index = true;
        pair->twin_index.hash_size = pair->host.hash_size;
        if (twin_open(pair)) {
            git_index_read(&pair->twin_index, &pair->twin, "index");
            check_is_checked_out(pair, path);
        }
        pair->sought_built_on = true;
        replica_close(&pair->twin);
    }
    if (is_left_out(&pair->twin_index, path))
        return ABSENCE_SPARSE;
    return check_is_checked_out(pair, path) ? ABSENCE_CHECKED_OUT : ABSENCE_UNEXPLAINED;
}

bool repositories_are_wrecked(struct repositories *repositories)
{
    struct git_pair *pair = find(repositories, "");

    if (!pair || !pair->ready || !*pair->saved.hex)
        return false;
    const bool sound = twin_open(pair);
    replica_close(&pair->twin);
    return !sound;
}

/* The pair whose twin has a path, and the path in that. One twin may lie in another's `modules`. */
static struct git_pair *find_by_twin(const struct repositories *repositories, const char **path)
{
    const struct replica *sandbox = repositories->options.sandbox;
    struct git_pair *found = NULL;
    const char *whole = *path;

    FOREACH_PAIR(pair, repositories) {
        AUTO_FREE char *twin = *pair->saved.hex ? twin_path(sandbox, pair->host.folder) : NULL;
        const char *below = twin ? path_below(whole, twin) : NULL;

        if (below && below > *path) {
            found = pair;
            *path = below;
        }
    }
    return found;
}

/* A note that stays can only make a later conflict go back further. */
void repositories_deliver(struct repositories *repositories, const char *path)
{
    struct git_pair *pair = find_by_twin(repositories, &path);

    if (pair)
        unsent_deliver(pair, path);
}

int repositories_roll_back(struct repositories *repositories, const char *path)
{
    struct git_pair *pair = find_by_twin(repositories, &path);

    return pair ? unsent_roll_back(pair, path) : 0;
}

void repositories_saw_remote(struct repositories *repositories, const struct strv *tips)
{
    if (!tips_add_remote(repositories->options.project->state, tips))
        return;
    FOREACH_PAIR(pair, repositories)
        pair->recheck = pair->news = pair->ready;
}

void repositories_saw_push(struct repositories *repositories, const struct strv *tips)
{
    tips_add_pushed(repositories->options.project->state, tips);
}

bool repositories_base_blob(struct repositories *repositories, const char *path, struct buf *out)
{
    struct git_pair *pair = find_around(repositories, &path);
    AUTO_GIT_INDEX struct git_index base = {0};

    if (!pair || staging_read_base(pair, &base) < 0)
        return false;
    const struct git_span span = git_index_find(&base, path);
    return span.count == 1 &&
           check_read_blob(pair, git_entry_object(span.first, base.hash_size).hex, out) == 0;
}

int64_t repositories_count_commits(struct repositories *repositories, cJSON *list)
{
    int64_t count = 0;

    FOREACH_PAIR(pair, repositories) {
        AUTO_GIT_REFS struct git_refs twin = {0};
        AUTO_STRV struct strv commits = {0};

        if (pair->ready && pair->commits.count > 0 && twin_open(pair) &&
            git_refs_read(&twin, &pair->twin, pair->host.hash_size) == 0)
            conclude_list_commits(pair, &twin, &commits);
        replica_close(&pair->twin);
        if (list)
            conclude_describe_commits(pair, &commits, list);
        count += (int64_t)commits.count;
    }
    return count;
}

int repositories_conclude(struct repositories *repositories, cJSON *summary, struct error *error)
{
    AUTO_STRV struct strv commits = {0};
    int result = 0;

    FOREACH_PAIR(pair, repositories) {
        const bool brings_back = repositories->options.clone && !*pair->host.folder;
        AUTO_GIT_REFS struct git_refs twin = {0};

        if (pair->ready && (pair->commits.count > 0 || brings_back) && twin_open(pair) &&
            git_refs_read(&twin, &pair->twin, pair->host.hash_size) == 0) {
            conclude_list_commits(pair, &twin, &commits);
            if (brings_back && conclude_clone(pair, &twin, summary) < 0) {
                *error = pair->host.error;
                result = error_prefix(error, "the clone's commits could not be brought back");
            }
        }
        replica_close(&pair->twin);
        if (!json_text(summary, "branch"))
            json_set_text(summary, "branch", pair->beside);
    }
    json_set_integer(summary, "commits", (int64_t)commits.count);
    if (commits.count > 0) {
        json_set_text(summary, "first_commit", commits.items[commits.count - 1]);
        json_set_text(summary, "last_commit", commits.items[0]);
    }
    return result;
}
