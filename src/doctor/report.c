#include "doctor/report.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/say.h"
#include "base/text.h"

static const struct {
    const char *words;
    const char *colour;
} outcomes[] = {
    [CHECK_OK] = {"ok", "\033[32m"},
    [CHECK_NONE] = {"none", ""},
    [CHECK_HELD] = {"held", "\033[32m"},
    [CHECK_NOT_ENFORCED] = {"not enforced here", "\033[33m"},
    [CHECK_FAILED] = {"failed", "\033[1;31m"},
};

void report_add(struct report *report, const char *name, enum check_result outcome,
                const char *format, ...)
{
    va_list args;

    va_start(args, format);
    report->lines = xreallocarray(report->lines, report->count + 1, sizeof *report->lines);
    report->lines[report->count++] = (struct report_line){name, outcome, xvasprintf(format, args)};
    va_end(args);
}

size_t report_count(const struct report *report, enum check_result outcome)
{
    size_t count = 0;

    for (size_t i = 0; i < report->count; i++)
        count += report->lines[i].outcome == outcome;
    return count;
}

void report_print(const struct report *report)
{
    const bool colour = say_wants_colour(STDOUT_FILENO);

    for (size_t i = 0; i < report->count; i++) {
        const struct report_line *line = &report->lines[i];
        AUTO_FREE char *detail = text_escaped(line->detail);

        printf("%-18s %s%s%s: %s\n", line->name, colour ? outcomes[line->outcome].colour : "",
               outcomes[line->outcome].words, colour ? "\033[0m" : "", detail);
    }
    printf("\n%zu held, %zu not enforced here, %zu failed\n", report_count(report, CHECK_HELD),
           report_count(report, CHECK_NOT_ENFORCED), report_count(report, CHECK_FAILED));
}

void report_print_json(const struct report *report)
{
    AUTO_JSON cJSON *whole = cJSON_CreateObject();

    json_set_flag(whole, "ok", report_count(report, CHECK_FAILED) == 0);
    cJSON *checks = json_set(whole, "checks", cJSON_CreateArray());
    for (size_t i = 0; i < report->count; i++) {
        const struct report_line *line = &report->lines[i];
        AUTO_FREE char *detail = text_escaped(line->detail);
        cJSON *check = cJSON_CreateObject();

        json_set_text(check, "name", line->name);
        json_set_text(check, "result", outcomes[line->outcome].words);
        json_set_text(check, "detail", detail);
        cJSON_AddItemToArray(checks, check);
    }
    AUTO_FREE char *text = json_print(whole);
    puts(text);
}

void report_free(struct report *report)
{
    for (size_t i = 0; i < report->count; i++)
        free(report->lines[i].detail);
    free(report->lines);
    *report = (struct report){0};
}
