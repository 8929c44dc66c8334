/* Git's index file, versions 2 to 4. The parser is meant for one that the sandbox wrote. */
#ifndef WORKSPACE_GIT_INDEX_H
#define WORKSPACE_GIT_INDEX_H

#include "base/digest.h"
#include "mirror/replica.h"

#define AUTO_GIT_INDEX __attribute__((cleanup(git_index_free)))
#define GIT_MODE_SUBMODULE 0160000
#define GIT_INTENT_TO_ADD "intent"

enum {
    GIT_SHA1_SIZE = 20,
    GIT_SHA256_SIZE = 32,
};

struct git_entry {
    const char *path;      /* ends in "/" for a folder that a sparse index leaves out */
    const uint8_t *fields; /* as in the file: stat data, mode, object name */
    mode_t mode;
    uint8_t stage;
    bool assume_unchanged;
    bool skip_worktree;
    bool intent_to_add;
};

/* Start from {0}, with `hash_size`. */
struct git_index {
    size_t hash_size;
    struct git_entry *entries; /* by path, then stage */
    size_t count;
    bool split;               /* most entries are in another file, so none are given here */
    bool sparse;              /* it may have folders */
    struct reader cache_tree; /* the extension that spares `git status` a walk of HEAD's trees */
    struct stamp stamp;
    void *bytes;
    struct buf paths;
};

/* The entries of one path: none, one, or the stages of a conflict. */
struct git_span {
    const struct git_entry *first;
    size_t count;
};

/* The entries point into `bytes`. False unless they are in order, with sane modes and paths. */
bool git_index_parse(struct git_index *index, const void *bytes, size_t count);
/* A missing file has no entries. Returns -1 with errno set, to EINVAL if it is no index. */
int git_index_read(struct git_index *index, const struct replica *replica, const char *path);
void git_index_free(struct git_index *index);

/* The place of the first entry that does not sort before `path`. */
size_t git_index_seek(const struct git_index *index, const char *path);
/* The entries of `path` if they come next at *place, which moves past them. */
struct git_span git_index_take(const struct git_index *index, size_t *place, const char *path);
struct git_span git_index_find(const struct git_index *index, const char *path);
/* Whether there is an entry below the folder whose name `ignores` (which may be NULL) does not. */
bool git_index_has_below(const struct git_index *index, const char *folder,
                         bool (*ignores)(const char *name));

struct digest git_entry_object(const struct git_entry *entry, size_t hash_size);
/* Whether git saw no change in the file that had this stamp, when it wrote `index`. */
bool git_entry_is_clean(const struct git_entry *entry, const struct git_index *index,
                        const struct stamp *stamp);

bool git_span_equal(struct git_span left, struct git_span right, size_t hash_size);
/* For the caller to free: each "MODE OBJECT STAGE", with commas; GIT_INTENT_TO_ADD; or NULL. */
char *git_span_value(struct git_span span, size_t hash_size);

/* Start from {0}, with `hash_size`; add entries in order; finish; free `bytes`. */
struct git_index_writer {
    size_t hash_size;
    const struct git_index *model; /* or NULL. If the entries are just its, so is the cache tree. */
    struct buf bytes;
    uint32_t count;
    bool sparse;
};

/* With a `stamp`, the stat data are those of that file of `owner`'s, and not the entry's. */
void git_index_add(struct git_index_writer *writer, const struct git_entry *entry,
                   const struct stamp *stamp, struct file_owner owner);
void git_index_finish(struct git_index_writer *writer);

/* The mode that git would record for a file or link, as it prints it. */
const char *git_mode_text(mode_t mode);
/* As git_span_value(), for an entry that stages just such a file or link. */
char *git_file_value(mode_t mode, const struct buf *bytes, size_t hash_size);
/* The name that git would give to a file with these bytes. */
struct digest git_blob_name(const struct buf *bytes, size_t hash_size);

#endif
