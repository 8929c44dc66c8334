#include "gateway/stand_in.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "protocol/init.h"

#define FIRST_ADDRESS (WIRE_FAKE_IP_NETWORK + 1)

struct stand_in {
    const char *name;
    uint32_t address;
    char storage[];
};

static int compare_names(const void *left, const void *right)
{
    const struct stand_in *first = left, *second = right;

    return strcmp(first->name, second->name);
}

uint32_t stand_in_for(struct stand_ins *stand_ins, const char *name)
{
    const struct stand_in key = {.name = name};
    struct stand_in *const *known = tfind(&key, &stand_ins->by_name, compare_names);

    if (known)
        return (*known)->address;
    if (!stand_ins->slots)
        stand_ins->slots = xcalloc(STAND_INS_MAX, sizeof(void *));

    const size_t slot = stand_ins->issued++ % STAND_INS_MAX;
    if (stand_ins->slots[slot])
        tdelete(stand_ins->slots[slot], &stand_ins->by_name, compare_names);
    free(stand_ins->slots[slot]);

    struct stand_in *added = xcalloc(1, sizeof *added + strlen(name) + 1);
    added->name = memcpy(added->storage, name, strlen(name) + 1);
    added->address = FIRST_ADDRESS + (uint32_t)slot;
    if (!tsearch(added, &stand_ins->by_name, compare_names))
        alloc_fail();
    stand_ins->slots[slot] = added;
    return added->address;
}

const char *stand_in_name(const struct stand_ins *stand_ins, uint32_t address)
{
    const uint32_t slot = address - FIRST_ADDRESS;

    return slot < STAND_INS_MAX && slot < stand_ins->issued ? stand_ins->slots[slot]->name : NULL;
}

void stand_ins_free(struct stand_ins *stand_ins)
{
    tdestroy(stand_ins->by_name, free);
    free(stand_ins->slots);
    *stand_ins = (struct stand_ins){0};
}
