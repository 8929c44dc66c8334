#include "workspace/git/update.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"

enum {
    PACK_COUNT_OFFSET = 8,
    UNPACK_LIMIT = 100, /* as for a fetch */
};

void git_exclude_refs(const struct git_refs *refs, struct strv *revisions)
{
    GIT_TABLE_FOREACH(ref, &refs->values) {
        if (git_is_object_name(ref->value))
            strv_printf(revisions, "^%s", ref->value);
    }
}

int git_pack(struct git_host *host, const char *objects, const struct strv *revisions,
             const char *filter, const char *folder, char **stem)
{
    AUTO_FREE char *prefix = path_join(folder, "pack");
    AUTO_STRV struct strv names = {0};

    if (file_make_scratch_folders(folder, S_IRWXU, &host->error) < 0 ||
        git_host_lines(host, objects, revisions,
                       WORDS("-c", "pack.packSizeLimit=0", "-c", "pack.writeReverseIndex=false",
                             "pack-objects", "--quiet", "--revs", "--non-empty", "--window=0",
                             git_host_missing(host), filter, prefix),
                       &names) < 0)
        return -1;
    if (names.count > 0)
        *stem = xasprintf("%s-%s", prefix, names.items[0]);
    return 0;
}

void git_pack_remove(const char *stem)
{
    for (const char *const *ending = WORDS("idx", "pack"); stem && *ending; ending++) {
        AUTO_FREE char *path = xasprintf("%s.%s", stem, *ending);
        unlink(path);
    }
}

/* On stdin, since under root the repository's owner cannot open our files. */
static int receive_pack(struct git_host *host, const char *stem, bool promisor)
{
    AUTO_FREE char *path = xasprintf("%s.pack", stem);
    AUTO_CLOSE int pack = open(path, O_RDONLY | O_CLOEXEC);
    uint32_t count;

    if (pack < 0 || pread(pack, &count, sizeof count, PACK_COUNT_OFFSET) != sizeof count)
        return error_errno(&host->error, "cannot read %s", path);
    const char *const *indexing = WORDS("index-pack", "--stdin", promisor ? "--promisor" : NULL);
    const char *const *unpacking = WORDS("unpack-objects", "-q");
    const bool small = !promisor && be32toh(count) < UNPACK_LIMIT;
    const struct git_call call = {.git_dir = host->git_dir};
    return git_run_attached(&call, pack, small ? unpacking : indexing, &host->error) == 0 ? 0 : -1;
}

int git_update_objects(const struct git_update *update, const char *quarantine,
                       const struct strv *tips)
{
    struct git_host *host = update->host;
    AUTO_STRV struct strv revisions = {0};

    if (tips->count == 0)
        return 0;
    AUTO_FREE char *folder = path_join(quarantine, "outgoing"), *stem = NULL;
    strv_add_all(&revisions, strv_array(tips));
    git_exclude_refs(update->refs, &revisions);
    /* What a partial clone fetched inside lacks blobs, which git must know to be the remote's. */
    const bool lacking =
        git_host_is_partial(host) && git_host_lines(host, quarantine, &revisions,
                                                    WORDS("rev-list", "--objects", "--quiet",
                                                          "--stdin", "--missing=allow-promisor"),
                                                    NULL) < 0;
    if (git_pack(host, quarantine, &revisions, "--local", folder, &stem) < 0)
        return -1;
    const int result = stem ? receive_pack(host, stem, lacking) : 0;
    git_pack_remove(stem);
    return result;
}

/* So that `undo` still finds them after a `git gc`. */
static int keep_objects(const struct git_update *update, const struct strv *revisions,
                        const char *filter)
{
    struct git_host *host = update->host;
    AUTO_FREE char *quarantine = history_objects(update->journal, host->folder, &host->error);
    AUTO_FREE char *folder = quarantine ? path_join(quarantine, "pack") : NULL, *stem = NULL;

    return folder ? git_pack(host, quarantine, revisions, filter, folder, &stem) : -1;
}

/* A row of `moves` has a ref's next value, or "" if it is to go. */
static const char *next_value(const struct git_row *move)
{
    return *move->value ? move->value : NULL;
}

static int keep_commits(const struct git_update *update, const struct git_table *moves)
{
    AUTO_STRV struct strv revisions = {0};

    GIT_TABLE_FOREACH(move, moves) {
        const char *from = git_table_get(&update->refs->values, move->name);

        if (from && git_is_object_name(from))
            strv_add(&revisions, from);
    }
    if (revisions.count == 0)
        return 0;
    git_exclude_refs(&(struct git_refs){.values = *moves}, &revisions);
    GIT_TABLE_FOREACH(ref, &update->refs->values) {
        if (git_is_object_name(ref->value) && !git_table_get(moves, ref->name))
            strv_printf(&revisions, "^%s", ref->value);
    }
    return keep_objects(update, &revisions, "--delta-base-offset");
}

static int write_git(struct git_host *host, const struct buf *input, const char *const *arguments)
{
    return git_host_run(host, (struct git_call){.as_owner = true, .input = input}, arguments);
}

static int store_stash(const struct git_update *update, const char *commit)
{
    AUTO_STRV struct strv lines = {0};

    if (git_host_lines(
            update->host, NULL, NULL,
            WORDS("log", "-1", "--no-show-signature", "--format=%<(200,trunc)%s", commit, "--"),
            &lines) < 0)
        return -1;
    AUTO_FREE char *subject = strv_join(&lines, " ");
    AUTO_FREE char *message = xasprintf("--message=%s", text_trim(subject));
    if (write_git(update->host, NULL, WORDS("stash", "store", "--quiet", message, commit)) < 0)
        return -1;
    strv_add(&update->refs->stash, commit);
    return 0;
}

static int drop_stash(const struct git_update *update, const char *commit)
{
    struct strv *stash = &update->refs->stash;
    const size_t place = git_refs_find_stash(update->refs, commit);
    AUTO_FREE char *entry = xasprintf("refs/stash@{%zu}", stash->count - 1 - place);
    AUTO_STRV struct strv now = {0};

    if (git_host_lines(update->host, NULL, NULL, WORDS("rev-parse", "--verify", entry), &now) < 0)
        return -1;
    if (!strv_contains(&now, commit))
        return error_set(&update->host->error, "the stash has changed meanwhile");
    if (write_git(update->host, NULL, WORDS("stash", "drop", "--quiet", entry)) < 0)
        return -1;
    strv_remove_at(stash, place);
    return 0;
}

/* As git names a HEAD in its reflog. */
static const char *head_name(const char *value)
{
    const char *branch = text_after(value, GIT_SYMBOLIC GIT_BRANCHES);

    return branch ? branch : value;
}

static int move_ref(const struct git_update *update, const char *name, const char *from,
                    const char *to)
{
    const char *stashed = text_after(name, GIT_STASHES);
    const char *target = to ? text_after(to, GIT_SYMBOLIC) : NULL;
    const char *old = git_refs_resolve(update->refs, from);
    /* `git switch -` looks for these very words. */
    AUTO_FREE char *reason =
        text_equal(name, "HEAD") && from && to && (target || !git_is_object_name(from))
            ? xasprintf("checkout: moving from %s to %s", head_name(from), head_name(to))
            : xstrdup(update->reason);
    AUTO_GIT_REFS struct git_refs now = {0};

    if (stashed)
        return to ? store_stash(update, stashed) : drop_stash(update, stashed);
    /* symbolic-ref takes no old value, and to update-ref two branches at one commit are alike. */
    if (text_equal(name, "HEAD") && (git_host_read_head(update->host, &now) < 0 ||
                                     !text_equal(git_table_get(&now.values, name), from)))
        return error_set(&update->host->error, "HEAD has moved meanwhile");
    if (target)
        return write_git(update->host, NULL, WORDS("symbolic-ref", "-m", reason, name, target));
    if (!to)
        return write_git(update->host, NULL,
                         WORDS("update-ref", "--no-deref", "-m", reason, "-d", "--", name, old));
    return write_git(
        update->host, NULL,
        WORDS("update-ref", "--no-deref", "-m", reason, "--", name, to, old ? old : ""));
}

static int move_only_ref(const struct git_update *update, const struct git_table *moves)
{
    const char *name = moves->rows->name;

    return move_ref(update, name, git_table_get(&update->refs->values, name),
                    next_value(moves->rows));
}

static int move_in_transaction(const struct git_update *update, const struct git_table *moves)
{
    AUTO_BUF struct buf commands = {0};
    AUTO_FREE char *none = xasprintf("%0*d", (int)(2 * update->host->hash_size), 0);

    GIT_TABLE_FOREACH(move, moves) {
        const char *from = git_table_get(&update->refs->values, move->name);

        buf_printf(&commands, "update %s %s %s\n", move->name, *move->value ? move->value : none,
                   from ? from : none);
    }
    return write_git(update->host, &commands,
                     WORDS("update-ref", "--no-deref", "-m", update->reason, "--stdin"));
}

static int journal_move(const struct git_update *update, const struct git_row *move)
{
    const char *from = git_table_get(&update->refs->values, move->name);
    AUTO_FREE char *before = from ? xstrdup(from) : NULL;
    const struct change change = {
        .key = {CHANGE_REF, update->host->folder, move->name},
        .before.value = before,
        .after.value = *move->value ? move->value : NULL,
    };

    if (history_add(update->journal, &change) < 0)
        return error_errno(&update->host->error, "cannot journal the change to %s", move->name);
    return 0;
}

int git_update_refs(const struct git_update *update, const struct git_table *moves)
{
    size_t added = 0;

    if (keep_commits(update, moves) < 0)
        return -1;
    while (added < moves->count && journal_move(update, &moves->rows[added]) == 0)
        added++;
    const bool moved = added == moves->count &&
                       (added == 1 ? move_only_ref : move_in_transaction)(update, moves) == 0;
    for (size_t i = 0; i < added; i++) {
        const struct git_row *move = &moves->rows[i];
        const struct change_key key = {CHANGE_REF, update->host->folder, move->name};

        (moved ? history_release : history_cancel)(update->journal, &key);
        if (moved)
            git_table_set(&update->refs->values, move->name, next_value(move));
    }
    return moved ? 0 : -1;
}

int git_update_ref(const struct git_update *update, const char *name, const char *to)
{
    AUTO_GIT_TABLE struct git_table moves = {0};

    git_table_set(&moves, name, to ? to : "");
    return git_update_refs(update, &moves);
}

int git_ref_turn(const char *name, const char *to)
{
    return to ? text_equal(name, "HEAD") : GIT_REF_TURNS - 1;
}

bool git_move_is_plain(const char *name, const char *from, const char *to)
{
    return git_ref_is_shared(name) && (!from || git_is_object_name(from)) &&
           (!to || git_is_object_name(to));
}

void git_staged_blobs(const char *value, struct strv *blobs)
{
    AUTO_STRV struct strv words = {0};

    strv_split(&words, value ? value : "", " ,");
    for (size_t i = 0; i + 2 < words.count; i += 3) {
        if (!text_equal(words.items[i], "160000"))
            strv_add(blobs, words.items[i + 1]);
    }
}

/* What is only staged is a loose object, and in no commit. */
static int keep_staged(const struct git_update *update, const struct git_staging *changes,
                       size_t count)
{
    const char *head = git_refs_resolve(update->refs, git_table_get(&update->refs->values, "HEAD"));
    AUTO_STRV struct strv blobs = {0}, loose = {0};

    for (size_t i = 0; i < count; i++)
        git_staged_blobs(changes[i].from, &blobs);
    STRV_FOREACH(blob, &blobs) {
        AUTO_FREE char *path =
            xasprintf("%s/objects/%.2s/%s", update->host->common_dir, blob, blob + 2);
        if (file_exists(path))
            strv_add(&loose, blob);
    }
    if (loose.count == 0)
        return 0;
    if (head)
        strv_printf(&loose, "^%s^{tree}", head);
    return keep_objects(update, &loose, "--incremental");
}

/* Only `git add` can record an intent. Of a folder it would add every file, the secret ones too. */
static void add_intents(struct git_host *host, const struct git_staging *changes, size_t count)
{
    AUTO_BUF struct buf paths = {0};
    struct stat status;

    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *file = path_join(host->work_tree, changes[i].path);

        if (text_equal(changes[i].to, GIT_INTENT_TO_ADD) && lstat(file, &status) == 0 &&
            !S_ISDIR(status.st_mode))
            buf_add_string(&paths, changes[i].path);
    }
    if (paths.length > 0)
        write_git(host, &paths,
                  WORDS("add", "--intent-to-add", "--force", "--pathspec-from-file=-",
                        "--pathspec-file-nul"));
}

static int write_index(struct git_host *host, const struct stamp *seen,
                       const struct git_staging *changes, size_t count)
{
    AUTO_BUF struct buf entries = {0}, skipped = {0};
    AUTO_FREE char *path = path_join(host->git_dir, "index");
    struct stat status;

    for (size_t i = 0; i < count; i++) {
        AUTO_STRV struct strv stages = {0};

        /* Mode 0 first, which removes every stage. */
        strv_printf(&stages, "0 %0*d 0", (int)(2 * host->hash_size), 0);
        if (changes[i].to && !text_equal(changes[i].to, GIT_INTENT_TO_ADD))
            strv_split(&stages, changes[i].to, ",");
        STRV_FOREACH(stage, &stages) {
            buf_printf(&entries, "%s\t", stage);
            buf_add_string(&entries, changes[i].path);
        }
        if (changes[i].skip_worktree && changes[i].to && text_ends(changes[i].to, " 0"))
            buf_add_string(&skipped, changes[i].path);
    }
    const struct stamp now = lstat(path, &status) == 0 ? stamp_of(&status) : (struct stamp){0};
    if (!stamp_equal(&now, seen)) {
        errno = ESTALE;
        return error_errno(&host->error, "%s has changed meanwhile", path);
    }
    if (write_git(host, &entries, WORDS("update-index", "-z", "--index-info")) < 0)
        return -1;
    if (skipped.length > 0)
        write_git(host, &skipped, WORDS("update-index", "-z", "--skip-worktree", "--stdin"));
    add_intents(host, changes, count);
    return 0;
}

int git_update_index(const struct git_update *update, const struct stamp *seen,
                     const struct git_staging *changes, size_t count)
{
    struct git_host *host = update->host;
    size_t added = 0;

    if (count == 0)
        return 0;
    if (keep_staged(update, changes, count) < 0)
        return -1;
    for (; added < count; added++) {
        const struct change change = {
            .key = {CHANGE_STAGED, host->folder, changes[added].path},
            .before.value = changes[added].from,
            .after.value = changes[added].to,
        };
        if (history_add(update->journal, &change) < 0)
            break;
    }
    if (added < count)
        error_errno(&host->error, "cannot journal what is staged");
    const bool written = added == count && write_index(host, seen, changes, count) == 0;
    while (added-- > 0)
        (written ? history_release : history_cancel)(
            update->journal,
            &(struct change_key){CHANGE_STAGED, host->folder, changes[added].path});
    return written ? 0 : -1;
}
