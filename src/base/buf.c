#include "base/buf.h"

#include <string.h>

enum {
    FIRST_CAPACITY = 128
};

/* Apart, so that the rest of buf_reserve() is inlined into each append. */
__attribute__((noinline)) static void grow(struct buf *buf, size_t needed)
{
    size_t capacity = buf->capacity ? buf->capacity : FIRST_CAPACITY;

    while (capacity < needed)
        capacity *= 2;
    buf->data = alloc_resize(buf->data, capacity);
    buf->data[buf->length] = '\0';
    buf->capacity = capacity;
}

char *buf_reserve(struct buf *buf, size_t count)
{
    const size_t max = buf->max ? buf->max : BUF_DEFAULT_MAX;

    if (buf->overflowed || count > max - buf->length) {
        buf->overflowed = true;
        return NULL;
    }
    const size_t needed = buf->length + count + 1;
    if (needed > buf->capacity || !buf->data)
        grow(buf, needed);
    return buf->data + buf->length;
}

void buf_commit(struct buf *buf, size_t count)
{
    buf->length += count;
    buf->data[buf->length] = '\0';
}

void buf_add(struct buf *buf, const void *bytes, size_t count)
{
    char *room = count ? buf_reserve(buf, count) : NULL;

    if (room) {
        memcpy(room, bytes, count);
        buf_commit(buf, count);
    }
}

void buf_add_text(struct buf *buf, const char *text)
{
    buf_add(buf, text, strlen(text));
}

void buf_add_char(struct buf *buf, char byte)
{
    char *room = buf_reserve(buf, 1);

    if (room) {
        *room = byte;
        buf_commit(buf, 1);
    }
}

void buf_add_u16(struct buf *buf, uint16_t value)
{
    const uint8_t bytes[] = {(uint8_t)(value >> 8), (uint8_t)value};

    buf_add(buf, bytes, sizeof bytes);
}

void buf_add_u32(struct buf *buf, uint32_t value)
{
    buf_add_u16(buf, (uint16_t)(value >> 16));
    buf_add_u16(buf, (uint16_t)value);
}

void buf_add_u64(struct buf *buf, uint64_t value)
{
    buf_add_u32(buf, (uint32_t)(value >> 32));
    buf_add_u32(buf, (uint32_t)value);
}

void buf_add_string(struct buf *buf, const char *text)
{
    buf_add(buf, text, strlen(text) + 1);
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    buf_add_text(buf, text);
}

void buf_drop(struct buf *buf, size_t count)
{
    if (count >= buf->length) {
        buf_truncate(buf, 0);
    } else if (count > 0) {
        memmove(buf->data, buf->data + count, buf->length - count);
        buf_truncate(buf, buf->length - count);
    }
}

void buf_truncate(struct buf *buf, size_t length)
{
    if (length < buf->length) {
        explicit_bzero(buf->data + length, buf->length - length);
        buf->length = length;
    }
}

void buf_clear(struct buf *buf)
{
    buf_truncate(buf, 0);
    buf->overflowed = false;
}

const char *buf_text(const struct buf *buf)
{
    return buf->data ? buf->data : "";
}

char *buf_take(struct buf *buf)
{
    char *text = buf->data ? buf->data : xstrdup("");

    *buf = (struct buf){.max = buf->max};
    return text;
}

void buf_free(struct buf *buf)
{
    alloc_free(buf->data);
    *buf = (struct buf){.max = buf->max};
}

struct reader reader_over(const void *bytes, size_t count)
{
    return (struct reader){.next = bytes ? bytes : "", .left = count};
}

const uint8_t *reader_bytes(struct reader *reader, size_t count)
{
    if (reader->failed || count > reader->left) {
        reader->failed = true;
        return NULL;
    }
    const uint8_t *bytes = reader->next;
    reader->next += count;
    reader->left -= count;
    return bytes;
}

struct reader reader_part(struct reader *reader, size_t count)
{
    const uint8_t *bytes = reader_bytes(reader, count);

    return bytes ? reader_over(bytes, count) : (struct reader){.failed = true};
}

uint8_t reader_u8(struct reader *reader)
{
    const uint8_t *bytes = reader_bytes(reader, 1);

    return bytes ? bytes[0] : 0;
}

uint16_t reader_u16(struct reader *reader)
{
    const uint8_t *bytes = reader_bytes(reader, 2);

    return (uint16_t)(bytes ? bytes[0] << 8 | bytes[1] : 0);
}

uint32_t reader_u32(struct reader *reader)
{
    const uint32_t high = reader_u16(reader);
    const uint32_t low = reader_u16(reader);

    return reader->failed ? 0 : high << 16 | low;
}

uint64_t reader_u64(struct reader *reader)
{
    const uint64_t high = reader_u32(reader);
    const uint64_t low = reader_u32(reader);

    return reader->failed ? 0 : high << 32 | low;
}

const char *reader_string(struct reader *reader)
{
    const uint8_t *end = reader->failed ? NULL : memchr(reader->next, '\0', reader->left);

    if (!end) {
        reader->failed = true;
        return "";
    }
    return (const char *)reader_bytes(reader, (size_t)(end - reader->next) + 1);
}
