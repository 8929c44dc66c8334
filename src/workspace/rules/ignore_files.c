#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "workspace/rules/host_file.h"
#include "workspace/rules/ignore.h"

/* The sandbox's edits to a .gitignore cross. Rules past these caps ignore nothing. */
enum {
    IGNORE_BYTES_MAX = 2 << 20, /* of all files together */
    IGNORE_STEPS_MAX = 1 << 20, /* for one path */
    FOLDERS_CACHED_MAX = 20000,
};

struct ignore_folder {
    char *path;
    struct ignore_folder *above; /* for the match under way; NULL at the top of a repository */
    struct strv excludes;        /* at such a top, the absolute paths of its other ignore files */
    bool any_case;
    bool is_read;
    size_t bytes;
    struct ignore_list list;
};

static int compare_folders(const void *left, const void *right)
{
    return strcmp(((const struct ignore_folder *)left)->path,
                  ((const struct ignore_folder *)right)->path);
}

static struct ignore_folder *folder_at(struct ignore_files *files, const char *path, size_t length)
{
    AUTO_FREE char *name = xstrndup(path, length);
    struct ignore_folder **slot =
        tfind(&(struct ignore_folder){.path = name}, &files->folders, compare_folders);

    if (slot)
        return *slot;
    struct ignore_folder *folder = xcalloc(1, sizeof *folder);
    folder->path = TAKE(name);
    files->folders_added++;
    if (!tsearch(folder, &files->folders, compare_folders))
        alloc_fail();
    return folder;
}

static void read_rules(struct ignore_files *files, struct ignore_folder *folder)
{
    AUTO_FREE char *own = path_join(folder->path, ".gitignore");

    for (size_t i = 0; i <= folder->excludes.count; i++) {
        AUTO_BUF struct buf text = {0};
        const char *path = i < folder->excludes.count ? folder->excludes.items[i] : own;

        if (host_file_read(files->user, path, IGNORE_BYTES_MAX - files->bytes, &text) == 0)
            ignore_list_parse(&folder->list, buf_text(&text));
        folder->bytes += text.length;
        files->bytes += text.length;
    }
    folder->is_read = true;
}

static void drop_rules(struct ignore_files *files, struct ignore_folder *folder)
{
    ignore_list_free(&folder->list);
    files->bytes -= folder->bytes;
    folder->bytes = 0;
    folder->is_read = false;
}

void ignore_files_add_repository(struct ignore_files *files, const char *folder,
                                 const char *common_dir, const struct git_config *config)
{
    struct ignore_folder *top = folder_at(files, folder, strlen(folder));
    AUTO_FREE char *work_tree = path_join(files->user->path, folder);
    AUTO_FREE char *usual = path_config("../git/ignore");
    const char *named = git_config_get(config, "core.excludesfile");

    drop_rules(files, top);
    strv_free(&top->excludes);
    strv_add_owned(&top->excludes, path_expand(work_tree, named ? named : usual));
    strv_add_owned(&top->excludes, path_join(common_dir, "info/exclude"));
    top->any_case = text_equal(git_config_get(config, "core.ignorecase"), "true");
}

void ignore_files_forget(struct ignore_files *files, const char *path)
{
    const size_t length = (size_t)(path_name(path) - path);

    drop_rules(files, folder_at(files, path, length ? length - 1 : 0));
}

/* The nearest folder with a rule that fits decides. */
static bool is_excluded(struct ignore_files *files, struct ignore_folder *folder, const char *path,
                        bool is_folder, long *steps)
{
    for (; folder && --*steps > 0; folder = folder->above) {
        if (!folder->is_read)
            read_rules(files, folder);
        folder->list.any_case = folder->any_case;
        const struct ignore_rule *rule = ignore_list_match(
            &folder->list, path + strlen(folder->path) + !!*folder->path, is_folder, steps);
        if (rule)
            return !rule->negated;
    }
    return false;
}

static void free_folder(void *item)
{
    struct ignore_folder *folder = item;

    ignore_list_free(&folder->list);
    strv_free(&folder->excludes);
    free(folder->path);
    free(folder);
}

static void copy_if_top(const void *node, VISIT order, void *context)
{
    struct ignore_folder *folder = *(struct ignore_folder *const *)node;

    if ((order != postorder && order != leaf) || folder->excludes.count == 0)
        return;
    struct ignore_folder *top = folder_at(context, folder->path, strlen(folder->path));
    strv_add_all(&top->excludes, strv_array(&folder->excludes));
    top->any_case = folder->any_case;
}

/* The sandbox can make and delete folders without end. All but the tops can be read again. */
static void forget_folders(struct ignore_files *files)
{
    struct ignore_files fresh = {.user = files->user};

    twalk_r(files->folders, copy_if_top, &fresh);
    ignore_files_free(files);
    *files = fresh;
}

bool ignore_files_match(struct ignore_files *files, const char *path, bool is_folder)
{
    if (files->folders_added > FOLDERS_CACHED_MAX)
        forget_folders(files);
    struct ignore_folder *folder = folder_at(files, "", 0);
    long steps = IGNORE_STEPS_MAX;
    bool excluded = false;

    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        struct ignore_folder *inner = folder_at(files, path, (size_t)(slash - path));

        inner->above = inner->excludes.count ? NULL : folder;
        inner->any_case = inner->above ? folder->any_case : inner->any_case;
        excluded =
            inner->above && (excluded || is_excluded(files, folder, inner->path, true, &steps));
        folder = inner;
    }
    return *path && (excluded || is_excluded(files, folder, path, is_folder, &steps));
}

void ignore_files_free(struct ignore_files *files)
{
    tdestroy(TAKE(files->folders), free_folder);
}
