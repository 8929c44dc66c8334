#include "monitor/watchlist.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"

/* For each area, so that filling one blinds no other. */
enum {
    FOLDERS_MAX = 128,
    FILES_MAX = 128,
    ENTRIES_MAX = 4096, /* looked at in one go; this bounds the launch's wait, and the loop's */
};

struct target *watchlist_find(const struct watchlist *list, int descriptor)
{
    for (size_t i = 0; i < list->target_count; i++) {
        if (list->targets[i].descriptor == descriptor)
            return &list->targets[i];
    }
    return NULL;
}

static size_t *count_of(struct area *area, bool is_folder)
{
    return is_folder ? &area->folders : &area->files;
}

void watchlist_forget(struct watchlist *list, struct target *target)
{
    --*count_of(target->area, target->is_folder);
    free(target->path);
    *target = list->targets[--list->target_count];
}

static int add_target(struct watchlist *list, const char *host_path, uint32_t mask,
                      struct area *area, const char *path)
{
    const bool is_folder = mask & IN_ONLYDIR;
    const int descriptor = inotify_add_watch(list->fd, host_path, mask | IN_MASK_ADD);

    list->starved |= descriptor < 0 && errno == ENOSPC;
    if (descriptor < 0)
        return -1;
    if (!watchlist_find(list, descriptor)) {
        list->targets = xreallocarray(list->targets, list->target_count + 1, sizeof *list->targets);
        list->targets[list->target_count++] =
            (struct target){descriptor, area, xstrdup(path), is_folder};
        ++*count_of(area, is_folder);
    }
    return 0;
}

const char *watchlist_kind(const struct watchlist *list, const struct area *area, const char *path)
{
    const char *kind = sensitive_kind(area->kind, path);

    if (!kind || (area->kind != AREA_HOME && area->kind != AREA_WORKSPACE))
        return kind;
    AUTO_FREE char *inside = path_join(area->inside, path);
    return spec_mount_at(list->spec, inside) ? NULL : kind;
}

/* A watch on the file itself follows it through renames and hard links. */
void watchlist_add_file(struct watchlist *list, struct area *area, int folder, const char *path)
{
    const char *kind = area->files < FILES_MAX ? watchlist_kind(list, area, path) : NULL;
    AUTO_FREE char *name = kind ? xasprintf("/proc/self/fd/%d/%s", folder, path_name(path)) : NULL;

    if (kind)
        add_target(list, name,
                   IN_DONT_FOLLOW | IN_MODIFY | (sensitive_when_read(kind) ? WATCH_READS : 0), area,
                   path);
}

/* Where little else happens, the folder's watch also covers a file from its first moment. */
static uint32_t folder_mask(const struct area *area)
{
    const bool busy = area->kind == AREA_WORKSPACE || area->kind == AREA_EXPOSED;

    return IN_ONLYDIR |
           (busy ? WATCH_CHANGES & ~IN_MODIFY : WATCH_CHANGES | WATCH_READS | IN_ATTRIB);
}

static bool entry_is_folder(int folder, const struct dirent *entry)
{
    struct stat status;

    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_DIR;
    return fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISDIR(status.st_mode);
}

/* Watches a folder and its sensitive files, and adds its subfolders to `queue`. */
static int watch_folder(struct watchlist *list, struct area *area, const char *path,
                        struct strv *queue)
{
    AUTO_CLOSE int folder = file_open_beneath(area->root, path, O_RDONLY | O_DIRECTORY, 0);
    AUTO_FREE char *name = xasprintf("/proc/self/fd/%d", folder);

    if (folder < 0 || add_target(list, name, folder_mask(area), area, path) < 0)
        return -1;
    DIR *stream = fdopendir(folder);
    if (!stream)
        return -1;
    const int listed = fd_take(&folder);
    for (const struct dirent *entry; area->entries_left > 0 && (entry = readdir(stream));
         area->entries_left--) {
        AUTO_FREE char *child = path_join(path, entry->d_name);

        if (!entry_is_folder(listed, entry))
            watchlist_add_file(list, area, listed, child);
        else if (sensitive_folder(area->kind, child))
            strv_add(queue, child);
    }
    return closedir(stream);
}

/* Breadth first, so that the caps cut off what lies deepest. */
int watchlist_search(struct watchlist *list, struct area *area, const char *path)
{
    AUTO_STRV struct strv queue = {0};

    if (area->folders < FOLDERS_MAX && watch_folder(list, area, path, &queue) < 0)
        return -1;
    for (size_t i = 0; i < queue.count && area->folders < FOLDERS_MAX && area->entries_left > 0;
         i++)
        watch_folder(list, area, queue.items[i], &queue);
    return 0;
}

void watchlist_drop_folder(struct watchlist *list, const struct area *area, const char *path)
{
    for (size_t i = list->target_count; i-- > 0;) {
        struct target *target = &list->targets[i];

        if (target->area == area && target->is_folder && path_below(target->path, path)) {
            inotify_rm_watch(list->fd, target->descriptor);
            watchlist_forget(list, target);
        }
    }
}

void watchlist_renew(struct watchlist *list)
{
    for (struct area *area = list->areas; area; area = area->next)
        area->entries_left = ENTRIES_MAX;
}

int watchlist_add_area(struct watchlist *list, enum area_kind kind, const char *host_path,
                       const char *inside)
{
    struct area *area = xcalloc(1, sizeof *area);

    *area = (struct area){
        .kind = kind, .inside = xstrdup(inside), .entries_left = ENTRIES_MAX, .next = list->areas};
    list->areas = area;
    area->root = open(host_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return area->root >= 0 ? watchlist_search(list, area, "")
                           : add_target(list, host_path, WATCH_READS | IN_MODIFY, area, "");
}

void watchlist_free(struct watchlist *list)
{
    while (list->target_count > 0)
        watchlist_forget(list, list->targets);
    for (struct area *area; (area = list->areas);) {
        list->areas = area->next;
        fd_close(&area->root);
        free(area->inside);
        free(area);
    }
    fd_close(&list->fd);
    free(list->targets);
}
