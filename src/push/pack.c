#include "push/pack.h"

#include <limits.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/digest.h"
#include "base/text.h"

enum entry_type {
    ENTRY_COMMIT = 1,
    ENTRY_TREE = 2,
    ENTRY_TAG = 4,
    ENTRY_OFFSET_DELTA = 6,
    ENTRY_ID_DELTA = 7,
};

enum {
    MORE = 0x80, /* in a byte of a variable-length number: another follows */
    NUMBER_BITS_MAX = 49,
    DELTA_DEPTH_MAX = 512, /* git's default is 50 */
    STEP_COST = 64,        /* charged for any step, so that empty ones are not free */
    INFLATE_COST = 512,
    INDEX_HEADER_SIZE = 8 + 255 * 4,
};

static const char *const type_names[] = {
    [ENTRY_COMMIT] = "commit", [ENTRY_TREE] = "tree", [ENTRY_TAG] = "tag"};

struct entry {
    unsigned type;
    size_t data; /* the offset of its zlib stream */
    size_t base; /* of a delta; 0 if that is not in this pack */
};

static bool spend(int64_t *budget, size_t cost)
{
    *budget -= (int64_t)cost;
    return *budget >= 0;
}

static struct reader reader_at(const uint8_t *bytes, size_t size, size_t offset)
{
    struct reader reader = reader_over(bytes, size);

    reader_bytes(&reader, offset);
    return reader;
}

/* Seven bits a byte, the low ones first. */
static size_t read_size(struct reader *input)
{
    size_t size = 0;

    for (unsigned shift = 0; shift < NUMBER_BITS_MAX; shift += 7) {
        const uint8_t byte = reader_u8(input);
        size |= (size_t)(byte & ~MORE) << shift;
        if (!(byte & MORE))
            return size;
    }
    input->failed = true;
    return 0;
}

/* Seven bits a byte, the high ones first, with one added at each step. */
static size_t read_distance(struct reader *input)
{
    size_t distance = 0;

    for (unsigned bits = 0; bits < NUMBER_BITS_MAX; bits += 7) {
        const uint8_t byte = reader_u8(input);
        distance = distance << 7 | (size_t)(byte & ~MORE);
        if (!(byte & MORE))
            return distance;
        distance++;
    }
    input->failed = true;
    return 0;
}

static bool read_entry(const struct pack *pack, size_t offset, struct entry *entry)
{
    struct reader input = reader_at(pack->bytes, pack->size, offset);
    const uint8_t first = reader_u8(&input);

    *entry = (struct entry){.type = first >> 4 & 7};
    if (first & MORE)
        read_size(&input);
    if (entry->type == ENTRY_OFFSET_DELTA) {
        const size_t distance = read_distance(&input);
        entry->base = distance < offset ? offset - distance : 0;
    } else if (entry->type == ENTRY_ID_DELTA) {
        const uint8_t *base = reader_bytes(&input, pack->id_size);
        struct digest id;
        if (!base)
            return false;
        text_hex(id.hex, base, pack->id_size);
        entry->base = pack->find(pack->context, id.hex);
    }
    entry->data = pack->size - input.left;
    return offset >= PACK_HEADER_SIZE && !input.failed;
}

/* `out` and `search` may each be NULL. */
static size_t inflate_into(const uint8_t *bytes, size_t count, struct buf *out,
                           struct decoy_search *search, int64_t *budget)
{
    z_stream stream = {.next_in = bytes, .avail_in = count < UINT_MAX ? (uInt)count : UINT_MAX};
    uint8_t chunk[16384];
    int status = Z_OK;

    if (!spend(budget, INFLATE_COST) || inflateInit(&stream) != Z_OK)
        return 0;
    while (status == Z_OK) {
        const uInt before = stream.avail_in;

        stream.next_out = chunk;
        stream.avail_out = sizeof chunk;
        status = inflate(&stream, Z_NO_FLUSH);

        const size_t made = sizeof chunk - stream.avail_out;
        if (out)
            buf_add(out, chunk, made);
        if (search)
            decoy_search_feed(search, chunk, made);
        /* Input counts too: a stream can go on for ever without yielding a byte. */
        if (!spend(budget, made + (before - stream.avail_in)) || (out && out->overflowed))
            status = Z_MEM_ERROR;
    }
    inflateEnd(&stream);
    return status == Z_STREAM_END ? stream.total_in : 0;
}

size_t pack_inflate(const uint8_t *bytes, size_t count, struct buf *out, int64_t *budget)
{
    return inflate_into(bytes, count, out, NULL, budget);
}

static size_t step_over(const struct pack *pack, size_t offset, struct decoy_search *search,
                        int64_t *budget)
{
    struct entry entry;

    if (!read_entry(pack, offset, &entry))
        return 0;
    const size_t used =
        inflate_into(pack->bytes + entry.data, pack->size - entry.data, NULL, search, budget);
    return used ? entry.data + used : 0;
}

size_t pack_next(const struct pack *pack, size_t offset, int64_t *budget)
{
    return step_over(pack, offset, NULL, budget);
}

bool pack_search(const struct pack *pack, struct decoy_search *search, int64_t *budget)
{
    struct reader header = reader_at(pack->bytes, pack->size, PACK_HEADER_SIZE - sizeof(uint32_t));
    size_t offset = PACK_HEADER_SIZE;

    for (uint32_t left = reader_u32(&header); left > 0 && offset != 0 && !search->found; left--)
        offset = step_over(pack, offset, search, budget);
    return offset != 0;
}

/* A number of which only the bytes marked in `present` were sent. */
static size_t read_sparse(struct reader *delta, unsigned present, unsigned count)
{
    size_t value = 0;

    for (unsigned i = 0; i < count; i++) {
        if (present >> i & 1)
            value |= (size_t)reader_u8(delta) << 8 * i;
    }
    return value;
}

static bool apply_delta(const struct buf *base, const struct buf *instructions, struct buf *result)
{
    struct reader delta = reader_over(buf_text(instructions), instructions->length);
    const size_t base_size = read_size(&delta);
    const size_t result_size = read_size(&delta);

    while (delta.left > 0 && !delta.failed && !result->overflowed) {
        const uint8_t code = reader_u8(&delta);
        size_t count = code;
        const uint8_t *bytes;

        if (code & MORE) {
            struct reader source = reader_over(buf_text(base), base->length);
            reader_bytes(&source, read_sparse(&delta, code, 4));
            count = read_sparse(&delta, code >> 4, 3);
            count = count ? count : 0x10000;
            bytes = source.failed ? NULL : reader_bytes(&source, count);
        } else {
            bytes = reader_bytes(&delta, count);
        }
        if (!bytes || count == 0)
            return false;
        buf_add(result, bytes, count);
    }
    return !delta.failed && !result->overflowed && base_size == base->length &&
           result_size == result->length;
}

static bool inflate_at(const struct pack *pack, size_t data, struct buf *out, int64_t *budget)
{
    return pack_inflate(pack->bytes + data, pack->size - data, out, budget) > 0;
}

bool pack_is_history(const struct pack *pack, size_t offset)
{
    struct entry entry;

    return read_entry(pack, offset, &entry) &&
           (entry.type == ENTRY_COMMIT || entry.type == ENTRY_TAG);
}

bool pack_read(const struct pack *pack, size_t offset, struct buf *object, int64_t *budget)
{
    AUTO_BUF struct buf contents = {.max = PACK_OBJECT_MAX};
    size_t deltas[DELTA_DEPTH_MAX];
    size_t depth = 0;
    struct entry entry;

    for (;; offset = entry.base) {
        if (!spend(budget, STEP_COST) || !read_entry(pack, offset, &entry))
            return false;
        if (entry.type == ENTRY_COMMIT || entry.type == ENTRY_TAG ||
            (entry.type == ENTRY_TREE && pack->trees))
            break;
        if (entry.base == 0 || depth == DELTA_DEPTH_MAX)
            return false;
        deltas[depth++] = entry.data;
    }
    if (!inflate_at(pack, entry.data, &contents, budget))
        return false;

    while (depth-- > 0) {
        AUTO_BUF struct buf instructions = {.max = PACK_OBJECT_MAX};
        AUTO_BUF struct buf base = contents;

        contents = (struct buf){.max = PACK_OBJECT_MAX};
        const bool applied = inflate_at(pack, deltas[depth], &instructions, budget) &&
                             apply_delta(&base, &instructions, &contents);
        if (!spend(budget, contents.length) || !applied)
            return false;
    }
    buf_printf(object, "%s %zu", type_names[entry.type], contents.length);
    buf_add_char(object, '\0');
    buf_add(object, buf_text(&contents), contents.length);
    return !object->overflowed;
}

/* `tables` starts at the checksums, which 32-bit offsets and then 64-bit ones follow. */
static size_t offset_in_index(struct reader tables, size_t count, size_t position)
{
    const uint32_t is_large = (uint32_t)1 << 31;
    struct reader large = tables;

    reader_bytes(&tables, 4 * (count + position));
    const uint32_t offset = reader_u32(&tables);
    if (!(offset & is_large))
        return tables.failed ? 0 : offset;

    reader_bytes(&large, 8 * (count + (offset & ~is_large)));
    const uint64_t high = reader_u32(&large);
    const uint64_t low = reader_u32(&large);
    return large.failed ? 0 : (size_t)(high << 32 | low);
}

size_t pack_index_find(const uint8_t *index, size_t size, const char *id)
{
    struct reader input = reader_at(index, size, INDEX_HEADER_SIZE);
    const size_t id_size = strlen(id) / 2;
    const size_t count = reader_u32(&input);
    const uint8_t *ids = reader_bytes(&input, count * id_size);

    if (!ids || input.failed || memcmp(index, "\377tOc\0\0\0\2", 8) != 0)
        return 0;
    for (size_t low = 0, high = count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        struct digest found;

        text_hex(found.hex, ids + middle * id_size, id_size);
        const int order = strcmp(id, found.hex);
        if (order == 0)
            return offset_in_index(input, count, middle);
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return 0;
}
