#include "workspace/git/index.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* As in base/digest.c: the other calls load OpenSSL's providers first. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#include "base/path.h"
#include "base/text.h"

enum {
    SIGNATURE = 0x44495243,        /* "DIRC" */
    EXTENSION_SPLIT = 0x6c696e6b,  /* "link" */
    EXTENSION_SPARSE = 0x73646972, /* "sdir" */
    EXTENSION_TREE = 0x54524545,   /* "TREE" */
    COUNT_OFFSET = 8,
    MODE_OFFSET = 24,
    STAT_SIZE = 40,
    ALIGNMENT = 8,
    FLAG_ASSUME_UNCHANGED = 0x8000,
    FLAG_EXTENDED = 0x4000,
    FLAG_LENGTH = 0x0fff,
    STAGE_SHIFT = 12,
    EXTENDED_SKIP_WORKTREE = 0x4000,
    EXTENDED_INTENT_TO_ADD = 0x2000,
    VARINT_BYTES_MAX = 3,
    INDEX_SIZE_MAX = 256 << 20,
};

/* Version 4 gives a path as the bytes to drop from the one before, and those to append. */
static bool read_compressed_path(struct reader *reader, char path[PATH_MAX])
{
    uint8_t byte = reader_u8(reader);
    size_t dropped = byte & 0x7f;

    for (int count = 1; (byte & 0x80) && count < VARINT_BYTES_MAX; count++) {
        byte = reader_u8(reader);
        dropped = ((dropped + 1) << 7) | (byte & 0x7f);
    }
    const char *suffix = reader_string(reader);
    const size_t length = strlen(path), added = strlen(suffix);
    if (dropped > length || length - dropped + added >= PATH_MAX)
        return false;
    memcpy(path + length - dropped, suffix, added + 1);
    return true;
}

static bool read_entry(struct git_index *index, struct reader *reader, char *compressed)
{
    struct git_entry *entry = &index->entries[index->count++];
    const size_t left_before = reader->left;
    struct reader fields = reader_part(reader, STAT_SIZE + index->hash_size);
    const uint16_t flags = reader_u16(reader);
    const uint16_t extended = flags & FLAG_EXTENDED ? reader_u16(reader) : 0;

    entry->fields = reader_bytes(&fields, MODE_OFFSET);
    entry->mode = reader_u32(&fields);
    entry->stage = (flags >> STAGE_SHIFT) & 3;
    entry->assume_unchanged = flags & FLAG_ASSUME_UNCHANGED;
    entry->skip_worktree = extended & EXTENDED_SKIP_WORKTREE;
    entry->intent_to_add = extended & EXTENDED_INTENT_TO_ADD;
    if (compressed) {
        if (!read_compressed_path(reader, compressed))
            return false;
        buf_add_string(&index->paths, compressed);
    } else {
        entry->path = reader_string(reader);
        reader_bytes(reader, (reader->left - left_before) % ALIGNMENT);
    }
    return !reader->failed && !index->paths.overflowed;
}

static bool is_sane(const struct git_entry *entry)
{
    const char *name = entry->path;

    for (const char *end; *name; name = *end ? end + 1 : end) {
        end = strchrnul(name, '/');
        if (end - name <= 2 && strspn(name, ".") == (size_t)(end - name))
            return false;
    }
    if (name == entry->path || name - entry->path >= PATH_MAX ||
        (entry->intent_to_add && entry->stage))
        return false;
    if (name[-1] == '/')
        return entry->mode == S_IFDIR;
    return entry->mode == S_IFLNK || entry->mode == GIT_MODE_SUBMODULE ||
           (entry->mode & ~(mode_t)ACCESSPERMS) == S_IFREG;
}

static bool check_entries(struct git_index *index)
{
    const char *next_path = index->paths.data;

    for (size_t i = 0; i < index->count; i++) {
        struct git_entry *entry = &index->entries[i];

        if (next_path) {
            entry->path = next_path;
            next_path += strlen(next_path) + 1;
        }
        const int order = i ? strcmp(entry[-1].path, entry->path) : -1;
        if (!is_sane(entry) || order > 0 ||
            (order == 0 && (!entry[-1].stage || entry[-1].stage >= entry->stage)))
            return false;
        index->sparse |= entry->mode == S_IFDIR;
    }
    return true;
}

bool git_index_parse(struct git_index *index, const void *bytes, size_t count)
{
    struct reader reader = reader_over(bytes, count);
    const uint32_t signature = reader_u32(&reader), version = reader_u32(&reader);
    const uint32_t entries = reader_u32(&reader);
    char compressed[PATH_MAX] = "";
    bool valid = signature == SIGNATURE && version >= 2 && version <= 4 && !reader.failed &&
                 entries <= reader.left / (STAT_SIZE + index->hash_size);

    index->entries = xcalloc(valid ? entries + 1 : 1, sizeof *index->entries);
    while (valid && index->count < entries)
        valid = read_entry(index, &reader, version == 4 ? compressed : NULL);
    while (valid && reader.left > index->hash_size && !reader.failed) {
        const uint32_t kind = reader_u32(&reader);
        const struct reader extension = reader_part(&reader, reader_u32(&reader));

        index->split |= kind == EXTENSION_SPLIT;
        if (kind == EXTENSION_TREE)
            index->cache_tree = extension;
    }
    valid = valid && !reader.failed && reader.left == index->hash_size &&
            (index->split || check_entries(index));
    if (!valid || index->split)
        index->count = 0;
    return valid;
}

int git_index_read(struct git_index *index, const struct replica *replica, const char *path)
{
    AUTO_CLOSE int fd = replica_open_file(replica, path, &index->stamp);

    if (fd < 0)
        return errno == ENOENT ? 0 : -1;
    /* Not into a buf, which would copy and wipe megabytes as it grows. */
    const size_t size = index->stamp.size <= INDEX_SIZE_MAX ? (size_t)index->stamp.size : 0;
    index->bytes = xreallocarray(NULL, size + 1, 1);
    const ssize_t got = read(fd, index->bytes, size);
    if (got >= 0 && git_index_parse(index, index->bytes, (size_t)got))
        return 0;
    errno = got < 0 ? errno : EINVAL;
    return -1;
}

void git_index_free(struct git_index *index)
{
    free(index->entries);
    free(index->bytes);
    buf_free(&index->paths);
    *index = (struct git_index){.hash_size = index->hash_size};
}

size_t git_index_seek(const struct git_index *index, const char *path)
{
    size_t low = 0;

    for (size_t high = index->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (strcmp(index->entries[middle].path, path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct git_span git_index_take(const struct git_index *index, size_t *place, const char *path)
{
    const size_t start = *place;

    while (*place < index->count && strcmp(index->entries[*place].path, path) == 0)
        ++*place;
    return (struct git_span){*place > start ? &index->entries[start] : NULL, *place - start};
}

struct git_span git_index_find(const struct git_index *index, const char *path)
{
    size_t place = git_index_seek(index, path);

    return git_index_take(index, &place, path);
}

bool git_index_has_below(const struct git_index *index, const char *folder,
                         bool (*ignores)(const char *name))
{
    AUTO_FREE char *prefix = xasprintf("%s%s", folder, *folder ? "/" : "");

    for (size_t i = git_index_seek(index, prefix);
         i < index->count && text_starts(index->entries[i].path, prefix); i++) {
        if (!ignores || !ignores(path_name(index->entries[i].path)))
            return true;
    }
    return false;
}

struct digest git_entry_object(const struct git_entry *entry, size_t hash_size)
{
    struct digest name = {0};

    text_hex(name.hex, entry->fields + STAT_SIZE, hash_size);
    return name;
}

/* A file as new as the index may have changed again within the same tick of the clock. */
bool git_entry_is_clean(const struct git_entry *entry, const struct git_index *index,
                        const struct stamp *stamp)
{
    struct reader fields = reader_over(entry->fields, STAT_SIZE);
    uint32_t words[STAT_SIZE / sizeof(uint32_t)] = {0};

    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        words[i] = reader_u32(&fields);
    return (int64_t)words[0] * STAMP_SECOND + words[1] == stamp->ctime &&
           (int64_t)words[2] * STAMP_SECOND + words[3] == stamp->mtime &&
           words[9] == (uint32_t)stamp->size && stamp->mtime < index->stamp.mtime;
}

bool git_span_equal(struct git_span left, struct git_span right, size_t hash_size)
{
    for (size_t i = 0; i < left.count && i < right.count; i++) {
        const struct git_entry *first = &left.first[i], *second = &right.first[i];

        if (first->mode != second->mode || first->stage != second->stage ||
            first->intent_to_add != second->intent_to_add ||
            memcmp(first->fields + STAT_SIZE, second->fields + STAT_SIZE, hash_size) != 0)
            return false;
    }
    return left.count == right.count;
}

char *git_span_value(struct git_span span, size_t hash_size)
{
    struct buf value = {0};

    if (span.count == 0)
        return NULL;
    if (span.first->intent_to_add)
        return xstrdup(GIT_INTENT_TO_ADD);
    for (size_t i = 0; i < span.count; i++)
        buf_printf(&value, "%s%06o %s %u", i ? "," : "", span.first[i].mode,
                   git_entry_object(&span.first[i], hash_size).hex, span.first[i].stage);
    return buf_take(&value);
}

static void begin(struct git_index_writer *writer)
{
    if (writer->bytes.length > 0)
        return;
    buf_add_u32(&writer->bytes, SIGNATURE);
    buf_add_u32(&writer->bytes, 3);
    buf_add_u32(&writer->bytes, 0);
}

static void add_stat(struct buf *out, mode_t mode, const struct stamp *stamp,
                     struct file_owner owner)
{
    const int64_t words[] = {
        stamp->ctime / STAMP_SECOND,
        stamp->ctime % STAMP_SECOND,
        stamp->mtime / STAMP_SECOND,
        stamp->mtime % STAMP_SECOND,
        0 /* git ignores the device */,
        (uint32_t)stamp->inode,
        mode,
        owner.uid,
        owner.gid,
        stamp->size,
    };

    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        buf_add_u32(out, (uint32_t)words[i]);
}

static bool has_at(const struct git_index *index, size_t place, const struct git_entry *entry)
{
    return place < index->count && strcmp(index->entries[place].path, entry->path) == 0 &&
           git_span_equal((struct git_span){&index->entries[place], 1}, (struct git_span){entry, 1},
                          index->hash_size);
}

void git_index_add(struct git_index_writer *writer, const struct git_entry *entry,
                   const struct stamp *stamp, struct file_owner owner)
{
    static const char padding[ALIGNMENT] = {0};
    struct buf *out = &writer->bytes;
    const size_t length = strlen(entry->path);
    const uint16_t extended = (entry->skip_worktree ? EXTENDED_SKIP_WORKTREE : 0) |
                              (entry->intent_to_add ? EXTENDED_INTENT_TO_ADD : 0);

    begin(writer);
    const size_t start = out->length;
    if (stamp)
        add_stat(out, entry->mode, stamp, owner);
    else
        buf_add(out, entry->fields, STAT_SIZE);
    buf_add(out, entry->fields + STAT_SIZE, writer->hash_size);
    buf_add_u16(out, (uint16_t)((entry->assume_unchanged ? FLAG_ASSUME_UNCHANGED : 0) |
                                (extended ? FLAG_EXTENDED : 0) | entry->stage << STAGE_SHIFT |
                                (length < FLAG_LENGTH ? (int)length : FLAG_LENGTH)));
    if (extended)
        buf_add_u16(out, extended);
    buf_add(out, entry->path, length);
    buf_add(out, padding, ALIGNMENT - (out->length - start) % ALIGNMENT);
    if (writer->model && !has_at(writer->model, writer->count, entry))
        writer->model = NULL;
    writer->count++;
    writer->sparse |= entry->mode == S_IFDIR;
}

static void hash(uint8_t *out, size_t hash_size, const struct buf *head, const struct buf *rest)
{
    SHA256_CTX sha256;
    SHA_CTX sha1;

    if (hash_size == GIT_SHA256_SIZE) {
        SHA256_Init(&sha256);
        SHA256_Update(&sha256, buf_text(head), head->length);
        SHA256_Update(&sha256, buf_text(rest), rest->length);
        SHA256_Final(out, &sha256);
    } else {
        SHA1_Init(&sha1);
        SHA1_Update(&sha1, buf_text(head), head->length);
        SHA1_Update(&sha1, buf_text(rest), rest->length);
        SHA1_Final(out, &sha1);
    }
}

void git_index_finish(struct git_index_writer *writer)
{
    struct buf *out = &writer->bytes;
    const uint32_t count = htobe32(writer->count);
    uint8_t checksum[GIT_SHA256_SIZE];

    begin(writer);
    memcpy(out->data + COUNT_OFFSET, &count, sizeof count);
    if (writer->model && writer->model->count == writer->count &&
        writer->model->cache_tree.left > 0) {
        struct reader tree = writer->model->cache_tree;
        const size_t size = tree.left;

        buf_add_u32(out, EXTENSION_TREE);
        buf_add_u32(out, (uint32_t)size);
        buf_add(out, reader_bytes(&tree, size), size);
    }
    if (writer->sparse) {
        buf_add_u32(out, EXTENSION_SPARSE);
        buf_add_u32(out, 0);
    }
    hash(checksum, writer->hash_size, out, &(struct buf){0});
    buf_add(out, checksum, writer->hash_size);
}

struct digest git_blob_name(const struct buf *bytes, size_t hash_size)
{
    AUTO_BUF struct buf header = {0};
    uint8_t raw[GIT_SHA256_SIZE];
    struct digest name = {0};

    buf_printf(&header, "blob %zu", bytes->length);
    buf_add_char(&header, '\0');
    hash(raw, hash_size, &header, bytes);
    text_hex(name.hex, raw, hash_size);
    return name;
}

const char *git_mode_text(mode_t mode)
{
    return S_ISLNK(mode) ? "120000" : mode & S_IXUSR ? "100755" : "100644";
}

char *git_file_value(mode_t mode, const struct buf *bytes, size_t hash_size)
{
    return xasprintf("%s %s 0", git_mode_text(mode), git_blob_name(bytes, hash_size).hex);
}
