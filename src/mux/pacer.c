#include "mux/pacer.h"

#include <sys/param.h>

enum {
    LIMIT_AT_FIRST = 256 << 10,
    /* The queue that is aimed at: this share of a round trip, and room for the scheduler. */
    QUEUE_SHARE = 8,
    QUEUE_US = 4000,
};

struct pacer pacer_new(void)
{
    return (struct pacer){.limit = LIMIT_AT_FIRST};
}

void pacer_observe(struct pacer *pacer, int64_t round_trip_us, uint64_t delivered, bool limited)
{
    round_trip_us = MAX(round_trip_us, 1);
    if (!pacer->round_trip_us || round_trip_us < pacer->round_trip_us)
        pacer->round_trip_us = round_trip_us;
    if (!limited)
        return;

    const int64_t queue_us = pacer->round_trip_us / QUEUE_SHARE + QUEUE_US;
    const int64_t target_us = pacer->round_trip_us + queue_us;
    /* With next to nothing on its way, the delay is not of our making: the route has changed. */
    if (pacer->limit == PACER_LIMIT_MIN && round_trip_us > target_us)
        pacer->round_trip_us += (round_trip_us - pacer->round_trip_us) / 4;
    size_t limit = 2 * pacer->limit;
    if (round_trip_us > pacer->round_trip_us + queue_us / 2)
        limit = MIN(limit, delivered * (uint64_t)target_us / (uint64_t)round_trip_us);
    limit = MAX(limit, pacer->limit / 2);
    pacer->limit = MIN(MAX(limit, (size_t)PACER_LIMIT_MIN), (size_t)PACER_LIMIT_MAX);
}
