/*
 * Git believes its object folder: that a file holds what its name says, and that a commit graph or
 * an `alternates` file is true. So the host's git never gets the twin's. It gets a folder of ours
 * with links to the twin's loose objects and packs and nothing else, and does one thing there: it
 * writes a pack. index-pack then names each object of that pack by its own hash and runs fsck on
 * it. Only what comes out of that, in the quarantine, is ever judged or passed on.
 */
#include "workspace/git/objects.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "workspace/git/files.h"

#define HEX "0123456789abcdef"
#define LARGE_FILE_MAX ((int64_t)64 << 30)

enum {
    OBJECT_FILES_MAX = 2000000,
    LARGE_FILE_RATIO_MAX = 1000, /* of its size to what it takes on a disk that may compress */
};

static bool is_object_file(const char *folder, const char *name)
{
    if (text_equal(folder, "pack"))
        return text_ends(name, ".pack") || text_ends(name, ".idx");
    return !name[strspn(name, HEX)];
}

static void copy_file(int from, int to, const char *name)
{
    AUTO_CLOSE int source = file_open_beneath(from, name, O_RDONLY, 0);
    AUTO_CLOSE int copy = file_open_beneath(to, name, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR);

    if (source >= 0 && copy >= 0)
        replica_copy_bytes(source, copy);
}

/* An entry is looked at once it is in our folder, where it cannot be swapped for a link. */
static void link_folder(const struct git_pair *pair, int top, const char *folder, size_t *count)
{
    AUTO_FREE char *path = path_join("objects", folder);
    AUTO_CLOSE int from = replica_open_folder(&pair->twin, path), to = -1;
    AUTO_STRV struct strv names = {0};
    struct stat status;

    if (from < 0 || fd_list(from, &names) < 0 || mkdirat(top, folder, S_IRWXU) < 0)
        return;
    to = file_open_beneath(top, folder, O_PATH | O_DIRECTORY, 0);
    STRV_FOREACH(name, &names) {
        if (!is_object_file(folder, name) || ++*count > OBJECT_FILES_MAX)
            continue;
        if (linkat(from, name, to, name, 0) < 0)
            copy_file(from, to, name);
        else if (fstatat(to, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(status.st_mode))
            unlinkat(to, name, 0);
    }
}

/* Packs come last, so that an object which `git gc` moves meanwhile is in one of the two. */
static const char *twin_objects(struct git_pair *pair)
{
    struct error *error = &pair->host.error;
    size_t count = 0;

    if (pair->twin_objects || !pair_quarantine(pair))
        return pair->twin_objects;
    AUTO_FREE char *folder = path_join(pair->folder, "objects"), *info = path_join(folder, "info");
    AUTO_FREE char *alternates = path_join(info, "alternates");
    file_remove_tree(AT_FDCWD, folder);
    if (file_make_scratch_folders(info, S_IRWXU, error) < 0 ||
        file_write_scratch(alternates, pair->quarantine, strlen(pair->quarantine), S_IRUSR, error) <
            0)
        return NULL;
    AUTO_CLOSE int top = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    for (unsigned byte = 0; byte <= UINT8_MAX; byte++) {
        char name[3];

        snprintf(name, sizeof name, "%02x", byte);
        link_folder(pair, top, name, &count);
    }
    link_folder(pair, top, "pack", &count);
    return pair->twin_objects = TAKE(folder);
}

static int import(struct git_pair *pair, const struct strv *revisions)
{
    struct git_host *host = &pair->host;
    AUTO_FREE char *stem = NULL;

    if (!twin_objects(pair))
        return -1;
    AUTO_FREE char *incoming = path_join(pair->twin_objects, "incoming");
    AUTO_FREE char *packs = path_join(pair->quarantine, "pack");
    if (git_pack(host, pair->twin_objects, revisions, "--local", incoming, &stem) < 0)
        return -1;
    if (!stem)
        return 0;
    AUTO_FREE char *kept = path_join(packs, path_name(stem));
    AUTO_FREE char *made = xasprintf("%s.pack", stem), *pack = xasprintf("%s.pack", kept);
    if (file_make_scratch_folders(packs, S_IRWXU, &host->error) < 0)
        return -1;
    if (rename(made, pack) < 0)
        return error_errno(&host->error, "cannot write %s", pack);
    /* Git takes no notice of a pack until this has written its index. */
    if (git_host_lines(
            host, pair->quarantine, NULL,
            WORDS("-c", "pack.writeReverseIndex=false", "index-pack", "--fsck-objects", pack),
            NULL) < 0) {
        git_pack_remove(kept);
        return -1;
    }
    strv_add(&pair->imported, kept);
    return 0;
}

static int check_whole(struct git_pair *pair, const char *objects, const struct strv *revisions)
{
    return git_host_lines(
        &pair->host, objects, revisions,
        WORDS("rev-list", "--objects", "--quiet", "--stdin", git_host_missing(&pair->host)), NULL);
}

int objects_verify_commits(struct git_pair *pair, const struct strv *tips)
{
    AUTO_STRV struct strv revisions = {0};

    if (!pair_quarantine(pair) || !pair_user_refs(pair))
        return -1;
    STRV_FOREACH(tip, tips) {
        strv_add(&revisions, tip);
        strv_printf(&revisions, "%s^{commit}", tip);
    }
    git_exclude_refs(&pair->user_refs, &revisions);
    if (check_whole(pair, pair->quarantine, &revisions) == 0)
        return 0;
    return import(pair, &revisions) < 0 ? -1 : check_whole(pair, pair->quarantine, &revisions);
}

/* Not by cat-file, which gives up at a blob that a partial clone lacks. */
static int find_blobs(struct git_pair *pair, const char *objects, const struct strv *blobs,
                      struct strv *found)
{
    AUTO_STRV struct strv revisions = {0};

    STRV_FOREACH(blob, blobs)
        strv_printf(&revisions, "%s^{blob}", blob);
    strv_free(found);
    const int result = git_host_lines(&pair->host, objects, &revisions,
                                      WORDS("rev-list", "--objects", "--no-object-names",
                                            "--missing=allow-any", "--ignore-missing", "--stdin"),
                                      found);
    strv_sort(found);
    return result;
}

int objects_verify_blobs(struct git_pair *pair, const struct strv *blobs, struct strv *verified)
{
    AUTO_STRV struct strv lacking = {0}, inside = {0};

    if (blobs->count == 0)
        return 0;
    if (!pair_quarantine(pair) || find_blobs(pair, pair->quarantine, blobs, verified) < 0)
        return -1;
    STRV_FOREACH(blob, blobs) {
        if (!strv_sorted_contains(verified, blob))
            strv_add(&lacking, blob);
    }
    if (lacking.count == 0 || !twin_objects(pair) ||
        find_blobs(pair, pair->twin_objects, &lacking, &inside) < 0 || import(pair, &inside) < 0)
        return 0;
    return find_blobs(pair, pair->quarantine, blobs, verified);
}

bool objects_are_lost(struct git_pair *pair, const struct strv *tips)
{
    AUTO_STRV struct strv revisions = {0};

    if (!twin_objects(pair) || !pair_user_refs(pair))
        return false;
    strv_add_all(&revisions, strv_array(tips));
    git_exclude_refs(&pair->user_refs, &revisions);
    return check_whole(pair, pair->twin_objects, &revisions) < 0;
}

void objects_tidy(struct git_pair *pair)
{
    bool needed = false;

    for (size_t part = 0; part < PART_COUNT; part++)
        needed |= pair->parts[part].open;
    for (size_t i = 0; !needed && i < pair->imported.count; i++)
        git_pack_remove(pair->imported.items[i]);
    strv_free(&pair->imported);
}

static int put_file(const struct replica *replica, const char *path, int fd)
{
    const struct content content = {.mode = S_IFREG | S_IRUSR | S_IRGRP | S_IROTH, .fd = fd};

    return fd < 0 ? -1 : replica_put(replica, path, &content, NULL, NULL);
}

int objects_send_in(struct git_pair *pair, const struct strv *revisions)
{
    AUTO_FREE char *folder = path_join(pair->folder, "inward"), *stem = NULL;

    if (pair_borrows(pair) || revisions->count == 0)
        return 0;
    int result = git_pack(&pair->host, folder, revisions, "--delta-base-offset", folder, &stem);
    for (const char *const *ending = WORDS("pack", "idx"); stem && result == 0 && *ending;
         ending++) {
        AUTO_FREE char *from = xasprintf("%s.%s", stem, *ending);
        AUTO_FREE char *to = path_join("objects/pack", path_name(from));
        AUTO_CLOSE int fd = open(from, O_RDONLY | O_CLOEXEC);

        if (put_file(&pair->twin, to, fd) < 0)
            result = error_errno(&pair->host.error, "cannot copy objects into the sandbox");
    }
    file_remove_tree(AT_FDCWD, folder);
    return result;
}

static bool has_digest(int fd, size_t size, const char *digest)
{
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);

    if (bytes == MAP_FAILED)
        return false;
    const bool matches = text_equal(digest_sha256(bytes, size).hex, digest);
    munmap(bytes, size);
    return matches;
}

/* It is a copy of ours that is checked and passed on, since the original can change at any time. */
static int send_large_file(struct git_pair *pair, const char *path)
{
    struct stamp stamp;
    struct stat status;
    AUTO_CLOSE int source = replica_open_file(&pair->twin, path, &stamp), copy = -1;
    AUTO_FREE char *draft = path_join(pair->folder, "large");

    /* Holes cost the sandbox nothing, and us the time to hash them in every pass. */
    if (source < 0 || stamp.size > LARGE_FILE_MAX || fstat(source, &status) < 0 ||
        status.st_size > (status.st_blocks + 1) * S_BLKSIZE * LARGE_FILE_RATIO_MAX)
        return 0;
    copy = open(draft, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
    unlink(draft);
    if (copy < 0 || replica_copy_bytes(source, copy) < 0 || fstat(copy, &status) < 0)
        return -1;
    if (!has_digest(copy, (size_t)status.st_size, path_name(path)))
        return 0;
    return put_file(&pair->common, path, copy);
}

int objects_send_large_files(struct git_pair *pair)
{
    struct git_listing listing = {0};

    if (pair->options->clone && pair->pass != PASS_FINAL)
        return 0;
    git_files_list(&listing, &pair->twin, WORDS("lfs/objects"));
    AUTO_GIT_TABLE struct git_table files = listing.files;
    GIT_TABLE_FOREACH(file, &files) {
        const char *name = path_name(file->name);
        struct stamp stamp;

        if (strlen(name) != 2 * GIT_SHA256_SIZE || !git_is_object_name(name))
            continue;
        AUTO_FREE char *path = xasprintf("lfs/objects/%.2s/%.2s/%s", name, name + 2, name);
        if (replica_stat(&pair->common, path, &stamp) < 0 ||
            (!stamp.mode && send_large_file(pair, path) < 0))
            return error_errno(&pair->host.error, "cannot write %s/%s", pair->common.path, path);
    }
    return 0;
}
