/*
 * Makes lookups with AI_ADDRCONFIG work. glibc fails them unless the machine has an address besides
 * 127.0.0.1, and only a capability could add one. But when glibc cannot list the addresses, it
 * assumes that there are some. So init refuses that one netlink request, and no other.
 */
#ifndef INIT_ADDRCONFIG_H
#define INIT_ADDRCONFIG_H

#include <linux/rtnetlink.h>

#include "init/call.h"

/* How glibc asks for a list. The filter goes by its size. */
struct addrconfig_request {
    struct nlmsghdr header;
    struct rtgenmsg body;
};

/* Returns the answer to a `sendto` of such a request. */
int addrconfig_handle(const struct observed_call *call);

#endif
