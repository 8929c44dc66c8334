#include "alias/request.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

struct engine_choice docker_request_engine(const struct docker_request *request)
{
    return (struct engine_choice){
        .host = request->host, .context = request->context, .tls = request->tls};
}

void docker_request_free(struct docker_request *request)
{
    char *const texts[] = {
        request->subcommand,    request->host,         request->context,
        request->docker_config, request->config_file,  request->entrypoint,
        request->tls.ca_file,   request->tls.key_file, request->tls.certificate_file};
    struct strv *const lists[] = {&request->settings, &request->env_files,  &request->folders,
                                  &request->permits,  &request->notes,      &request->dropped,
                                  &request->exposed,  &request->added_hosts};

    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        free(texts[i]);
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
        strv_free(lists[i]);
    spec_free(&request->spec);
    *request = (struct docker_request){0};
}

void docker_request_add_setting(struct docker_request *request, const char *flag, const char *value)
{
    strv_add_all(&request->settings, WORDS(flag, value));
}

/* As Docker reads it: quotes and trailing blanks belong to the value. */
int docker_request_parse_env_file(const char *text, struct strv *variables, struct error *error)
{
    text = text_without_mark(text);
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
