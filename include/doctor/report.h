/* What `doctor` found: one line for each check. */
#ifndef DOCTOR_REPORT_H
#define DOCTOR_REPORT_H

#include "base/json.h"

#define AUTO_REPORT __attribute__((cleanup(report_free)))

enum check_result {
    CHECK_OK, /* these two are for the set-up */
    CHECK_NONE,
    CHECK_HELD, /* these two for a protection */
    CHECK_NOT_ENFORCED,
    CHECK_FAILED,
};

struct report_line {
    const char *name;
    enum check_result outcome;
    char *detail;
};

/* Start from {0}. */
struct report {
    struct report_line *lines;
    size_t count;
};

/* Keeps `name`, which must outlive the report. */
void report_add(struct report *report, const char *name, enum check_result outcome,
                const char *format, ...) PRINTF_LIKE(4, 5);
size_t report_count(const struct report *report, enum check_result outcome);
void report_print(const struct report *report);
void report_print_json(const struct report *report);
void report_free(struct report *report);

#endif
