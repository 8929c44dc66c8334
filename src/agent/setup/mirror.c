#include "agent/setup/mirror.h"

#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "agent/setup/json_file.h"
#include "base/clock.h"
#include "base/digest.h"
#include "base/path.h"
#include "base/text.h"

#define RECORD_FILES "setup-files"
#define RECORD_DOCUMENTS "setup.json"
#define RECORD_LOCK "setup.lock"
#define INDENTED_MAX ((size_t)128 << 10)

struct mirror_entry {
    char *path;
    uint64_t version;
    uint64_t stamp; /* of the copy, as we left it */
    bool masked;
    bool wanted; /* by this start */
};

struct setup_mirror {
    const struct user_setup_project *project;
    const struct spec *spec;
    int lock;
    int top;
    char *folder_path; /* the one last written in, since files come folder by folder */
    int folder;
    void *entries;    /* a tsearch() tree, by path */
    cJSON *documents; /* by path, what mirror_merge() put in */
    bool in_tree;
    bool changed;
    struct short_text started;
    struct strv replaced;
    struct buf record;
    struct error failure; /* the first; empty if there is none */
};

static void fail(struct setup_mirror *mirror, const char *path)
{
    if (!*mirror->failure.text)
        error_errno(&mirror->failure, "cannot write %s/.claude/%s", mirror->project->home, path);
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp(((const struct mirror_entry *)left)->path,
                  ((const struct mirror_entry *)right)->path);
}

static void free_entry(void *entry)
{
    free(((struct mirror_entry *)entry)->path);
    free(entry);
}

/* Makes one if need be, which stands for no copy until it has a stamp. */
static struct mirror_entry *entry_at(struct setup_mirror *mirror, const char *path)
{
    struct mirror_entry *added = xcalloc(1, sizeof *added);

    added->path = xstrdup(path);
    struct mirror_entry **slot = tfind(added, &mirror->entries, compare_paths);
    if (slot) {
        free_entry(added);
        return *slot;
    }
    if (!tsearch(added, &mirror->entries, compare_paths))
        alloc_fail();
    return added;
}

/* No program can set a file's ctime, so an edit cannot be hidden. A folder's changes with use. */
uint64_t mirror_version(const struct stat *status)
{
    const bool is_folder = S_ISDIR(status->st_mode);
    AUTO_FREE char *facts = xasprintf(
        "%ju %jd %jd %ld", (uintmax_t)status->st_ino, is_folder ? 0 : (intmax_t)status->st_size,
        is_folder ? 0 : (intmax_t)status->st_ctim.tv_sec, is_folder ? 0 : status->st_ctim.tv_nsec);

    return text_hash(facts);
}

/* 0 if nothing is there. */
static uint64_t stamp_at(const struct setup_mirror *mirror, const char *path)
{
    AUTO_CLOSE int fd = file_open_beneath(mirror->top, path, O_PATH | O_NOFOLLOW, 0);
    struct stat status;

    return fd >= 0 && fstat(fd, &status) == 0 ? mirror_version(&status) : 0;
}

/* A mount's point must stay as it is, and what lies under it would never be seen. */
static bool is_mounted_over(const struct setup_mirror *mirror, const char *path)
{
    for (size_t i = 0; i < mirror->spec->mount_count; i++) {
        const char *point = path_below(mirror->spec->mounts[i].target, INSIDE_AGENT_CONFIG);

        if (point && (!*point || path_below(path, point)))
            return true;
    }
    return false;
}

/* Opens a folder that the sandbox may have left with any mode, and makes it if it is missing. */
static int enter(const struct setup_mirror *mirror, int above, const char *name)
{
    const bool made = mkdirat(above, name, 0755) == 0;
    struct stat status;

    if (fstatat(above, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(status.st_mode) &&
        (status.st_mode & S_IRWXU) != S_IRWXU &&
        fchmodat(above, name, 0755, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    AUTO_CLOSE int folder = file_open_beneath(above, name, O_RDONLY | O_DIRECTORY, 0);
    if (folder < 0 || (made && fd_give(folder, mirror->project->owner) < 0))
        return -1;
    return fd_take(&folder);
}

/* Clears a name. A link or an empty file is nobody's work; anything else is kept. */
static int set_aside(struct setup_mirror *mirror, int folder, const char *name, const char *path)
{
    struct stat status;

    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : -1;
    if (!S_ISDIR(status.st_mode) && (!S_ISREG(status.st_mode) || status.st_size == 0))
        return unlinkat(folder, name, 0);
    AUTO_CLOSE int aside = enter(mirror, mirror->top, MIRROR_REPLACED);
    if (aside < 0 && unlinkat(mirror->top, MIRROR_REPLACED, 0) == 0)
        aside = enter(mirror, mirror->top, MIRROR_REPLACED);
    AUTO_FREE char *new_name =
        xasprintf("%s-%s-%.200s", mirror->started.text, digest_random(4).hex, name);
    strv_add(&mirror->replaced, path);
    return aside < 0 ? -1 : renameat(folder, name, aside, new_name);
}

/* The folder that is to hold `path`. The mirror keeps the descriptor. */
static int folder_for(struct setup_mirror *mirror, const char *path)
{
    AUTO_FREE char *wanted = xstrndup(path, (size_t)(path_name(path) - path));
    AUTO_STRV struct strv names = {0};

    if (mirror->folder >= 0 && text_equal(wanted, mirror->folder_path))
        return mirror->folder;
    alloc_replace(&mirror->folder_path, wanted);
    fd_close(&mirror->folder);
    mirror->folder = fcntl(mirror->top, F_DUPFD_CLOEXEC, 0);
    strv_split(&names, wanted, "/");
    for (size_t i = 0; i < names.count && mirror->folder >= 0; i++) {
        AUTO_CLOSE int above = fd_take(&mirror->folder);

        mirror->folder = enter(mirror, above, names.items[i]);
        if (mirror->folder < 0 && set_aside(mirror, above, names.items[i], names.items[i]) == 0)
            mirror->folder = enter(mirror, above, names.items[i]);
    }
    return mirror->folder;
}

/* In one step, since a session may be reading. */
static int write_file(const struct setup_mirror *mirror, int folder, const char *name,
                      const char *bytes, size_t count, mode_t mode)
{
    AUTO_FREE char *draft = xasprintf(".draft-%s", digest_random(16).hex);
    AUTO_CLOSE int fd = file_open_beneath(folder, draft, O_WRONLY | O_CREAT | O_EXCL, mode);

    if (fd >= 0 && fd_give(fd, mirror->project->owner) == 0 &&
        fd_write_all(fd, bytes, count) == 0 && renameat(folder, draft, folder, name) == 0)
        return 0;
    const int cause = errno;
    unlinkat(folder, draft, 0);
    errno = cause;
    return -1;
}

static bool holds(const struct setup_mirror *mirror, const char *path, const char *bytes,
                  size_t count)
{
    AUTO_BUF struct buf there = {.max = count + 1};

    return file_read_beneath(mirror->top, path, &there) == 0 && there.length == count &&
           memcmp(buf_text(&there), bytes, count) == 0;
}

static void note_copy(struct setup_mirror *mirror, const struct mirror_file *file)
{
    if (mirror->in_tree)
        return;
    struct mirror_entry *entry = entry_at(mirror, file->path);
    *entry = (struct mirror_entry){entry->path, file->version, stamp_at(mirror, file->path),
                                   file->masked, true};
    mirror->changed = true;
}

bool mirror_keep(struct setup_mirror *mirror, struct mirror_file *file)
{
    if (is_mounted_over(mirror, file->path))
        return true;
    if (mirror->in_tree)
        return false;
    struct mirror_entry *entry = entry_at(mirror, file->path);
    entry->wanted |= entry->stamp && entry->version == file->version &&
                     entry->stamp == stamp_at(mirror, file->path);
    file->masked = entry->wanted && entry->masked;
    return entry->wanted;
}

static bool is_our_copy(struct setup_mirror *mirror, const char *path)
{
    return mirror->in_tree || entry_at(mirror, path)->stamp == stamp_at(mirror, path);
}

void mirror_put(struct setup_mirror *mirror, const struct mirror_file *file, const char *bytes,
                size_t count, mode_t mode)
{
    const int folder = folder_for(mirror, file->path);
    const char *name = path_name(file->path);
    const bool expendable =
        is_our_copy(mirror, file->path) || holds(mirror, file->path, bytes, count);

    if (folder < 0 || (!expendable && set_aside(mirror, folder, name, file->path) < 0) ||
        write_file(mirror, folder, name, bytes, count, mode) < 0)
        fail(mirror, file->path);
    else
        note_copy(mirror, file);
}

void mirror_put_link(struct setup_mirror *mirror, const char *path, const char *target)
{
    struct mirror_file file = {.path = path, .version = text_hash(target)};
    const struct file_owner owner = mirror->project->owner;
    const char *name = path_name(path);

    if (mirror_keep(mirror, &file))
        return;
    const int folder = folder_for(mirror, path);
    if (folder < 0 ||
        (is_our_copy(mirror, path) ? file_remove_tree(folder, name)
                                   : set_aside(mirror, folder, name, path)) < 0 ||
        symlinkat(target, folder, name) < 0 ||
        (getuid() == 0 && fchownat(folder, name, owner.uid, owner.gid, AT_SYMLINK_NOFOLLOW) < 0))
        fail(mirror, path);
    else
        note_copy(mirror, &file);
}

void mirror_begin_tree(struct setup_mirror *mirror, const char *path)
{
    const int folder = folder_for(mirror, path);

    if (folder < 0 || file_remove_tree(folder, path_name(path)) < 0)
        fail(mirror, path);
    mirror->in_tree = true;
}

void mirror_end_tree(struct setup_mirror *mirror, const struct mirror_file *file)
{
    mirror->in_tree = false;
    if (!*mirror->failure.text)
        note_copy(mirror, file);
}

void mirror_merge(struct setup_mirror *mirror, const char *path, const cJSON *wanted,
                  const char *first)
{
    const cJSON *last = json_get(mirror->documents, path);
    AUTO_BUF struct buf text = {.max = JSON_FILE_MAX};

    if ((!json_first(wanted) && !json_first(last)) || is_mounted_over(mirror, path))
        return;
    AUTO_JSON cJSON *inside =
        file_read_beneath(mirror->top, path, &text) == 0 ? json_file_parse(&text) : NULL;
    AUTO_FREE char *before = inside ? json_print(inside) : NULL;
    if (!inside)
        inside = cJSON_Parse(first);
    json_file_merge(inside, last, wanted);

    AUTO_FREE char *after = json_print(inside);
    if (!text_equal(before, after)) {
        /* Indented, what a sandbox has nested deeply would grow a thousandfold. */
        AUTO_FREE char *readable =
            strlen(after) <= INDENTED_MAX ? cJSON_Print(inside) : xstrdup(after);
        const int folder = folder_for(mirror, path);

        if (folder < 0 || (!before && set_aside(mirror, folder, path_name(path), path) < 0) ||
            write_file(mirror, folder, path_name(path), readable, strlen(readable), 0600) < 0) {
            fail(mirror, path);
            return;
        }
    }
    mirror->changed |= !cJSON_Compare(last, wanted, true);
    json_set(mirror->documents, path, wanted ? cJSON_Duplicate(wanted, true) : cJSON_CreateNull());
}

bool mirror_exists(const struct user_setup_project *project)
{
    AUTO_FREE char *path = path_join(project->state, RECORD_LOCK);

    return file_exists(path);
}

/* Without a record every file counts as the sandbox's own, and so nothing is lost. */
static void read_records(struct setup_mirror *mirror)
{
    AUTO_FREE char *files = path_join(mirror->project->state, RECORD_FILES);
    AUTO_FREE char *documents = path_join(mirror->project->state, RECORD_DOCUMENTS);
    AUTO_BUF struct buf listing = {0};
    struct error ignored;

    file_read(files, &listing, &ignored);
    for (struct reader reader = reader_over(buf_text(&listing), listing.length);
         reader.left > 0 && !reader.failed;) {
        struct mirror_entry *entry = entry_at(mirror, reader_string(&reader));

        entry->version = reader_u64(&reader);
        entry->stamp = reader_u64(&reader);
        entry->masked = reader_u8(&reader);
    }
    if (json_file_load(documents, &mirror->documents, &ignored) < 0 || !mirror->documents)
        mirror->documents = cJSON_CreateObject();
}

struct setup_mirror *mirror_open(const struct user_setup_project *project, const struct spec *spec,
                                 struct error *error)
{
    AUTO_FREE char *lock_path = path_join(project->state, RECORD_LOCK);
    AUTO_CLOSE int lock = open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    AUTO_CLOSE int home = open(project->home, O_PATH | O_DIRECTORY | O_CLOEXEC);
    const struct setup_mirror start = {
        .project = project, .spec = spec, .folder = -1, .started = clock_timestamp()};
    AUTO_CLOSE int top = enter(&start, home, path_below(INSIDE_AGENT_CONFIG, INSIDE_HOME));

    if (top < 0 || lock < 0 || flock(lock, LOCK_EX) < 0) {
        error_errno(error, "cannot copy your set-up into %s", project->home);
        return NULL;
    }
    struct setup_mirror *mirror = xcalloc(1, sizeof *mirror);
    *mirror = start;
    mirror->lock = fd_take(&lock);
    mirror->top = fd_take(&top);
    read_records(mirror);
    return mirror;
}

/* With the folders that it leaves empty. */
static void remove_copy(const struct setup_mirror *mirror, const char *copy)
{
    AUTO_FREE char *path = xstrdup(copy);

    for (bool first = true; !text_equal(path, "."); first = false) {
        AUTO_FREE char *parent = path_parent(path);
        AUTO_CLOSE int folder = file_open_beneath(mirror->top, parent, O_RDONLY | O_DIRECTORY, 0);

        if ((first ? file_remove_tree(folder, path_name(path))
                   : unlinkat(folder, path_name(path), AT_REMOVEDIR)) < 0)
            return;
        alloc_replace(&path, parent);
    }
}

static void settle_entry(const void *node, VISIT visit, void *context)
{
    const struct mirror_entry *entry = *(const struct mirror_entry *const *)node;
    struct setup_mirror *mirror = context;

    if ((visit != postorder && visit != leaf) || !entry->stamp)
        return;
    if (entry->wanted || is_mounted_over(mirror, entry->path)) {
        buf_add_string(&mirror->record, entry->path);
        buf_add_u64(&mirror->record, entry->version);
        buf_add_u64(&mirror->record, entry->stamp);
        buf_add_char(&mirror->record, (char)entry->masked);
        return;
    }
    /* This opens up a folder that the sandbox has closed, or made read-only. */
    if (stamp_at(mirror, entry->path) || errno == EACCES)
        folder_for(mirror, entry->path);
    if (entry->stamp == stamp_at(mirror, entry->path))
        remove_copy(mirror, entry->path);
    mirror->changed = true;
}

static int write_records(const struct setup_mirror *mirror, struct error *error)
{
    AUTO_FREE char *files = path_join(mirror->project->state, RECORD_FILES);
    AUTO_FREE char *documents = path_join(mirror->project->state, RECORD_DOCUMENTS);
    AUTO_FREE char *text = json_print(mirror->documents);

    if (file_write_scratch(files, buf_text(&mirror->record), mirror->record.length, 0600, error) <
        0)
        return -1;
    return file_write_scratch(documents, text, strlen(text), 0600, error);
}

int mirror_close(struct setup_mirror *mirror, struct strv *replaced, struct error *error)
{
    twalk_r(mirror->entries, settle_entry, mirror);
    int result = mirror->changed ? write_records(mirror, error) : 0;

    if (*mirror->failure.text) {
        *error = mirror->failure;
        result = -1;
    }
    *replaced = mirror->replaced;
    tdestroy(mirror->entries, free_entry);
    cJSON_Delete(mirror->documents);
    buf_free(&mirror->record);
    free(mirror->folder_path);
    fd_close(&mirror->folder);
    fd_close(&mirror->top);
    fd_close(&mirror->lock);
    free(mirror);
    return result;
}
