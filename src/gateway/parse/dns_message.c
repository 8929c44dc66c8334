#include "gateway/parse/dns_message.h"

enum {
    HEADER_SIZE = 12,
    LABEL_MAX = 63,
    CLASS_INTERNET = 1,
    FLAG_REPLY = 0x8000,
    FLAG_OPCODE = 0x7800,
    FLAG_AUTHORITATIVE = 0x0400,
    FLAG_RECURSION_DESIRED = 0x0100,
    FLAG_RECURSION_AVAILABLE = 0x0080,
    CODE_NO_SUCH_NAME = 3,
    POINTER = 0xc000,
    LIFETIME_SECONDS = 60,
};

/* A question has nothing before it to point at, so a compressed name is malformed. */
static bool read_name(struct reader *reader, char name[DNS_NAME_SIZE])
{
    size_t length = 0;

    for (size_t size; (size = reader_u8(reader)) != 0;) {
        const uint8_t *label = reader_bytes(reader, size);

        if (!label || size > LABEL_MAX || length + 1 + size >= DNS_NAME_SIZE)
            return false;
        if (length > 0)
            name[length++] = '.';
        for (size_t i = 0; i < size; i++) {
            const bool plain = label[i] > ' ' && label[i] <= '~' && label[i] != '.';
            name[length++] = (char)(plain ? label[i] : '?');
        }
    }
    name[length] = '\0';
    return true;
}

bool dns_parse_query(const void *bytes, size_t count, struct dns_query *query)
{
    struct reader reader = reader_over(bytes, count);

    query->id = reader_u16(&reader);
    query->flags = reader_u16(&reader);
    const uint16_t questions = reader_u16(&reader);
    reader_bytes(&reader, 3 * sizeof(uint16_t)); /* the other sections, which we never read */
    if (questions != 1 || (query->flags & (FLAG_REPLY | FLAG_OPCODE)))
        return false;

    query->question = reader.next;
    if (!read_name(&reader, query->name))
        return false;
    query->type = reader_u16(&reader);
    reader_u16(&reader); /* the class */
    query->question_length = (size_t)(reader.next - query->question);
    return !reader.failed;
}

void dns_write_reply(struct buf *out, const struct dns_query *query, uint32_t address)
{
    const bool answers = address != 0 && query->type == DNS_TYPE_A;

    buf_add_u16(out, query->id);
    buf_add_u16(out, FLAG_REPLY | FLAG_AUTHORITATIVE | FLAG_RECURSION_AVAILABLE |
                         (query->flags & FLAG_RECURSION_DESIRED) |
                         (address ? 0 : CODE_NO_SUCH_NAME));
    buf_add_u16(out, 1);
    buf_add_u16(out, answers);
    buf_add_u32(out, 0);
    buf_add(out, query->question, query->question_length);
    if (!answers)
        return;
    buf_add_u16(out, POINTER | HEADER_SIZE);
    buf_add_u16(out, DNS_TYPE_A);
    buf_add_u16(out, CLASS_INTERNET);
    buf_add_u32(out, LIFETIME_SECONDS);
    buf_add_u16(out, sizeof address);
    buf_add_u32(out, address);
}
