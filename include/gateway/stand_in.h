/* The loopback addresses that stand for allowed names inside the sandbox. Pure. */
#ifndef GATEWAY_STAND_IN_H
#define GATEWAY_STAND_IN_H

#include <stddef.h>
#include <stdint.h>

/* Past this many names, the oldest address is given to the newest. */
#define STAND_INS_MAX 16384

/* Start from {0}. */
struct stand_ins {
    struct stand_in **slots;
    size_t issued;
    void *by_name;
};

/* Addresses are in the host's byte order. */
uint32_t stand_in_for(struct stand_ins *stand_ins, const char *name);
/* Or NULL. */
const char *stand_in_name(const struct stand_ins *stand_ins, uint32_t address);
void stand_ins_free(struct stand_ins *stand_ins);

#endif
