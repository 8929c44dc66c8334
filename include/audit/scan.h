/* Reads a log of any length from start to end, checking its chain on the way. */
#ifndef AUDIT_SCAN_H
#define AUDIT_SCAN_H

#include "audit/verify.h"
#include "base/error.h"

#define AUTO_SCAN __attribute__((cleanup(scan_close)))

/* Start from {0}. */
struct scan {
    char *path;
    int fd;
    bool live;
    char *seal;
    int64_t offset; /* in the file, of the window */
    struct buf window;
    size_t consumed;
    bool torn;
    struct line_reader reader;
    struct verifier verifier;

    /* What scan_next() found, until the next call. */
    const char *line;
    size_t length;
    const cJSON *event; /* NULL if the line is not one */
};

int scan_open(struct scan *scan, const char *folder, struct error *error);
/* 1 for a line, 0 at the end, -1 on failure. */
int scan_next(struct scan *scan, struct error *error);
/* At the end: waits a moment for more. False once the session is over and all of it was read. */
bool scan_wait(struct scan *scan);
/* Skips to where only the last lines are left, giving up on the chain. */
void scan_skip_to_tail(struct scan *scan);
/* At the end. `hash` is NULL, or the final hash from a copy kept elsewhere. */
enum integrity scan_conclude(const struct scan *scan, const char *hash, struct buf *sentence);
void scan_close(struct scan *scan);

#endif
