#include "workspace/git/host.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "workspace/git/files.h"
#include "workspace/git/layout.h"

/* Enough to pack a large repository. It bounds what hostile objects can cost. */
#define GIT_PATIENT_MS ((int64_t)5 * 60 * 1000)

void git_host_init(struct git_host *host, const struct replica *user, const char *folder)
{
    *host = (struct git_host){
        .folder = xstrdup(folder),
        .work_tree = path_join(user->path, folder),
        .hash_size = GIT_SHA1_SIZE,
    };
}

int git_host_locate(struct git_host *host)
{
    struct git_layout layout;
    const int result = git_layout_find(&layout, host->work_tree, &host->error);

    alloc_free(layout.inside_root);
    alloc_free(layout.inside_git_dir);
    alloc_free(host->git_dir);
    alloc_free(host->common_dir);
    host->git_dir = layout.git_dir;
    host->common_dir = layout.common_dir;
    if (result == 0 && !host->git_dir)
        return error_set(&host->error, "%s is no longer a git repository", host->work_tree);
    return result;
}

void git_host_free(struct git_host *host)
{
    alloc_free(TAKE(host->folder));
    alloc_free(TAKE(host->work_tree));
    alloc_free(TAKE(host->git_dir));
    alloc_free(TAKE(host->common_dir));
}

bool git_host_is_partial(const struct git_host *host)
{
    AUTO_FREE char *path = path_join(host->common_dir, "objects/pack");
    AUTO_CLOSE int packs = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRV struct strv names = {0};

    if (packs < 0 || fd_list(packs, &names) < 0)
        return false;
    STRV_FOREACH(name, &names) {
        if (text_ends(name, ".promisor"))
            return true;
    }
    return false;
}

const char *git_host_missing(const struct git_host *host)
{
    return git_host_is_partial(host) ? "--missing=allow-any" : "--missing=error";
}

int git_host_run(struct git_host *host, struct git_call call, const char *const *arguments)
{
    AUTO_FREE char *own_objects = path_join(host->common_dir, "objects");

    call.git_dir = host->git_dir;
    call.work_tree = host->work_tree;
    call.alternate = call.objects ? own_objects : NULL;
    if (!call.timeout_ms || call.timeout_ms > GIT_PATIENT_MS)
        call.timeout_ms = GIT_PATIENT_MS;
    return git_run(&call, arguments, &host->error) == 0 ? 0 : -1;
}

int git_host_lines(struct git_host *host, const char *objects, const struct strv *input,
                   const char *const *arguments, struct strv *output)
{
    AUTO_BUF struct buf out = {0};
    const struct git_call call = {
        .objects = objects, .lines = input, .output = output ? &out : NULL};

    if (git_host_run(host, call, arguments) < 0)
        return -1;
    if (output)
        strv_split(output, buf_text(&out), "\n");
    return 0;
}

/* Its file will do, and saves a process, unless the refs are in a reftable. */
int git_host_read_head(struct git_host *host, struct git_refs *refs)
{
    AUTO_FREE char *path = path_join(host->git_dir, "HEAD");
    AUTO_BUF struct buf text = {0};
    AUTO_STRV struct strv lines = {0};

    if (file_read(path, &text, &host->error) < 0)
        return -1;
    AUTO_FREE char *value = git_refs_parse_value(buf_text(&text), host->hash_size);
    if (!text_equal(value, GIT_BROKEN)) {
        git_table_set(&refs->values, "HEAD", value);
        return 0;
    }
    const bool symbolic =
        git_host_lines(host, NULL, NULL, WORDS("symbolic-ref", "HEAD"), &lines) == 0;
    if (!symbolic && git_host_lines(host, NULL, NULL, WORDS("rev-parse", "HEAD"), &lines) < 0)
        return -1;
    AUTO_FREE char *answer = strv_join(&lines, "");
    AUTO_FREE char *told = xasprintf("%s%s", symbolic ? GIT_SYMBOLIC : "", answer);
    git_table_set(&refs->values, "HEAD", told);
    return 0;
}

static int read_stash(struct git_host *host, struct git_refs *refs)
{
    AUTO_STRV struct strv lines = {0};

    if (git_host_lines(host, NULL, NULL,
                       WORDS("log", "--walk-reflogs", "--no-show-signature",
                             "--format=%H %gn <%ge> %ct +0000%x09%gs", "refs/stash", "--"),
                       &lines) < 0)
        return -1;
    for (size_t i = lines.count; i-- > 0;)
        git_refs_add_stash(refs, lines.items[i], host->hash_size);
    return 0;
}

int git_host_read_refs(struct git_host *host, struct git_refs *refs)
{
    static const char format[] =
        "--format=%(if)%(worktreepath)%(then)%(HEAD)%(else)-%(end)%(refname) "
        "%(if)%(symref)%(then)" GIT_SYMBOLIC "%(symref)%(else)%(objectname)%(end)";
    AUTO_STRV struct strv lines = {0};
    bool has_stash = false;

    if (git_host_read_head(host, refs) < 0 ||
        git_host_lines(host, NULL, NULL, WORDS("for-each-ref", format), &lines) < 0)
        return -1;
    STRV_FOREACH(line, &lines) {
        AUTO_FREE char *name = NULL;
        const char *value = text_cut(line + 1, ' ', &name);

        has_stash |= text_equal(name, "refs/stash");
        if (!value || !git_ref_is_shared(name))
            continue;
        git_table_set(&refs->values, name, value);
        if (*line == ' ')
            strv_add(&refs->elsewhere, name);
    }
    return has_stash ? read_stash(host, refs) : 0;
}

/* The copy is named for the original's stamp. Any trees that git writes for it land beside it. */
static int read_plain_copy(struct git_host *host, const struct replica *git_dir,
                           const char *scratch, struct git_index *index)
{
    const struct stamp stamp = index->stamp;
    AUTO_FREE char *folder = path_join(scratch, "plain"), *draft = path_join(folder, "index");
    AUTO_FREE char *kept = xasprintf("%s/%" PRIx64, folder, git_files_hash_stamp(&stamp));
    AUTO_REPLICA struct replica copies = {0};

    git_index_free(index);
    if (!file_exists(kept))
        file_remove_tree(AT_FDCWD, folder);
    if (file_make_scratch_folders(folder, S_IRWXU, &host->error) < 0 ||
        replica_open(&copies, folder, (struct file_owner){0}, &host->error) < 0)
        return -1;
    if (!file_exists(kept)) {
        if (git_files_copy(git_dir, &copies, "index") < 0)
            return error_errno(&host->error, "cannot write %s", draft);
        if (git_host_run(host, (struct git_call){.objects = folder, .index = draft},
                         WORDS("-c", "core.splitIndex=false", "-c", "index.sparse=false",
                               "update-index", "--no-split-index", "--force-write-index")) < 0)
            return -1;
        rename(draft, kept);
    }
    if (git_index_read(index, &copies, path_name(kept)) < 0 || !index->stamp.mode || index->split)
        return error_set(&host->error, "git left no plain copy of %s/index", host->git_dir);
    index->stamp = stamp;
    return 0;
}

int git_host_read_index(struct git_host *host, const char *scratch, struct git_index *index)
{
    AUTO_REPLICA struct replica git_dir = {0};

    index->hash_size = host->hash_size;
    if (replica_open(&git_dir, host->git_dir, (struct file_owner){0}, &host->error) < 0)
        return -1;
    if (git_index_read(index, &git_dir, "index") < 0)
        return error_errno(&host->error, "cannot read %s/index", host->git_dir);
    return index->split || index->sparse ? read_plain_copy(host, &git_dir, scratch, index) : 0;
}
