#include "workspace/git_view.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "workspace/git.h"
#include "workspace/git_refs.h"
#include "workspace/stored.h"

enum {
    OBJECT_FOLDERS_MAX = 4096
};

static bool list_plain_folder(const struct tree *tree, const char *path, struct strv *queue)
{
    DIR *stream = tree_open_stream(tree, path);
    bool plain = true;

    if (!stream)
        return false;
    for (const struct dirent *entry; plain && (entry = readdir(stream));) {
        struct stat status;
        if (entry->d_type == DT_REG || text_in(entry->d_name, WORDS(".", "..")) ||
            fstatat(dirfd(stream), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        if (S_ISDIR(status.st_mode))
            strv_add_owned(queue, path_join(path, entry->d_name));
        plain = (S_ISDIR(status.st_mode) || S_ISREG(status.st_mode)) &&
                queue->count <= OBJECT_FOLDERS_MAX;
    }
    closedir(stream);
    return plain;
}

/* Git would follow a link out of the workspace, and wait for ever on a FIFO. */
static int check_objects(const struct tree *tree, const char *objects, struct error *error)
{
    AUTO_STRV struct strv queue = {0};

    strv_add(&queue, objects);
    for (size_t i = 0; i < queue.count; i++) {
        if (!list_plain_folder(tree, queue.items[i], &queue))
            return error_set(error, "%s holds something other than files and folders",
                             queue.items[i]);
    }
    return 0;
}

static int put(const char *folder, const char *name, const char *text, struct error *error)
{
    AUTO_FREE char *path = path_join(folder, name);
    AUTO_FREE char *parent = path_parent(path);

    if (file_make_scratch_folders(parent, S_IRWXU, error) < 0)
        return -1;
    return file_write_scratch(path, text, strlen(text), S_IRUSR | S_IWUSR, error);
}

static int copy(const struct git_view *view, const char *name, struct error *error)
{
    AUTO_FREE char *path = path_join(view->baseline->common_dir, name);
    AUTO_ITEM struct item item = {0};

    if (!item_read(&item, view->tree, path, ITEM_SIZE_MAX) || !S_ISREG(item.mode))
        return 0;
    return put(view->folder, name, buf_text(&item.data), error);
}

static int open_view(struct git_view *view, struct error *error)
{
    const struct baseline *baseline = view->baseline;

    view->folder = path_join(baseline->folder, "view");
    if (!baseline->common_dir)
        return error_set(error, "%s is no git repository", baseline->work_tree);

    AUTO_FREE char *objects = path_join(baseline->common_dir, "objects");
    AUTO_FREE char *config = xasprintf(
        "[core]\nrepositoryformatversion = 1\ncommitGraph = false\nmultiPackIndex = false\n"
        "[pack]\nuseBitmaps = false\n%s",
        baseline->sha256 ? "[extensions]\nobjectformat = sha256\n" : "");
    stored_remove(view->folder);
    if (check_objects(view->tree, objects, error) < 0 ||
        put(view->folder, "HEAD", "ref: refs/heads/none\n", error) < 0 ||
        put(view->folder, "refs/.keep", "", error) < 0 ||
        put(view->folder, "config", config, error) < 0 ||
        put(view->folder, "objects/info/alternates", objects, error) < 0 ||
        copy(view, "info/exclude", error) < 0)
        return -1;
    return copy(view, "shallow", error);
}

int git_view_run(struct git_view *view, const struct buf *input, struct buf *output,
                 const char *const *arguments, struct error *error)
{
    if (!view->folder)
        view->refused = open_view(view, &view->refusal) < 0;
    if (view->refused) {
        *error = view->refusal;
        return -1;
    }
    const struct git_call call = {
        .git_dir = view->folder,
        .work_tree = view->baseline->work_tree,
        .input = input,
        .output = output,
        .timeout_ms = GIT_VIEW_TIMEOUT_MS,
    };
    const int status = git_run(&call, arguments, error);
    if (status < 0 && !(output && output->overflowed)) {
        view->refused = true;
        view->refusal = *error;
    }
    return status;
}

void git_view_list_launch(const struct git_view *view, const char *prefix, struct buf *out)
{
    STRV_FOREACH(ref, &view->baseline->refs)
        buf_printf(out, "%s%s\n", prefix, git_refs_object(ref));
}

void git_view_free(struct git_view *view)
{
    free(TAKE(view->folder));
}
