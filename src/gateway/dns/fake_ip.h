/* The loopback addresses that stand for allowed names inside the sandbox. Pure. */
#ifndef GATEWAY_DNS_FAKE_IP_H
#define GATEWAY_DNS_FAKE_IP_H

#include <stddef.h>
#include <stdint.h>

/* Past this many names, the oldest address is given to the newest. */
#define FAKE_IPS_MAX 16384

/* Start from {0}. */
struct fake_ip_pool {
    struct fake_ip **slots;
    size_t issued;
    void *by_name;
};

/* Addresses are in the host's byte order. */
uint32_t fake_ip_for(struct fake_ip_pool *pool, const char *name);
/* Or NULL. */
const char *fake_ip_name(const struct fake_ip_pool *pool, uint32_t address);
void fake_ip_pool_free(struct fake_ip_pool *pool);

#endif
