/* What a session's events add up to, in bounded memory. Start from {0}; it owns all its fields. */
#ifndef AUDIT_STATS_H
#define AUDIT_STATS_H

#include "audit/counter.h"
#include "base/record.h"

/* Each level and each rule has room of its own, so a flood of one can't crowd out another. */
#define STATS_RULES_MAX 128
#define STATS_SAMPLES_MAX 10

struct alert_sample {
    int64_t seq;
    char *time;
    char *text;
    char *origin; /* the commands that led to it, or NULL */
    int64_t times;
};

struct alert_group {
    char *rule;
    int64_t times;
    size_t sample_count;
    struct alert_sample samples[STATS_SAMPLES_MAX];
};

struct level_stats {
    int64_t times;
    size_t group_count;
    struct alert_group *groups;
};

struct log_stats {
    cJSON *start; /* copies of the session's start and end and the files' summary, or NULL */
    cJSON *end;
    cJSON *files;
    cJSON *changes; /* and of the list of changes */
    /* They come from the history, and nobody searched them for secrets. */
    bool changes_are_unlogged;
    cJSON *usage; /* the summary of tokens; until that comes, its `models` from the replies */
    enum level worst;
    int64_t programs;
    int64_t tool_calls;
    int64_t failed_calls;
    struct counter reached;
    struct counter unanswered;
    struct counter blocked;
    struct counter allowable; /* the blocked hosts that `allow` would open */
    struct counter set_aside;
    struct counter stuck;  /* paths that should have been set aside */
    struct counter pushes; /* these hold sentences */
    struct counter retries;
    struct counter limits;
    struct counter peaks;
    struct level_stats alerts[LEVEL_COUNT];
};

/* Returns the case that an alert opened, if it did, so that the caller can add its origin. */
struct alert_sample *stats_add(struct log_stats *stats, const cJSON *event);
void stats_free(struct log_stats *stats);

#endif
