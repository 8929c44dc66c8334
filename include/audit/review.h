/* A session's log as a reader gets it: on the terminal, or as a page. */
#ifndef AUDIT_REVIEW_H
#define AUDIT_REVIEW_H

#include "audit/scan.h"
#include "audit/story.h"
#include "audit/tally.h"
#include "base/units.h"

#define AUTO_REVIEW __attribute__((cleanup(review_free)))

enum review_form {
    REVIEW_TIMELINE, /* the verdict, the alerts and the folded timeline */
    REVIEW_EVENTS,   /* one line an event */
    REVIEW_JSON,
};

struct review_options {
    enum review_form form;
    bool follow;
    bool colour;
    enum level level;  /* these three choose events, in the forms that list them */
    struct strv types; /* empty: all */
    const char *containing;
};

/* Prints to stdout. */
int review_print(const char *folder, const struct review_options *options, struct error *error);
/* Appends one self-contained page. */
int review_html(const char *folder, struct buf *page, struct error *error);

/* What both are made from. Start from {0}. */
struct review {
    struct scan scan;
    struct tally tally;
    struct story *story;
    enum integrity integrity;
    struct buf integrity_text;
};

int review_open(struct review *review, const char *folder, entry_sink *sink, void *context,
                struct error *error);
/* As scan_next(), and adds the event to the tally and the story. */
int review_next(struct review *review, struct error *error);
/* At the end: finishes the story and sets `integrity`. */
void review_conclude(struct review *review);
/* Appends the verdict, and returns how much it should worry the reader. */
enum level review_verdict(const struct review *review, struct buf *out);
/* As summary_rows(), with what the session was and how it ended. */
void review_rows(const struct review *review, struct strv *rows);
void review_free(struct review *review);

/* An event's time as "2026-12-25 13:15:00" in the reader's zone. */
struct short_text review_local_time(const char *timestamp);

#endif
