/* What `doctor` found: one line for each check. */
#ifndef DOCTOR_REPORT_H
#define DOCTOR_REPORT_H

#include "base/json.h"

#define AUTO_REPORT __attribute__((cleanup(report_free)))

enum outcome {
    OUTCOME_OK, /* these two are for the set-up */
    OUTCOME_NONE,
    OUTCOME_HELD, /* these two for a protection */
    OUTCOME_NOT_ENFORCED,
    OUTCOME_FAILED,
};

struct report_line {
    const char *name;
    enum outcome outcome;
    char *detail;
};

/* Start from {0}. */
struct report {
    struct report_line *lines;
    size_t count;
};

/* Keeps `name`, which must outlive the report. */
void report_add(struct report *report, const char *name, enum outcome outcome, const char *format,
                ...) PRINTF_LIKE(4, 5);
size_t report_count(const struct report *report, enum outcome outcome);
void report_print(const struct report *report);
void report_print_json(const struct report *report);
void report_free(struct report *report);

#endif
