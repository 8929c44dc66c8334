/* The little of DNS that a stub resolver needs: one question, at most one address. Pure. */
#ifndef GATEWAY_PARSE_DNS_MESSAGE_H
#define GATEWAY_PARSE_DNS_MESSAGE_H

#include "base/buf.h"

#define DNS_NAME_SIZE 256
#define DNS_TYPE_A 1
#define DNS_TYPE_AAAA 28

struct dns_query {
    uint16_t id;
    uint16_t flags;
    uint16_t type;
    char name[DNS_NAME_SIZE]; /* a dot or an unprintable byte inside a label reads as '?' */
    const uint8_t *question;  /* in the parsed bytes */
    size_t question_length;
};

bool dns_parse_query(const void *bytes, size_t count, struct dns_query *query);
/* Appends the reply. `address` is IPv4 in the host's byte order; 0 means "no such name". */
void dns_write_reply(struct buf *out, const struct dns_query *query, uint32_t address);

#endif
