/* Which addresses the gateway dials without being told that a host is private. */
#ifndef GATEWAY_POLICY_ADDRESS_H
#define GATEWAY_POLICY_ADDRESS_H

#include <ifaddrs.h>
#include <netinet/in.h>
#include <stdbool.h>

struct address_text {
    char text[INET6_ADDRSTRLEN];
};

/* False for loopback, private, link-local, shared, multicast and reserved ranges. Pure. */
bool address_is_public(const struct sockaddr *address);
/* Whether one of these interfaces has the address. Pure. */
bool address_is_among(const struct sockaddr *address, const struct ifaddrs *interfaces);
/* Whether this machine has the address; true if that cannot be told. */
bool address_is_own(const struct sockaddr *address);

struct address_text address_format(const struct sockaddr *address);
/* For an IPv4 address in the host's byte order. */
struct address_text address_format_v4(uint32_t address);

#endif
