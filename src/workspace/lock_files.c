#include "workspace/lock_files.h"

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "config/lock_files.h"
#include "workspace/git/command.h"
#include "workspace/git/config.h"
#include "workspace/git/index.h"
#include "workspace/git/refs.h"

#define CACHE_FILE "lock-files"
#define DOUBTED_FOLDER "doubted-sets"

/* A list of the user's own may mean anything by a set's name, and the open profile needs none. */
static bool wants_sets(const struct config *config)
{
    return config->network.lock_files && config->network.defaults && !config->network.list &&
           !config->network.offline && config->profile != PROFILE_OPEN;
}

static char *mark_of(const struct project *project, const struct lock_file_set *set)
{
    return xasprintf("%s/" DOUBTED_FOLDER "/%s", project->state, set->name);
}

bool project_note_added_file(const struct project *project, const char *path)
{
    const struct lock_file_set *set = lock_file_set_for(path);
    struct error ignored;

    if (!set || set->only_offered)
        return true;
    STRV_FOREACH(open, &project->lock_files) {
        if (lock_file_set_for(open) == set)
            return true;
    }
    AUTO_FREE char *mark = mark_of(project, set), *folder = path_parent(mark);
    return file_exists(mark) || (file_make_folders(folder, 0700, &ignored) == 0 &&
                                 file_write(mark, "", 0, 0600, &ignored) == 0);
}

static void consider_all(struct strv *found, struct reader paths)
{
    while (paths.left > 0 && !paths.failed)
        lock_files_consider(found, reader_string(&paths));
}

static char *read_head(const struct project *project)
{
    const char *format = git_config_get(project->git_config, "extensions.objectformat");
    AUTO_REPLICA struct replica own = {0}, common = {0};
    struct error ignored;

    if (replica_open(&own, project->git_dir, (struct file_owner){0}, &ignored) < 0 ||
        replica_open(&common, project->git_common_dir, (struct file_owner){0}, &ignored) < 0)
        return NULL;
    return git_refs_read_head(&own, &common,
                              text_equal(format, "sha256") ? GIT_SHA256_SIZE : GIT_SHA1_SIZE);
}

/*
 * Git reads every tree to list a commit, so the answer for the latest one is kept. That file has
 * our version and the commit, and then the paths.
 */
static void list_lock_files(const struct project *project, struct strv *found)
{
    AUTO_FREE char *head = read_head(project), *cache = path_join(project->state, CACHE_FILE);
    AUTO_FREE char *key = xasprintf(VERSION " %s", head ? head : "");
    AUTO_BUF struct buf kept = {0}, paths = {0};
    const struct git_call call = {.git_dir = project->git_dir, .output = &paths};
    struct error ignored;

    if (head && file_read(cache, &kept, &ignored) == 0) {
        struct reader reader = reader_over(buf_text(&kept), kept.length);

        if (text_equal(reader_string(&reader), key)) {
            consider_all(found, reader);
            return;
        }
    }
    if (git_run(&call,
                WORDS("ls-tree", "-r", "-z", "--name-only", "--full-tree", head ? head : "HEAD"),
                &ignored) != 0)
        return;
    consider_all(found, reader_over(buf_text(&paths), paths.length));
    buf_clear(&kept);
    buf_add_string(&kept, key);
    STRV_FOREACH(path, found)
        buf_add_string(&kept, path);
    if (head)
        file_write_scratch(cache, kept.data, kept.length, 0600, &ignored);
}

void project_find_lock_files(struct project *project, const struct config *config)
{
    AUTO_STRV struct strv found = {0};

    if (project->git_dir && wants_sets(config))
        list_lock_files(project, &found);
    STRV_FOREACH(path, &found) {
        AUTO_FREE char *mark = mark_of(project, lock_file_set_for(path));

        strv_add(file_exists(mark) ? &project->doubted_lock_files : &project->lock_files, path);
    }
}
