#include "alias/request.h"

#include <stdlib.h>
#include <string.h>

#include "alias/flags.h"
#include "base/text.h"
#include "config/clean.h"

/* A flag that we did not know could hide a `run` from us, so it is refused here too. */
static int find_subcommand(struct request *request, const char *const **words, struct error *error)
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

int request_parse(struct request *request, const char *const *words, struct error *error)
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

void request_free(struct request *request)
{
    char *const texts[] = {request->subcommand,    request->host,        request->context,
                           request->docker_config, request->config_file, request->entrypoint};
    struct strv *const lists[] = {&request->settings, &request->env_files, &request->folders,
                                  &request->permits, &request->notes};

    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        free(texts[i]);
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
        strv_free(lists[i]);
    spec_free(&request->spec);
    *request = (struct request){0};
}

void request_add_setting(struct request *request, const char *flag, const char *value)
{
    strv_add_all(&request->settings, WORDS(flag, value));
}

/* As Docker reads it: quotes and trailing blanks belong to the value. */
int request_parse_env_file(const char *text, struct strv *variables, struct error *error)
{
    const char *unmarked = text_after(text, "\xef\xbb\xbf");

    text = unmarked ? unmarked : text;
    for (size_t number = 1; *text; number++) {
        text += strspn(text, " \t");
        const size_t length = strcspn(text, "\n");
        AUTO_FREE char *line = xstrndup(text, length - (length && text[length - 1] == '\r'));

        text += length + (text[length] == '\n');
        if (!*line || *line == '#')
            continue;
        /* The line is not quoted, since it may be a piece of a secret. */
        if (*line == '=' || strcspn(line, " \t\r") < strcspn(line, "="))
            return error_set(error, "line %zu is not NAME=VALUE or NAME", number);
        strv_add(variables, line);
    }
    return 0;
}
