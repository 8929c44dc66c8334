#include <stdio.h>
#include <string.h>

#include "base/say.h"
#include "base/search_path.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/log_folders.h"
#include "devcontainer/prune.h"
#include "services/data.h"
#include "supervisor/kept_output.h"
#include "workspace/retention.h"

#define DEFAULT_AGE "30d"

/* A bare number would mean seconds or bytes, and delete far more than was meant. */
static bool lacks_unit(const char *text)
{
    return !text[strspn(text, "0123456789. \t")] && !text_equal(text, "0");
}

static int read_retention(const struct invocation *call, struct retention *retention,
                          struct error *error)
{
    const char *size = invocation_value(call, "max-size");
    const char *age = invocation_value(call, "older-than");

    *retention = (struct retention){INT64_MAX, INT64_MAX};
    if (!age && !size)
        age = DEFAULT_AGE;
    if (age && (!units_parse_duration(age, &retention->age_max) || lacks_unit(age)))
        return error_set(error, "--older-than: \"%s\" is not an age such as 30d or 12h", age);
    if (size && (!units_parse_size(size, &retention->size_max) || lacks_unit(size)))
        return error_set(error, "--max-size: \"%s\" is not a size such as 500m or 2g", size);
    return 0;
}

/* It may run ssh or kubectl for any project, from any folder. */
static void take_projects_off_search_path(void)
{
    AUTO_STRV struct strv roots = {0};

    retention_list_projects(&roots);
    search_path_trim(&roots);
}

static int run_prune(const struct invocation *call, struct error *error)
{
    const bool dry_run = invocation_has(call, "dry-run");
    const char *verb = dry_run ? "would remove" : "removed";
    AUTO_CATALOG struct catalog catalog = {0};
    struct retention retention;
    int64_t total = 0;
    int64_t freed = 0;
    size_t removed = 0;
    int status = 0;

    if (read_retention(call, &retention, error) < 0 || log_folders_read(call, &catalog, error) < 0)
        return -1;
    for (size_t i = 0; i < catalog.count; i++)
        total += catalog.sessions[i].size;
    for (size_t i = 0; i < catalog.count; i++) {
        const struct logged_session *session = &catalog.sessions[i];
        const bool old = time(NULL) - session->written >= retention.age_max;

        if (session->live || (!old && total - freed <= retention.size_max))
            continue;
        if (!dry_run && catalog_remove(session, error) < 0) {
            say("%s", error->text);
            status = STATUS_ERROR;
            continue;
        }
        if (!dry_run)
            kept_output_remove(session->id);
        AUTO_FREE char *id = text_escaped(session->id);
        printf("%s %s (%s)\n", verb, id, units_size(session->size).text);
        freed += session->size;
        removed++;
    }
    printf("%s %zu of %zu sessions' logs: %s freed, %s kept\n", verb, removed, catalog.count,
           units_size(freed).text, units_size(total - freed).text);
    if (invocation_has(call, "log-dir"))
        return status;
    take_projects_off_search_path();
    if (!retention_prune(&retention, dry_run))
        status = STATUS_ERROR;
    if (data_prune(retention.age_max, dry_run, error) < 0 ||
        devcontainer_prune(retention.age_max, dry_run, error) < 0)
        return -1;
    return status;
}

const struct command command_prune = {
    .name = "prune",
    .group = GROUP_REVIEW,
    .usage = "[OPTIONS]",
    .summary = "delete old logs, histories and private copies",
    .description =
        "Deletes the logs of past sessions, the histories that `diff` and `undo` need, and idle "
        "private copies, by age or by total size; and by age, the data of services and the images "
        "of dev containers that no session has used. With neither option, it deletes those older "
        "than " DEFAULT_AGE ". It never deletes what a running session uses, or work that has not "
        "reached your folder.",
    .examples = WORDS("claude-sandbox prune --older-than 7d",
                      "claude-sandbox prune --max-size 1g --dry-run"),
    .options =
        (const struct command_option[]){
            {"older-than", 0, "AGE", "delete what was last written this long ago"},
            {"max-size", 0, "SIZE",
             "delete the oldest until the logs fit in this size, and the rest does too"},
            {"dry-run", 'n', NULL, "only say what would be deleted"},
            OPTION_LOG_DIR,
            {0},
        },
    .run = run_prune,
};
