#include "gateway/parse/tls_hello.h"

#include "base/buf.h"

enum {
    VERSION_MAJOR = 3,
    MESSAGE_CLIENT_HELLO = 1,
    VERSION_AND_RANDOM_SIZE = 34,
    EXTENSION_SERVER_NAME = 0,
    NAME_TYPE_HOST = 0,
};

static bool read_server_name(struct reader extension, char name[HOST_NAME_SIZE])
{
    struct reader list = reader_part(&extension, reader_u16(&extension));
    const uint8_t type = reader_u8(&list);
    const size_t length = reader_u16(&list);
    const uint8_t *bytes = reader_bytes(&list, length);

    return bytes && type == NAME_TYPE_HOST && list.left == 0 && extension.left == 0 &&
           host_name_normalize((const char *)bytes, length, name);
}

static bool read_hello(struct reader hello, char name[HOST_NAME_SIZE])
{
    reader_bytes(&hello, VERSION_AND_RANDOM_SIZE);
    reader_bytes(&hello, reader_u8(&hello));  /* session id */
    reader_bytes(&hello, reader_u16(&hello)); /* cipher suites */
    reader_bytes(&hello, reader_u8(&hello));  /* compression methods */
    if (hello.failed || hello.left == 0)
        return !hello.failed;

    struct reader extensions = reader_part(&hello, reader_u16(&hello));
    while (extensions.left > 0 && !extensions.failed) {
        const uint16_t type = reader_u16(&extensions);
        const struct reader extension = reader_part(&extensions, reader_u16(&extensions));

        if (type == EXTENSION_SERVER_NAME && (name[0] || !read_server_name(extension, name)))
            return false;
    }
    return !extensions.failed && hello.left == 0;
}

static enum parse_result read_message(const struct buf *joined, char name[HOST_NAME_SIZE])
{
    struct reader message = reader_over(joined->data, joined->length);
    const uint32_t header = reader_u32(&message);
    const size_t length = header & 0xffffff;

    if (message.failed)
        return PARSE_INCOMPLETE;
    if (header >> 24 != MESSAGE_CLIENT_HELLO || length > TLS_HELLO_MAX || length < message.left)
        return PARSE_INVALID;
    if (length > message.left)
        return PARSE_INCOMPLETE;
    return read_hello(message, name) ? PARSE_COMPLETE : PARSE_INVALID;
}

enum parse_result tls_hello_parse(const void *bytes, size_t count, char name[HOST_NAME_SIZE])
{
    struct reader records = reader_over(bytes, count < TLS_HELLO_MAX ? count : TLS_HELLO_MAX);
    AUTO_BUF struct buf joined = {0};

    name[0] = '\0';
    /* A client may spread its hello over any number of records. */
    while (records.left > 0) {
        if (reader_u8(&records) != TLS_RECORD_HANDSHAKE)
            return PARSE_INVALID;
        const uint16_t version = reader_u16(&records);
        const size_t length = reader_u16(&records);
        if (!records.failed && (version >> 8 != VERSION_MAJOR || length == 0))
            return PARSE_INVALID;
        const uint8_t *fragment = reader_bytes(&records, length);
        if (!fragment)
            break;

        buf_add(&joined, fragment, length);
        const enum parse_result result = read_message(&joined, name);
        if (result != PARSE_INCOMPLETE)
            return result;
    }
    return count < TLS_HELLO_MAX ? PARSE_INCOMPLETE : PARSE_INVALID;
}
