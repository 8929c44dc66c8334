#include "alias/command_line.h"

#include "alias/flag_table.h"
#include "base/text.h"
#include "config/clean.h"

/* A flag that we did not know could hide a `run` from us, so it is refused here too. */
static int find_subcommand(struct docker_request *request, const char *const **words,
                           struct error *error)
{
    if (flags_parse(flags_of_docker, words, request, error) < 0)
        return -1;
    if (text_equal(**words, "container")) {
        ++*words;
        if (flags_parse(flags_of_docker, words, request, error) < 0)
            return -1;
    }
    if (**words)
        request->subcommand = xstrdup(*(*words)++);
    return 0;
}

int command_line_parse(struct docker_request *request, const char *const *words,
                       struct error *error)
{
    request->kind = REQUEST_RUN;
    request->spec.keep = true;
    request->spec.engine_logs = true;
    if (find_subcommand(request, &words, error) < 0)
        return -1;
    if (!text_equal(request->subcommand, "run")) {
        request->kind = REQUEST_OTHER;
        return 0;
    }
    if (flags_parse(flags_of_run, &words, request, error) < 0)
        return -1;
    if (request->kind == REQUEST_RUN_HELP)
        return 0;
    if (!*words)
        return error_set(error, "no image is named (usage: docker run [OPTIONS] IMAGE [COMMAND])");
    if (request->spec.workdir && *request->spec.workdir != '/')
        return error_set(error, "--workdir: \"%s\" is not an absolute path", request->spec.workdir);
    request->spec.image = clean_image(*words, NULL, error);
    strv_add_all(&request->spec.command, words + 1);
    return request->spec.image ? 0 : -1;
}
