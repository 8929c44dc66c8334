#include "workspace/git/files.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "mirror/draft.h"

#define LOCK_LIFE_NS ((int64_t)2000000000)

enum {
    FILES_MAX = 100000,
    DEPTH_MAX = 32,
};

static void set_flag(void *flag, const char *name)
{
    (void)name;
    *(bool *)flag = true;
}

void git_files_watch(const struct git_listing *listing, const struct replica *replica,
                     const char *folder)
{
    if (listing->watch)
        watch_add(listing->watch, replica, folder, set_flag, listing->news);
}

uint64_t git_files_hash_stamp(const struct stamp *stamp)
{
    char text[96];

    snprintf(text, sizeof text, "%" PRIu64 " %" PRId64 " %" PRId64 " %" PRId64, stamp->inode,
             stamp->size, stamp->mtime, stamp->ctime);
    return text_hash(text);
}

struct entry {
    char *path;
    struct stamp stamp;
};

struct folder {
    const char *path;
    struct entry *entries;
    size_t count;
};

static void add_entry(void *context, const char *name, const struct stamp *stamp)
{
    struct folder *folder = context;

    if (folder->count > FILES_MAX || draft_is_name(name))
        return;
    if ((folder->count & (folder->count - 1)) == 0)
        folder->entries =
            xreallocarray(folder->entries, 2 * folder->count + 1, sizeof(struct entry));
    folder->entries[folder->count++] = (struct entry){path_join(folder->path, name), *stamp};
}

static int compare_entries(const void *left, const void *right)
{
    return strcmp(((const struct entry *)left)->path, ((const struct entry *)right)->path);
}

static int list(struct git_listing *listing, const struct replica *replica, const char *path,
                const struct stamp *stamp, int depth)
{
    struct folder folder = {.path = path};

    if (listing->files.count >= FILES_MAX || depth > DEPTH_MAX) {
        errno = EFBIG;
        return -1;
    }
    if (!S_ISDIR(stamp->mode)) {
        AUTO_FREE char *value = xasprintf("%" PRIx64, git_files_hash_stamp(stamp));

        listing->busy |= text_ends(path, ".lock") && stamp->ctime > stamp_now() - LOCK_LIFE_NS;
        git_table_set(&listing->files, path, stamp->mode ? value : NULL);
        return 0;
    }
    git_table_set(&listing->files, path, "/");
    git_files_watch(listing, replica, path);
    int result = replica_list(replica, path, add_entry, &folder) < 0 && errno != ENOENT ? -1 : 0;
    if (result == 0 && folder.count > 0)
        qsort(folder.entries, folder.count, sizeof *folder.entries, compare_entries);
    for (size_t i = 0; i < folder.count; i++) {
        const struct entry *entry = &folder.entries[i];

        if (result == 0)
            result = list(listing, replica, entry->path, &entry->stamp, depth + 1);
        alloc_free(entry->path);
    }
    alloc_free(folder.entries);
    return result;
}

int git_files_list(struct git_listing *listing, const struct replica *replica,
                   const char *const *paths)
{
    for (; *paths; paths++) {
        struct stamp stamp;

        if (replica_stat(replica, *paths, &stamp) < 0 ||
            list(listing, replica, *paths, &stamp, 0) < 0)
            return -1;
    }
    return 0;
}

bool git_files_is_folder(const struct git_row *file)
{
    return text_equal(file->value, "/");
}

uint64_t git_files_signature(const struct git_table *files)
{
    uint64_t signature = 0;

    GIT_TABLE_FOREACH(row, files)
        signature = (signature * 31 + text_hash(row->name)) * 31 + text_hash(row->value);
    return signature;
}

int git_files_read(const struct replica *replica, const char *path, struct buf *out)
{
    struct stamp stamp;
    AUTO_CLOSE int fd = replica_open_file(replica, path, &stamp);

    out->max = GIT_FILE_MAX;
    if (fd < 0)
        return errno == ENOENT ? 0 : -1;
    return fd_read_all(fd, out);
}

int git_files_copy(const struct replica *from, const struct replica *to, const char *path)
{
    AUTO_BUF struct buf target = {0};
    struct content content;
    struct stamp stamp;

    if (replica_stat(from, path, &stamp) < 0)
        return -1;
    if (!stamp.mode)
        return replica_remove(to, path);
    if (S_ISDIR(stamp.mode))
        return replica_make_folder(to, path);
    if (replica_content(from, path, &content, &target, &stamp) < 0)
        return -1;
    const int result = replica_put(to, path, &content, NULL, NULL);
    fd_close(&content.fd);
    return result;
}

int git_files_lock(const struct replica *replica, const char *path)
{
    AUTO_FREE char *lock = xasprintf("%s.lock", path);
    const struct content empty = {.mode = S_IFREG | S_IRUSR | S_IWUSR, .bytes = ""};

    return replica_put(replica, lock, &empty, &(struct stamp){0}, NULL);
}

int git_files_unlock(const struct replica *replica, const char *path, int result)
{
    AUTO_FREE char *lock = xasprintf("%s.lock", path);
    const int cause = errno;

    replica_remove(replica, lock);
    errno = cause;
    return result;
}
