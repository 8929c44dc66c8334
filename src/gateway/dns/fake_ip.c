#include "gateway/dns/fake_ip.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "protocol/init.h"

#define FIRST_ADDRESS (WIRE_FAKE_IP_NETWORK + 1)

struct fake_ip {
    const char *name;
    uint32_t address;
    char storage[];
};

static int compare_names(const void *left, const void *right)
{
    const struct fake_ip *first = left, *second = right;

    return strcmp(first->name, second->name);
}

uint32_t fake_ip_for(struct fake_ip_pool *pool, const char *name)
{
    const struct fake_ip key = {.name = name};
    struct fake_ip *const *known = tfind(&key, &pool->by_name, compare_names);

    if (known)
        return (*known)->address;
    if (!pool->slots)
        pool->slots = xcalloc(FAKE_IPS_MAX, sizeof(void *));

    const size_t slot = pool->issued++ % FAKE_IPS_MAX;
    if (pool->slots[slot])
        tdelete(pool->slots[slot], &pool->by_name, compare_names);
    free(pool->slots[slot]);

    struct fake_ip *added = xcalloc(1, sizeof *added + strlen(name) + 1);
    added->name = memcpy(added->storage, name, strlen(name) + 1);
    added->address = FIRST_ADDRESS + (uint32_t)slot;
    if (!tsearch(added, &pool->by_name, compare_names))
        alloc_fail();
    pool->slots[slot] = added;
    return added->address;
}

const char *fake_ip_name(const struct fake_ip_pool *pool, uint32_t address)
{
    const uint32_t slot = address - FIRST_ADDRESS;

    return slot < FAKE_IPS_MAX && slot < pool->issued ? pool->slots[slot]->name : NULL;
}

void fake_ip_pool_free(struct fake_ip_pool *pool)
{
    tdestroy(pool->by_name, free);
    free(pool->slots);
    *pool = (struct fake_ip_pool){0};
}
