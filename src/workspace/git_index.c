#include "workspace/git_index.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SIGNATURE = 0x44495243, /* "DIRC" */
    BEFORE_MODE = 24,       /* two times, the device and the inode */
    AFTER_MODE = 12,        /* the owner, the group and the size */
    MODE_KIND = 0170000,
    MODE_LINK = 0160000,
    MODE_FOLDER = 0040000,
    END_MARK_HEAD = 12, /* its name, its size and an offset; a hash follows */
    FLAG_EXTENDED = 0x4000,
    FLAG_LENGTH = 0x0fff,
    ALIGNMENT = 8,
    VARINT_BYTES_MAX = 8,
    CHUNK = 65536,
};

static enum parse_result read_header(struct git_index_scan *scan, struct reader *reader)
{
    const uint32_t signature = reader_u32(reader), version = reader_u32(reader);

    scan->entries_left = reader_u32(reader);
    if (reader->failed)
        return PARSE_INCOMPLETE;
    if (signature != SIGNATURE || version < 2 || version > 4)
        return PARSE_INVALID;
    scan->version = version;
    return PARSE_COMPLETE;
}

static uint64_t read_varint(struct reader *reader)
{
    uint8_t byte = reader_u8(reader);
    uint64_t value = byte & 0x7f;

    for (int count = 1; (byte & 0x80) && count < VARINT_BYTES_MAX; count++) {
        byte = reader_u8(reader);
        value = ((value + 1) << 7) | (byte & 0x7f);
    }
    return value;
}

/* Follows git's own reader, which believes the stated length over the NUL that should end it. */
static enum parse_result read_entry(struct git_index_scan *scan, struct reader *reader)
{
    const size_t left_before = reader->left;

    reader_bytes(reader, BEFORE_MODE);
    const uint32_t mode = reader_u32(reader);
    reader_bytes(reader, AFTER_MODE + scan->hash_size);
    const uint16_t flags = reader_u16(reader);
    if (flags & FLAG_EXTENDED)
        reader_u16(reader);

    size_t kept = 0;
    if (scan->version == 4) {
        const uint64_t dropped = read_varint(reader);
        kept = dropped < scan->name.length ? scan->name.length - (size_t)dropped : 0;
    }
    if (reader->failed)
        return PARSE_INCOMPLETE;
    const size_t stated = flags & FLAG_LENGTH;
    if (stated == FLAG_LENGTH ? kept > GIT_INDEX_PATH_MAX : stated < kept) {
        scan->too_large = true;
        return PARSE_INVALID;
    }
    const size_t length =
        stated == FLAG_LENGTH ? strnlen((const char *)reader->next, reader->left) : stated - kept;
    const uint8_t *suffix = reader_bytes(reader, length + 1);
    if (scan->version != 4)
        reader_bytes(reader, (ALIGNMENT - (left_before - reader->left) % ALIGNMENT) % ALIGNMENT);
    if (reader->failed)
        return PARSE_INCOMPLETE;

    const bool is_link = (mode & MODE_KIND) == MODE_LINK;
    if (is_link || scan->version == 4) {
        buf_truncate(&scan->name, kept);
        buf_add(&scan->name, suffix, length);
    }
    if (is_link) {
        buf_add_string(&scan->links, buf_text(&scan->name));
        scan->link_count++;
    }
    scan->indirect |= (mode & MODE_KIND) == MODE_FOLDER || (is_link && !*buf_text(&scan->name));
    scan->entries_left--;
    return PARSE_COMPLETE;
}

enum parse_result git_index_scan_feed(struct git_index_scan *scan, struct buf *input)
{
    struct reader reader = reader_over(buf_text(input), input->length);
    enum parse_result result = PARSE_COMPLETE;
    size_t used = 0;

    while (result == PARSE_COMPLETE && (!scan->version || scan->entries_left > 0) &&
           scan->link_count <= GIT_INDEX_LINKS_MAX) {
        result = scan->version ? read_entry(scan, &reader) : read_header(scan, &reader);
        if (result == PARSE_COMPLETE)
            used = input->length - reader.left;
    }
    buf_drop(input, used);
    if (scan->link_count > GIT_INDEX_LINKS_MAX ||
        (result == PARSE_INCOMPLETE && input->length > GIT_INDEX_PATH_MAX))
        scan->too_large = true;
    return scan->too_large ? PARSE_INVALID : result;
}

/* Git reaches an offset table only through this extension, which it seeks from the file's end. */
static bool has_end_mark(int fd, size_t before_end)
{
    struct stat status;
    char name[4];

    return fstat(fd, &status) == 0 &&
           pread(fd, name, sizeof name, status.st_size - (off_t)before_end) == sizeof name &&
           memcmp(name, "EOIE", sizeof name) == 0;
}

void git_index_scan_file(struct git_index_scan *scan, int fd)
{
    AUTO_BUF struct buf input = {0};

    scan->indirect = has_end_mark(fd, END_MARK_HEAD + GIT_SHA1_SIZE + scan->hash_size) ||
                     has_end_mark(fd, END_MARK_HEAD + 2 * scan->hash_size);
    for (off_t offset = 0; offset <= GIT_INDEX_SIZE_MAX;) {
        const ssize_t got = pread(fd, buf_reserve(&input, CHUNK), CHUNK, offset);
        if (got <= 0)
            return;
        offset += got;
        buf_commit(&input, (size_t)got);
        if (git_index_scan_feed(scan, &input) != PARSE_INCOMPLETE)
            return;
    }
    scan->too_large = true;
}

void git_index_scan_free(struct git_index_scan *scan)
{
    buf_free(&scan->name);
    buf_free(&scan->links);
}
