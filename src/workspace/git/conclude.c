#include "workspace/git/conclude.h"

#include <string.h>

#include "base/say.h"
#include "base/text.h"
#include "workspace/git/objects.h"

enum {
    CLONE_BRANCHES_MAX = 100,
    DESCRIBED_MAX = 100,
    SUBJECT_MAX = 200,
    SUBJECTS_BYTES_MAX = 4 << 20,
};

static const char *head_of(const struct git_refs *refs)
{
    return git_refs_resolve(refs, git_table_get(&refs->values, "HEAD"));
}

void conclude_list_commits(struct git_pair *pair, const struct git_refs *twin, struct strv *commits)
{
    AUTO_STRV struct strv revisions = {0}, reached = {0};

    if (pair->commits.count == 0)
        return;
    GIT_TABLE_FOREACH(ref, &twin->values) {
        if (git_is_object_name(ref->value) &&
            (text_starts(ref->name, GIT_BRANCHES) || text_equal(ref->name, "HEAD")))
            strv_add(&revisions, ref->value);
    }
    strv_add_all(&revisions, strv_array(&pair->first_refs));
    git_host_lines(&pair->host, pair->quarantine, &revisions,
                   WORDS("rev-list", "--date-order", "--ignore-missing", "--stdin"), &reached);
    STRV_FOREACH(commit, &reached) {
        if (text_equal(git_table_get(&pair->commits, commit), "new"))
            strv_add(commits, commit);
    }
}

/* Between words, since half of a secret would escape redaction. */
static char *shorten_subject(const char *subject)
{
    size_t length = strnlen(subject, SUBJECT_MAX);

    while (length > 0 && subject[length] && subject[length] != ' ')
        length--;
    return xasprintf("%.*s%s", (int)length, subject, subject[length] ? "..." : "");
}

void conclude_describe_commits(struct git_pair *pair, const struct strv *commits, cJSON *list)
{
    AUTO_STRV struct strv wanted = {0};
    AUTO_BUF struct buf output = {.max = SUBJECTS_BYTES_MAX};

    for (size_t i = 0; i < commits->count && i + (size_t)cJSON_GetArraySize(list) < DESCRIBED_MAX;
         i++)
        strv_add(&wanted, commits->items[i]);
    if (wanted.count == 0)
        return;
    /* Each comes as a line with its name, and then its subject and a NUL. */
    git_host_run(
        &pair->host,
        (struct git_call){.objects = pair->quarantine, .lines = &wanted, .output = &output},
        WORDS("rev-list", "--no-walk=unsorted", "--encoding=UTF-8", "--format=%s%x00", "--stdin"));
    struct reader reader = reader_over(buf_text(&output), output.length);
    STRV_FOREACH(commit, &wanted) {
        const char *name = strstr(reader_string(&reader), commit);
        const char *newline = name ? strchr(name, '\n') : NULL;
        AUTO_FREE char *subject = newline ? shorten_subject(newline + 1) : NULL;
        cJSON *entry = cJSON_CreateObject();

        json_set_text(entry, "commit", commit);
        json_set_text(entry, "subject", subject);
        json_set_text(entry, "repository", *pair->host.folder ? pair->host.folder : NULL);
        cJSON_AddItemToArray(list, entry);
    }
}

/* The commits below `tips` that neither the clone's start nor `other` (or NULL) had, sorted. */
static int list_work(struct git_pair *pair, const struct strv *tips, const char *other,
                     struct strv *commits)
{
    const struct git_refs start = {.values = pair->base[BASE_REFS]};
    AUTO_STRV struct strv revisions = {0};

    strv_add_all(&revisions, strv_array(tips));
    git_exclude_refs(&start, &revisions);
    if (other)
        strv_printf(&revisions, "^%s", other);
    const int result = git_host_lines(&pair->host, pair->quarantine, &revisions,
                                      WORDS("rev-list", "--ignore-missing", "--stdin"), commits);
    strv_sort(commits);
    return result;
}

/* These branches are the session's product and not one of its changes, so no journal has them. */
static int bring_back(struct git_pair *pair, const char *branch, const char *tip, cJSON *summary)
{
    const struct git_update update = pair_update(pair);
    AUTO_FREE char *name = xasprintf(GIT_SANDBOX_BRANCHES "%s%s%s", pair->options->session,
                                     branch ? "-" : "", branch ? branch : "");
    const char *old = git_table_get(&update.refs->values, name),
               *shown = name + strlen(GIT_BRANCHES);
    AUTO_STRV struct strv tips = {0};

    strv_add(&tips, tip);
    if (old && git_host_lines(&pair->host, pair->quarantine, NULL,
                              WORDS("merge-base", "--is-ancestor", old, tip), NULL) < 0)
        return error_set(&pair->host.error, "the branch %s has other commits; rename it", shown);
    if (git_update_objects(&update, pair->quarantine, &tips) < 0 ||
        git_host_run(&pair->host, (struct git_call){.as_owner = true},
                     WORDS("update-ref", "-m", "claude-sandbox: from a clone", name, tip,
                           old ? old : "")) < 0)
        return -1;
    if (!json_text(summary, "branch"))
        json_set_text(summary, "branch", shown);
    say("the clone's commits are on the branch %s in %s", shown,
        pair->options->project->url ? pair->host.common_dir : pair->host.work_tree);
    return 0;
}

struct delivery {
    const struct git_pair *pair;
    struct git_table tree; /* HEAD's, with values as in an index */
    bool whole;
};

static bool is_in_tree(const struct delivery *delivery, const struct change *change)
{
    const char *entry = git_table_get(&delivery->tree, change->key.name);
    const mode_t mode = change->after.mode;
    AUTO_BUF struct buf bytes = {0}, storage = {0};
    struct content content;

    if (!mode || S_ISDIR(mode))
        return !entry;
    if (!entry ||
        history_content(delivery->pair->options->history, &change->after, &content, &storage) < 0)
        return false;
    AUTO_CLOSE int fd = content.bytes ? -1 : content.fd;
    if (content.bytes)
        buf_add(&bytes, content.bytes, content.length);
    else if (fd_read_all(fd, &bytes) < 0)
        return false;
    AUTO_FREE char *value = git_file_value(mode, &bytes, delivery->pair->host.hash_size);
    return text_equal(entry, value);
}

static void look_for(void *context, const struct change *change)
{
    struct delivery *delivery = context;
    const struct change_key *key = &change->key;

    if (change->hold == HOLD_NONE || !delivery->whole)
        return;
    if (key->kind == CHANGE_FILE)
        delivery->whole = is_in_tree(delivery, change);
    else if (key->kind == CHANGE_STATE || change->hold == HOLD_FAILED || *key->repository)
        delivery->whole = false;
    else if (key->kind == CHANGE_STAGED)
        delivery->whole =
            text_equal(git_table_get(&delivery->tree, key->name), change->after.value);
    else
        delivery->whole = text_equal(key->name, "HEAD") || text_starts(key->name, GIT_BRANCHES) ||
                          text_starts(key->name, "refs/remotes/");
}

static void mark_if_delivered(struct git_pair *pair, const char *head)
{
    struct delivery delivery = {.pair = pair};
    AUTO_BUF struct buf listing = {0};

    delivery.whole = git_host_run(&pair->host, (struct git_call){.output = &listing},
                                  WORDS("ls-tree", "-r", "-z", head)) == 0;
    /* Each is "MODE TYPE OBJECT", a tab and the path. */
    for (struct reader reader = reader_over(buf_text(&listing), listing.length);
         reader.left > 0 && !reader.failed;) {
        AUTO_FREE char *fields = NULL;
        const char *path = text_cut(reader_string(&reader), '\t', &fields);

        if (!path)
            continue;
        AUTO_FREE char *value = xasprintf("%.6s%s 0", fields, strrchr(fields, ' '));
        git_table_set(&delivery.tree, path, value);
    }
    history_each(pair->options->history, look_for, &delivery);
    if (delivery.whole)
        history_mark_delivered(pair->options->history);
    git_table_free(&delivery.tree);
}

static const char *branch_tip(const struct git_refs *twin, const char *name)
{
    return text_starts(name, GIT_BRANCHES)
               ? git_refs_resolve(twin, git_table_get(&twin->values, name))
               : NULL;
}

/* The final pass has held each ref that moved, and put its objects into the quarantine. */
int conclude_clone(struct git_pair *pair, const struct git_refs *twin, cJSON *summary)
{
    const struct git_table *held = &pair->base[BASE_HOLDS + PART_REFS];
    const char *head = head_of(twin);
    AUTO_STRV struct strv tips = {0}, own_work = {0}, other_work = {0};
    int branches = 0;

    if (held->count == 0)
        return 0;
    if (head)
        strv_add(&tips, head);
    if (!pair_quarantine(pair) || !pair_user_refs(pair))
        return -1;
    bool failed = head && (objects_verify_commits(pair, &tips) < 0 ||
                           list_work(pair, &tips, NULL, &own_work) < 0 ||
                           (own_work.count > 0 && bring_back(pair, NULL, head, summary) < 0));
    GIT_TABLE_FOREACH(ref, held) {
        if (branch_tip(twin, ref->name))
            strv_add(&tips, branch_tip(twin, ref->name));
    }
    if (list_work(pair, &tips, failed ? NULL : head, &other_work) < 0)
        return -1;
    GIT_TABLE_FOREACH(ref, held) {
        const char *tip = branch_tip(twin, ref->name);

        if (!tip || !strv_sorted_contains(&other_work, tip))
            continue;
        if (++branches > CLONE_BRANCHES_MAX)
            return error_set(&pair->host.error, "it has over %d new branches", CLONE_BRANCHES_MAX);
        failed |= bring_back(pair, ref->name + strlen(GIT_BRANCHES), tip, summary) < 0;
    }
    if (!failed && head)
        mark_if_delivered(pair, head);
    return failed ? -1 : 0;
}
