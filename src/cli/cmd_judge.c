#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/status.h"
#include "base/text.h"
#include "cli/command.h"
#include "push/judge.h"
#include "push/mapped_file.h"

static int folder_or_none(int fd)
{
    struct stat status;

    return fstat(fd, &status) == 0 && S_ISDIR(status.st_mode) ? fd : -1;
}

static cJSON *judge(const char *kind, const struct mapped_file *body, struct judge_objects objects,
                    const struct buf *lines)
{
    cJSON *report = judge_body(kind, body->bytes, body->size, objects);
    AUTO_STRV struct strv needles = {0};

    strv_split(&needles, buf_text(lines), "\n");
    if (text_equal(kind, JUDGE_PUSH))
        judge_search_push(report, body->bytes, body->size, &needles);
    return report;
}

static cJSON *examine(const char *kind)
{
    const struct judge_objects objects = {
        {folder_or_none(JUDGE_OBJECTS_FD), folder_or_none(JUDGE_OBJECTS_FD + 1)}};
    AUTO_MAPPED_FILE struct mapped_file body = {0};
    AUTO_BUF struct buf needles = {0};
    struct error error;

    if (!mapped_file_open(&body, STDIN_FILENO))
        error_set(&error, "the body is not a file");
    else if (close(STDIN_FILENO) < 0)
        error_errno(&error, "cannot close the body");
    else if (fd_read_all(JUDGE_NEEDLES_FD, &needles) < 0)
        error_errno(&error, "cannot read what to search for");
    else if (judge_confine(objects, &error) == 0)
        return judge(kind, &body, objects, &needles);

    cJSON *failure = cJSON_CreateObject();
    json_set_text(failure, "error", error.text);
    return failure;
}

static int run(const struct invocation *call, struct error *error)
{
    const char *report = json_print(examine(invocation_operand(call, 0)));

    (void)error;
    /* Exit handlers would need calls that are refused by now. */
    _exit(fd_write_all(STDOUT_FILENO, report, strlen(report)) < 0 ? STATUS_ERROR : 0);
}

const struct command command_judge = {
    .name = "judge",
    .group = GROUP_INTERNAL,
    .usage = "KIND",
    .summary = "report what a request to a git host would do",
    .description = "Reads a request's body, confined, for the session that started it.",
    .operands_min = 1,
    .operands_max = 1,
    .run = run,
};
