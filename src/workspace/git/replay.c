#include "workspace/git/replay.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "workspace/git/check.h"
#include "workspace/git/files.h"
#include "workspace/git/twin.h"

#define COMMITS_SHOWN "--max-count=50"

enum {
    SHORT_NAME = 7,
    ATTEMPTS_MAX = 3,
};

/* The steps of one repository. */
struct replay_pass {
    struct git_host host;
    struct git_refs refs;
    struct git_index index;
    char *objects; /* the source's */
    struct git_update update;
    struct replay_step **steps;
    size_t count;
};

static int open_pass(struct replay_pass *pass, const struct replay *replay, const char *repository)
{
    struct git_host *host = &pass->host;
    AUTO_STRV struct strv format = {0};

    *pass = (struct replay_pass){0};
    pass->update = (struct git_update){host, &pass->refs, replay->journal, replay->reason};
    git_host_init(host, replay->user, repository);
    if (git_host_locate(host) < 0 ||
        git_host_lines(host, NULL, NULL, WORDS("rev-parse", "--show-object-format"), &format) < 0)
        return -1;
    host->hash_size = strv_contains(&format, "sha256") ? GIT_SHA256_SIZE : GIT_SHA1_SIZE;
    pass->objects = history_objects(replay->source, repository, &host->error);
    return pass->objects ? git_host_read_refs(host, &pass->refs) : -1;
}

static void close_pass(struct replay_pass *pass)
{
    git_host_free(&pass->host);
    git_refs_free(&pass->refs);
    git_index_free(&pass->index);
    free(pass->objects);
    free(pass->steps);
}

static enum replay_result compare(const struct replay_step *step, const char *now)
{
    if (text_equal(now, step->to))
        return REPLAY_ALREADY;
    return text_equal(now, step->from) ? REPLAY_DONE : REPLAY_SPARED;
}

static bool has_other_branch(const struct git_refs *refs, const char *name)
{
    GIT_TABLE_FOREACH(ref, &refs->values) {
        if (text_starts(ref->name, GIT_BRANCHES) && !text_equal(ref->name, name))
            return true;
    }
    return false;
}

/* No branch is moved or taken from under a checkout, unless it is the repository's only one. */
static bool is_in_use(const struct git_refs *refs, const struct replay_step *step)
{
    const char *branch = step->to ? text_after(step->to, GIT_SYMBOLIC) : NULL;
    const char *current = text_after(git_table_get(&refs->values, "HEAD"), GIT_SYMBOLIC);

    return strv_contains(&refs->elsewhere, branch ? branch : step->key.name) ||
           (!step->to && text_equal(current, step->key.name) && has_other_branch(refs, current));
}

static int replay_refs(struct replay_pass *pass, int turn)
{
    AUTO_GIT_TABLE struct git_table moves = {0}, plain = {0};
    AUTO_STRV struct strv tips = {0};

    for (size_t i = 0; i < pass->count; i++) {
        struct replay_step *step = pass->steps[i];
        const char *name = step->key.name, *to = step->to ? step->to : "";

        if (step->key.kind != CHANGE_REF || git_ref_turn(name, step->to) != turn)
            continue;
        step->result = compare(step, git_table_get(&pass->refs.values, name));
        if (step->result == REPLAY_DONE && is_in_use(&pass->refs, step))
            step->result = REPLAY_SPARED;
        if (step->result != REPLAY_DONE)
            continue;
        if (git_is_object_name(to))
            strv_add(&tips, to);
        git_table_set(&moves, name, to);
        if (git_move_is_plain(name, step->from, step->to))
            git_table_set(&plain, name, to);
    }
    if (git_update_objects(&pass->update, pass->objects, &tips) < 0)
        return -1;
    /* If git refuses one of them, none has moved, and the loop finds out which it is. */
    const bool together = plain.count > 1 && git_update_refs(&pass->update, &plain) == 0;
    GIT_TABLE_FOREACH(move, &moves) {
        if (!(together && git_table_get(&plain, move->name)) &&
            git_update_ref(&pass->update, move->name, *move->value ? move->value : NULL) < 0)
            return error_prefix(&pass->host.error, "cannot move %s", move->name);
    }
    return 0;
}

static int replay_staged(struct replay_pass *pass)
{
    AUTO_FREE struct git_staging *changes = xcalloc(pass->count, sizeof *changes);
    AUTO_STRV struct strv blobs = {0};
    size_t count = 0;

    if (git_host_read_index(&pass->host, pass->objects, &pass->index) < 0)
        return -1;
    for (size_t i = 0; i < pass->count; i++) {
        struct replay_step *step = pass->steps[i];

        if (step->key.kind != CHANGE_STAGED)
            continue;
        const struct git_span span = git_index_find(&pass->index, step->key.name);
        AUTO_FREE char *now = git_span_value(span, pass->host.hash_size);
        const bool skipped = span.count == 1 && span.first->skip_worktree;
        step->result = compare(step, now);
        if (step->result != REPLAY_DONE)
            continue;
        changes[count++] = (struct git_staging){step->key.name, TAKE(now),
                                                step->to ? xstrdup(step->to) : NULL, skipped};
        if (!skipped || !git_host_is_partial(&pass->host))
            git_staged_blobs(step->to, &blobs);
    }
    const bool failed = git_update_objects(&pass->update, pass->objects, &blobs) < 0 ||
                        git_update_index(&pass->update, &pass->index.stamp, changes, count) < 0;
    for (size_t i = 0; i < count; i++) {
        free(changes[i].from);
        free(changes[i].to);
    }
    return failed ? -1 : 0;
}

static int replay_repository(const struct replay *replay, const char *repository,
                             struct replay_step *steps, size_t count, struct error *error)
{
    struct replay_pass pass;
    bool failed = open_pass(&pass, replay, repository) < 0;

    pass.steps = xcalloc(count, sizeof(struct replay_step *));
    for (size_t i = 0; i < count; i++) {
        if (text_equal(steps[i].key.repository, repository))
            pass.steps[pass.count++] = &steps[i];
    }
    for (int turn = 0; !failed && turn < GIT_REF_TURNS; turn++)
        failed = replay_refs(&pass, turn) < 0;
    failed = failed || replay_staged(&pass) < 0;
    if (failed)
        *error = pass.host.error;
    close_pass(&pass);
    return failed ? -1 : 0;
}

/*
 * Once a held file has arrived, a live session's sync lets its commit cross too, and may get there
 * first. Each step compares before it swaps, so another attempt finds it done.
 */
int replay_run(const struct replay *replay, struct replay_step *steps, size_t count,
               struct error *error)
{
    AUTO_STRV struct strv repositories = {0};

    for (size_t i = 0; i < count; i++)
        strv_add_unique(&repositories, steps[i].key.repository);
    STRV_FOREACH(repository, &repositories) {
        for (int tried = 1; replay_repository(replay, repository, steps, count, error) < 0;
             tried++) {
            if (tried == ATTEMPTS_MAX)
                return -1;
        }
    }
    return 0;
}

static void describe_name(struct buf *out, const char *name)
{
    static const char *const kinds[][2] = {
        {GIT_BRANCHES, "branch "},
        {"refs/tags/", "tag "},
        {"refs/remotes/", "remote branch "},
    };

    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        if (text_starts(name, kinds[i][0])) {
            buf_printf(out, "%s%s", kinds[i][1], name + strlen(kinds[i][0]));
            return;
        }
    }
    buf_add_text(out, text_starts(name, GIT_STASHES) ? "stash" : name);
}

static void describe_value(struct buf *out, const char *lead, const char *value)
{
    buf_add_text(out, lead);
    if (text_starts(value, GIT_SYMBOLIC))
        describe_name(out, value + strlen(GIT_SYMBOLIC));
    else
        buf_printf(out, "%.*s", SHORT_NAME, value);
}

/* Runs `git log` over the commits that a change brings. Returns whether that worked. */
static bool log_commits(const struct replay *replay, const struct change *change,
                        const struct strv *options, struct buf *out)
{
    const char *before = change->before.value, *after = change->after.value;
    AUTO_STRV struct strv arguments = {0};
    AUTO_BUF struct buf input = {0};
    struct replay_pass pass;
    int status = -1;

    if (!after || !git_is_object_name(after))
        return true;
    if (open_pass(&pass, replay, change->key.repository) == 0) {
        const char *old = git_refs_resolve(&pass.refs, before);

        buf_printf(&input, "%s\n^%s\n", after, old ? old : "");
        if (!old)
            buf_truncate(&input, strlen(after) + 1);
        /* A new ref brings what no other had. Those that the session moved have it by now. */
        GIT_TABLE_FOREACH(ref, &pass.refs.values) {
            const struct change_key key = {CHANGE_REF, change->key.repository, ref->name};
            const struct change *first = history_first(replay->source, &key);
            const char *was = first ? first->before.value : ref->value;

            if (!old && was && git_is_object_name(was) &&
                !text_starts(ref->name, GIT_SANDBOX_BRANCHES))
                buf_printf(&input, "^%s\n", was);
        }
        strv_add_all(&arguments, WORDS("-c", "log.follow=false", "log", "--no-show-signature",
                                       "--no-color", "--ignore-missing", "--stdin"));
        strv_add_all(&arguments, strv_array(options));
        status = git_host_run(
            &pass.host, (struct git_call){.objects = pass.objects, .input = &input, .output = out},
            strv_array(&arguments));
    }
    close_pass(&pass);
    return status == 0 && !out->overflowed;
}

void replay_describe(const struct replay *replay, const struct change *change, struct strv *lines)
{
    const char *before = change->before.value, *after = change->after.value;
    AUTO_BUF struct buf text = {0};
    AUTO_STRV struct strv options = {0}, raw = {0};

    describe_name(&text, change->key.name);
    if (*change->key.repository)
        buf_printf(&text, " in %s", change->key.repository);
    if (before)
        describe_value(&text, after ? ": " : ": deleted, was ", before);
    if (after)
        describe_value(&text, before ? " to " : ": new, at ", after);
    buf_add_char(&text, '\n');
    strv_add(&options, "--format=  %h %s");
    strv_add(&options,
             text_starts(change->key.name, GIT_STASHES) ? "--max-count=1" : COMMITS_SHOWN);
    log_commits(replay, change, &options, &text);
    strv_split(&raw, buf_text(&text), "\n");
    STRV_FOREACH(line, &raw)
        strv_add_owned(lines, text_escaped(line));
}

bool replay_show_held(const struct replay *replay, const struct change *change, struct buf *patch)
{
    AUTO_STRV struct strv options = {0};
    AUTO_BUF struct buf paths = {0};
    struct error ignored;
    AUTO_FREE char *objects = history_objects(replay->source, change->key.repository, &ignored);

    if (!objects || !change->after.value)
        return objects != NULL;
    AUTO_FREE char *findings = xasprintf("%s/" CHECK_FINDINGS "/%s", objects, change->after.value);
    if (file_read(findings, &paths, &ignored) < 0)
        return ignored.code == ENOENT; /* it is held for something other than its contents */
    /* As text, so that neither a NUL nor a .gitattributes of the sandbox's hides a line. */
    strv_add_all(&options,
                 WORDS("--format=commit %h %s", "--patch", "--cc", "--root", "--text",
                       "--full-history", "--no-ext-diff", "--no-textconv", "--no-renames", "--"));
    for (struct reader reader = reader_over(buf_text(&paths), paths.length);
         reader.left > 0 && !reader.failed;)
        strv_add(&options, reader_string(&reader));
    return log_commits(replay, change, &options, patch);
}

bool replay_stages_file(const struct change *change, mode_t mode, const struct buf *bytes)
{
    const size_t hash_size =
        strlen(change->after.value) > 2 * GIT_SHA256_SIZE ? GIT_SHA256_SIZE : GIT_SHA1_SIZE;
    AUTO_FREE char *value = git_file_value(mode, bytes, hash_size);

    return text_equal(change->after.value, value);
}

bool replay_show_staged(const struct replay *replay, const struct change *change, struct buf *text)
{
    AUTO_STRV struct strv blobs = {0};
    struct replay_pass pass;
    bool is_whole = open_pass(&pass, replay, change->key.repository) == 0;

    git_staged_blobs(change->after.value, &blobs);
    STRV_FOREACH(blob, &blobs) {
        const struct git_call call = {.objects = pass.objects, .output = text};

        is_whole = is_whole && git_host_run(&pass.host, call, WORDS("cat-file", "blob", blob)) == 0;
    }
    close_pass(&pass);
    return is_whole && !text->overflowed;
}

char *replay_git_folder(const struct replica *user, const char *repository)
{
    AUTO_GIT_HOST struct git_host host = {0};

    git_host_init(&host, user, repository);
    return git_host_locate(&host) == 0 ? TAKE(host.git_dir) : NULL;
}

/* Where the history of a shallow clone ends; without that, its commits would look incomplete. */
static int adopt_shallow(const struct replica *twin, const struct replica *user,
                         const char *dot_git)
{
    AUTO_FREE char *path = path_join(dot_git, "shallow");
    AUTO_BUF struct buf text = {0}, checked = {0};
    AUTO_STRV struct strv lines = {0};

    git_files_read(twin, "shallow", &text);
    strv_split(&lines, buf_text(&text), "\n");
    STRV_FOREACH(line, &lines) {
        if (git_is_object_name(line))
            buf_printf(&checked, "%s\n", line);
    }
    return checked.length > 0 ? replica_write(user, path, &checked) : 0;
}

int replay_adopt(const struct replica *user, const struct replica *sandbox, const char *folder,
                 struct error *error)
{
    AUTO_FREE char *dot_git = path_join(folder, ".git"), *git_dir = path_join(user->path, dot_git);
    AUTO_FREE char *work_tree = path_join(user->path, folder);
    AUTO_REPLICA struct replica twin = {0};
    AUTO_GIT_CONFIG struct git_config config = {0};
    AUTO_BUF struct buf text = {0};
    const struct content empty = {.mode = S_IFDIR | 0755, .fd = -1};

    if (!twin_find(sandbox, folder, &twin) || git_files_read(&twin, "config", &text) < 0 ||
        git_config_parse(&config, &text, error) < 0)
        return error_set(error, "the sandbox's %s is no repository of its own", dot_git);
    if (replica_put(user, dot_git, &empty, &(struct stamp){0}, NULL) < 0)
        return error_errno(error, "cannot make %s", git_dir);
    const bool sha256 = text_equal(git_config_get(&config, "extensions.objectformat"), "sha256");
    const struct git_call call = {.git_dir = git_dir, .work_tree = work_tree, .as_owner = true};
    if (git_run(&call, WORDS("init", "--quiet", sha256 ? "--object-format=sha256" : NULL), error) !=
        0) {
        replica_remove(user, dot_git);
        return -1;
    }
    return adopt_shallow(&twin, user, dot_git) < 0
               ? error_errno(error, "cannot write in %s", git_dir)
               : 0;
}
