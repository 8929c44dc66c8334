/*
 * One command is seen several times: in a shell's text, behind each wrapper, and when it is
 * executed. This tells the first match from its duplicates. In doubt, a match is new.
 */
#ifndef MONITOR_DUPLICATE_H
#define MONITOR_DUPLICATE_H

#include "monitor/match.h"

#define DUPLICATE_HISTORY_MAX 256

/* Start from {0}. */
struct duplicate_filter {
    struct recent_match {
        const struct rule *rule;
        uint64_t subject;
        uint64_t program;
        int64_t pid;    /* of the process that it was last seen in */
        uint64_t event; /* and which event that was */
        bool executed;
    } items[DUPLICATE_HISTORY_MAX];
    size_t next;
};

/* Where a match was made. `event` differs for each event. */
struct match_origin {
    uint64_t event;
    int64_t pid;
    int64_t parent;
};

/* Notes the match, and returns false if it is a duplicate. */
bool duplicate_filter_admits(struct duplicate_filter *filter, const struct rule_match *match,
                             const struct match_origin *origin);

#endif
