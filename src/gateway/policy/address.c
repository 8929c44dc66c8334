#include "gateway/policy/address.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/alloc.h"

struct range {
    uint8_t start[16];
    unsigned bits;
};

/* An address of either family; IPv4 takes the first four bytes. */
struct plain_address {
    int family;
    uint8_t bytes[16];
};

static const struct range closed_v4[] = {
    {{0}, 8},                 /* "this network", which Linux takes for loopback */
    {{10}, 8},                /* private */
    {{100, 64}, 10},          /* carriers and overlay networks */
    {{127}, 8},               /* loopback */
    {{168, 63, 129, 16}, 32}, /* Azure's host agent */
    {{169, 254}, 16},         /* link-local, with the clouds' metadata services */
    {{172, 16}, 12},          /* private */
    {{192, 0, 0}, 24},        /* protocol assignments */
    {{192, 168}, 16},         /* private */
    {{198, 18}, 15},          /* benchmarks, and some desktop VPNs */
    {{224}, 3},               /* multicast and reserved */
};

static const struct range global_v6 = {{0x20}, 3};
static const struct range teredo = {{0x20, 0x01, 0, 0}, 32};

/* IPv6 ranges that only wrap an IPv4 address, which follows the prefix. */
static const struct range wrappers[] = {
    {{[10] = 0xff, 0xff}, 96},
    {{0, 0x64, 0xff, 0x9b}, 96},
    {{0x20, 0x02}, 16},
};

static bool is_in(const struct plain_address *address, const struct range *range)
{
    const unsigned whole = range->bits / 8, rest = range->bits % 8;

    return memcmp(address->bytes, range->start, whole) == 0 &&
           (rest == 0 || (address->bytes[whole] ^ range->start[whole]) >> (8 - rest) == 0);
}

static struct plain_address plain_of(const struct sockaddr *address)
{
    struct plain_address plain = {.family = address->sa_family};

    if (plain.family == AF_INET)
        memcpy(plain.bytes, &((const struct sockaddr_in *)address)->sin_addr, 4);
    else if (plain.family == AF_INET6)
        memcpy(plain.bytes, &((const struct sockaddr_in6 *)address)->sin6_addr, 16);
    return plain;
}

static struct plain_address unwrapped(const struct sockaddr *address)
{
    const struct plain_address plain = plain_of(address);

    for (size_t i = 0; plain.family == AF_INET6 && i < ARRAY_SIZE(wrappers); i++) {
        if (is_in(&plain, &wrappers[i])) {
            struct plain_address inner = {.family = AF_INET};
            memcpy(inner.bytes, plain.bytes + wrappers[i].bits / 8, 4);
            return inner;
        }
    }
    return plain;
}

bool address_is_public(const struct sockaddr *address)
{
    const struct plain_address plain = unwrapped(address);

    if (plain.family == AF_INET6)
        return is_in(&plain, &global_v6) && !is_in(&plain, &teredo);
    for (size_t i = 0; i < ARRAY_SIZE(closed_v4); i++) {
        if (is_in(&plain, &closed_v4[i]))
            return false;
    }
    return plain.family == AF_INET;
}

bool address_is_among(const struct sockaddr *address, const struct ifaddrs *interfaces)
{
    const struct plain_address wanted = unwrapped(address);

    for (const struct ifaddrs *each = interfaces; each; each = each->ifa_next) {
        if (!each->ifa_addr)
            continue;
        const struct plain_address own = unwrapped(each->ifa_addr);
        if (own.family == wanted.family && memcmp(own.bytes, wanted.bytes, sizeof own.bytes) == 0)
            return true;
    }
    return false;
}

bool address_is_own(const struct sockaddr *address)
{
    struct ifaddrs *interfaces;

    if (getifaddrs(&interfaces) < 0)
        return true;
    const bool own = address_is_among(address, interfaces);
    freeifaddrs(interfaces);
    return own;
}

struct address_text address_format(const struct sockaddr *address)
{
    const struct plain_address plain = plain_of(address);
    struct address_text out = {""};

    inet_ntop(plain.family, plain.bytes, out.text, sizeof out.text);
    return out;
}

struct address_text address_format_v4(uint32_t address)
{
    const struct sockaddr_in whole = {.sin_family = AF_INET, .sin_addr = {htonl(address)}};

    return address_format((const struct sockaddr *)&whole);
}
