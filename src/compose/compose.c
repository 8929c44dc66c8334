#include "compose/compose.h"

#include <stdlib.h>
#include <string.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "compose/model.h"
#include "compose/program.h"
#include "compose/stage.h"

/* Where no file is, so that a path from `~` is one outside the repository. */
#define NO_HOME "/nonexistent"

enum {
    PRINTED_MAX = 4 << 20,
    COMPLAINTS_MAX = 64 << 10,
    ROUNDS_MAX = 8,
    NAMES_SHOWN = 6,
};

struct loading {
    struct stage stage;
    struct strv paths;    /* of the request's files, from the repository's top */
    char *project_folder; /* that of the first, from which Compose takes relative paths */
    struct buf printed;
    char *complaints;
};

static void loading_free(struct loading *loading)
{
    stage_close(&loading->stage);
    strv_free(&loading->paths);
    free(loading->project_folder);
    buf_free(&loading->printed);
    free(loading->complaints);
}

static int locate_files(struct loading *loading, const struct compose_request *request,
                        struct error *error)
{
    const char *root = request->project->root;

    if (!root)
        return error_set(error,
                         "a URL's Compose file is never read; clone it, and name the folder");
    STRV_FOREACH(file, request->files) {
        AUTO_FREE char *parent = path_parent(file);
        AUTO_FREE char *real = realpath(parent, NULL);
        const char *folder = real ? path_below(real, root) : NULL;

        if (!real)
            return error_errno(error, "cannot read %s", file);
        if (!folder)
            return error_set(error, "%s is outside the repository %s; name a Compose file in it",
                             file, root);
        if (!loading->project_folder)
            loading->project_folder = xstrdup(folder);
        strv_add_owned(&loading->paths, path_join(folder, path_name(file)));
    }
    return 0;
}

/* Only the variables that the user hands to the sandbox, where the agent reads them anyway. */
static void list_variables(const struct loading *loading, const struct config *config,
                           struct strv *env)
{
    AUTO_FREE char *here = path_join(loading->stage.root, loading->project_folder);

    /* Each thread's stack counts towards its limit on memory. */
    strv_add_all(env, WORDS("HOME=" NO_HOME, "GOMAXPROCS=2"));
    strv_printf(env, "PWD=%s", here);
    STRV_FOREACH(variable, &config->env) {
        AUTO_FREE char *name = NULL;
        const char *value = config_variable(variable, &name);

        if (value && !text_in(name, WORDS("HOME", "PWD")) && !text_starts(name, "LD_"))
            strv_printf(env, "%s=%s", name, value);
    }
}

/* With its paths from the repository's top. The caller frees it. */
static char *without_stage(const struct stage *stage, const char *text)
{
    AUTO_FREE char *prefix = xasprintf("%s/", stage->root);
    struct buf plain = {0};

    for (const char *found; (found = strstr(text, prefix)); text = found + strlen(prefix))
        buf_add(&plain, text, (size_t)(found - text));
    buf_add_text(&plain, text);
    return buf_take(&plain);
}

static int run_once(struct loading *loading, const char *program, const struct config *config,
                    struct error *error)
{
    AUTO_STRV struct strv arguments = {0}, env = {0};
    AUTO_BUF struct buf errors = {.max = COMPLAINTS_MAX};

    STRV_FOREACH(path, &loading->paths)
        strv_printf(&arguments, "--file=%s/%s", loading->stage.root, path);
    strv_add_all(&arguments, WORDS("config", "--format", "json"));
    list_variables(loading, config, &env);
    buf_clear(&loading->printed);
    const int status =
        compose_program_run(&(struct compose_call){program, loading->stage.root, &arguments, &env,
                                                   &loading->printed, &errors},
                            error);
    free(loading->complaints);
    loading->complaints = without_stage(&loading->stage, buf_text(&errors));
    return status;
}

/* A path that is put together from variables shows only when Compose misses the file. */
static int run(struct loading *loading, const char *program, const struct config *config,
               struct error *error)
{
    for (int round = 1;; round++) {
        const int status = run_once(loading, program, config, error);

        if (status <= 0 || round == ROUNDS_MAX)
            return status;
        const int added =
            stage_add_words(&loading->stage, loading->complaints, loading->project_folder, error);
        if (added <= 0)
            return added < 0 ? -1 : status;
    }
}

static bool is_warning(const char *line)
{
    return strstr(line, "level=warn") != NULL;
}

static int explain_failure(const char *complaints, struct error *error)
{
    AUTO_STRV struct strv lines = {0};

    /* What follows these words of Go's runtime is a dump of its threads. */
    if (strstr(complaints, "out of memory") || strstr(complaints, "cannot allocate memory"))
        return error_set(error, "Compose ran out of memory on it; look for aliases that multiply");
    strv_split(&lines, complaints, "\r\n");
    for (size_t i = lines.count; i-- > 0;) {
        if (is_warning(lines.items[i]))
            strv_remove_at(&lines, i);
    }
    AUTO_FREE char *text = strv_join(&lines, " ");
    error_set(error, "%.600s", *text ? text : "Compose failed; is it version 2 or later?");
    if (strstr(text, "permission denied") || strstr(text, "not permitted"))
        error_advise(error,
                     "a Compose file may name only files of the repository, by relative paths");
    else if (strstr(text, "required variable"))
        error_advise(error, "your variables are not passed on, unless `-e NAME` names one");
    return -1;
}

static void note_unset_variables(const char *complaints, struct config *config)
{
    AUTO_STRV struct strv lines = {0}, names = {0};

    strv_split(&lines, complaints, "\n");
    STRV_FOREACH(line, &lines) {
        const char *quote = strstr(line, "variable is not set") ? strstr(line, "\\\"") : NULL;
        AUTO_FREE char *name = quote ? xstrndup(quote + 2, strcspn(quote + 2, "\\")) : NULL;
        if (name)
            strv_add_unique(&names, name);
    }
    AUTO_FREE char *listed = strv_abridge(&names, NAMES_SHOWN);
    if (*listed)
        strv_printf(&config->compose_notes, "%s not set (-e NAME passes yours on)", listed);
}

void compose_protect(struct config *config, const char *path)
{
    AUTO_BUF struct buf pattern = {0};

    buf_add_char(&pattern, '/');
    for (; *path; path++)
        buf_printf(&pattern, "%s%c", strchr("*?[\\ ", *path) ? "\\" : "", *path);
    strv_add_unique(&config->workspace.protect, pattern.data);
}

/* One that is missing today would be read too, and its variables can make up an image's name. */
static void protect_variables_beside(struct config *config, const char *path)
{
    AUTO_FREE char *variables = xasprintf("%.*s.env", (int)(path_name(path) - path), path);

    compose_protect(config, variables);
}

/* What it prints becomes the services, so it must not be a program that a sandbox has written. */
static char *find_program(const struct project *project, const struct config *config,
                          struct error *error)
{
    AUTO_STRV struct strv writable = {0};

    strv_add(&writable, project->root);
    config_list_writable_mounts(config, &writable);
    return compose_program_find(&writable, error);
}

static int load(struct loading *loading, struct config *config,
                const struct compose_request *request, struct compose_result *result,
                struct error *error)
{
    AUTO_FREE char *program = find_program(request->project, config, error);
    AUTO_STRV struct strv read = {0}, withheld = {0};

    if (!program || stage_open(&loading->stage, request->project, config, error) < 0)
        return -1;
    STRV_FOREACH(path, &loading->paths) {
        if (stage_add(&loading->stage, path, loading->project_folder, error) < 0)
            return -1;
    }
    const int status = run(loading, program, config, error);
    if (status < 0)
        return -1;
    stage_list_read(&loading->stage, &read, &withheld);
    AUTO_FREE char *names = strv_abridge(&withheld, NAMES_SHOWN);
    AUTO_FREE char *notice =
        xasprintf("%s taken as empty (secret or hidden; --include PATH lets one in)", names);
    if (status > 0) {
        explain_failure(loading->complaints, error);
        return *names ? error_advise(error, "%s", notice) : -1;
    }
    if (*names)
        strv_add(&config->compose_notes, notice);
    note_unset_variables(loading->complaints, config);
    result->sources = cJSON_CreateObject();
    STRV_FOREACH(path, &read) {
        AUTO_FREE char *copy = path_join(loading->stage.root, path);
        AUTO_BUF struct buf text = {0};

        if (file_read(copy, &text, error) < 0)
            return -1;
        json_set_text(result->sources, path, digest_sha256(buf_text(&text), text.length).hex);
        /* The next run obeys these files unasked, and pulls the images that they name. */
        compose_protect(config, path);
        protect_variables_beside(config, path);
    }
    return compose_model_read(&loading->printed, loading->stage.root, request, config, result,
                              error);
}

int compose_load(struct config *config, const struct compose_request *request,
                 struct compose_result *result, struct error *error)
{
    __attribute__((cleanup(loading_free))) struct loading loading = {.stage.opens = -1,
                                                                     .printed.max = PRINTED_MAX};

    if (request->files->count == 0)
        return 0;
    if (locate_files(&loading, request, error) < 0)
        return -1;
    AUTO_FREE char *names = strv_join(&loading.paths, ", ");
    return load(&loading, config, request, result, error) < 0 ? error_prefix(error, "%s", names)
                                                              : 0;
}

void compose_result_free(struct compose_result *result)
{
    char *const texts[] = {result->image, result->context, result->dockerfile, result->target,
                           result->user};

    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        free(texts[i]);
    cJSON_Delete(result->sources);
    strv_free(&result->build_args);
    strv_free(&result->env);
    strv_free(&result->ignored);
    cJSON_Delete(result->model);
    free(result->model_root);
    *result = (struct compose_result){0};
}
