#include "engine/build.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "engine/build_log.h"
#include "engine/client.h"
#include "engine/driver.h"
#include "engine/progress.h"

#define NEEDS_BUILDX "buildx plugin (the package docker-buildx or docker-buildx-plugin)"
#define NEEDS_PODMAN "Podman has its own builder, and only its newer releases read here-documents"
#define NEEDS_FRONTEND                                                                             \
    "before Docker 23, here-documents and COPY --link need `# syntax=docker/dockerfile:1` as the " \
    "first line"

enum {
    PROBE_TIMEOUT_MS = 30000,
    API_MINOR_HERE_DOCUMENTS = 42, /* Docker 23 */
};

const char *const build_proxy_variables[] = {
    "http_proxy",  "https_proxy", "ftp_proxy", "all_proxy", "no_proxy", "HTTP_PROXY",
    "HTTPS_PROXY", "FTP_PROXY",   "ALL_PROXY", "NO_PROXY",  NULL};

struct classic_build {
    struct build_log log;
    char *failure;
};

static bool on_classic_progress(void *context, const cJSON *message)
{
    struct classic_build *build = context;
    const char *output = json_text_or(message, "stream", "");
    AUTO_FREE char *status = progress_is_count(message) ? NULL : progress_status(message);

    if (progress_failure(message))
        alloc_replace(&build->failure, progress_failure(message));
    if (status) {
        build_log_add(&build->log, status, strlen(status));
        build_log_add(&build->log, "\n", 1);
    }
    build_log_add(&build->log, output, strlen(output));
    return true;
}

/* BuildKit takes a proxy's name in either case, and of two values either one, by chance. */
static const char *proxy_argument(const struct build *build, const char *name)
{
    JSON_FOREACH(argument, build->arguments) {
        if (strcasecmp(argument->string, name) == 0)
            return cJSON_GetStringValue(argument);
    }
    return NULL;
}

static cJSON *all_arguments(const struct build *build)
{
    cJSON *all = build->network ? cJSON_Duplicate(build->network, true) : cJSON_CreateObject();

    for (const char *const *name = build_proxy_variables; *name; name++) {
        if (proxy_argument(build, *name))
            json_set_text(all, *name, proxy_argument(build, *name));
    }
    JSON_FOREACH(argument, build->arguments)
        json_set_text(all, argument->string, cJSON_GetStringValue(argument));
    return all;
}

static int build_classic(struct engine *engine, const struct build *build, struct error *error)
{
    AUTO_JSON cJSON *all = all_arguments(build);
    AUTO_FREE char *arguments = json_print(all);
    struct classic_build progress = {0};
    AUTO_BUF struct buf path = {0};
    AUTO_BUILD_CONTEXT struct build_context packed = {.archive = -1};
    const struct build_context *context = build->folder ? &packed : build->context;

    if (build->folder && build_context_of_folder(&packed, build->folder, error) < 0)
        return -1;
    struct buf archive = {.length = (size_t)lseek(context->archive, 0, SEEK_END)};
    archive.data = mmap(NULL, archive.length, PROT_READ, MAP_PRIVATE, context->archive, 0);
    if (archive.data == MAP_FAILED)
        return error_errno(error, "cannot read the build's context");
    buf_printf(&path, "/build?forcerm=1&nocache=%d", build->fresh);
    /* Podman takes a word that it does not know for its default, which has a network. */
    const char *no_network = engine->driver == &engine_driver_podman ? "NetworkDisabled" : "none";
    engine_query(&path, "networkmode", build->offline ? no_network : "host");
    engine_query(&path, "t", build->tag);
    engine_query(&path, "dockerfile", context->dockerfile);
    engine_query(&path, "target", build->target);
    engine_query(&path, "buildargs", arguments);

    const struct engine_request request = {.method = "POST",
                                           .path = path.data,
                                           .tar = &archive,
                                           .on_progress = on_classic_progress,
                                           .context = &progress};
    const int result = engine_call(engine, &request, NULL, error);
    AUTO_FREE char *failure = progress.failure;
    munmap(archive.data, archive.length);
    build_log_end(&progress.log, failure || result < 0);
    build_log_free(&progress.log);
    return failure ? error_set(error, "%.500s", failure) : result;
}

/*
 * The client keeps our environment, which its credential helpers need. None of it reaches a step
 * but through an argument without a value, and only the user's proxies go so, to keep a password
 * out of `ps`. A repository's must not, as the client would send its own requests and logins there.
 * It is given neither --ssh nor --secret. BUILDX_BUILDER could name another machine.
 *
 * To label the image, buildx runs git in the context, whose files can pass for a bare repository
 * with a config of its own. With this GIT_DIR, git looks for none.
 */
static void client_environment(const struct build *build, struct strv *env)
{
    for (char **variable = environ; *variable; variable++) {
        AUTO_FREE char *name = xstrndup(*variable, strcspn(*variable, "="));

        if (!text_in(name, build_proxy_variables) && !text_starts(name, "BUILDX_") &&
            !text_starts(name, "BUILDKIT_") &&
            !text_in(name, WORDS("DOCKER_BUILDKIT", "DOCKER_CONTEXT", "DOCKER_DEFAULT_PLATFORM",
                                 "GIT_DIR")))
            strv_add(env, *variable);
    }
    engine_client_drop_tls(env);
    for (const char *const *name = build_proxy_variables; *name; name++)
        strv_printf(env, "%s=%s", *name, json_text_or(build->network, *name, ""));
    strv_add_all(env, WORDS("DOCKER_BUILDKIT=1", "BUILDX_BUILDER=default", "DOCKER_CLI_HINTS=false",
                            "BUILDX_GIT_INFO=false", "GIT_DIR=/dev/null"));
}

/* Before version 23 a client has BuildKit in it; later ones need the buildx plugin. */
static bool client_has_buildkit(const struct strv *command, const struct strv *env)
{
    AUTO_STRV struct strv argv = {0};
    AUTO_BUF struct buf help = {0};
    struct error ignored;

    strv_add_all(&argv, strv_array(command));
    strv_add(&argv, "--help");
    const struct process_options options = {.argv = strv_array(&argv), .env = strv_array(env)};
    const struct process_io io = {.output = &help, .timeout_ms = PROBE_TIMEOUT_MS};
    return process_run(&options, &io, &ignored) == 0 && strstr(buf_text(&help), "--progress");
}

static void add_options(struct strv *argv, const struct build *build)
{
    AUTO_JSON cJSON *all = all_arguments(build);

    strv_add_all(argv, WORDS("--progress=plain", "--network=host"));
    strv_printf(argv, "--tag=%s", build->tag);
    strv_printf(argv, "--file=%s",
                build->folder ? build->folder->dockerfile : build->context->dockerfile);
    if (build->target)
        strv_printf(argv, "--target=%s", build->target);
    if (build->fresh)
        strv_add(argv, "--no-cache");
    for (const char *const *name = build_proxy_variables; *name; name++)
        strv_printf(argv, "--build-arg=%s", *name);
    JSON_FOREACH(argument, all) {
        if (!text_in(argument->string, build_proxy_variables) ||
            proxy_argument(build, argument->string))
            strv_printf(argv, "--build-arg=%s=%s", argument->string, argument->valuestring);
    }
    strv_add(argv, build->folder ? build->folder->path : "-");
}

static int build_with_client(const struct build *build, struct strv *argv, const struct strv *env,
                             struct error *error)
{
    AUTO_BUILD_LOG struct build_log log = {0};
    const int archive = build->folder ? -1 : build->context->archive;
    int ends[2];

    if ((archive >= 0 && lseek(archive, 0, SEEK_SET) < 0) || pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(error, "cannot run %s", argv->items[0]);
    AUTO_CLOSE int output = ends[0];
    const int fds[] = {archive, ends[1], ends[1]};
    add_options(argv, build);
    const pid_t child = engine_client_start(argv, env, fds, error);
    fd_close(&ends[1]);
    if (child < 0)
        return -1;
    if (build_log_follow(&log, child, output))
        return 0;
    return error_set(error, "%.500s", log.last ? log.last : "docker failed");
}

/* Adds the advice, or with NULL nothing, if the builder did not understand the Dockerfile. */
static int explain_syntax_error(struct error *error, const char *advice)
{
    if (!strcasestr(error->text, "parse error") &&
        !strcasestr(error->text, "unknown instruction") &&
        !strstr(error->text, "requires BuildKit"))
        return -1;
    if (advice)
        error_advise(error, "%s", advice);
    error->code = EINVAL;
    return -1;
}

int build_run(struct engine *engine, const struct build *build, struct error *error)
{
    AUTO_STRV struct strv argv = {0}, env = {0};

    if (build->classic)
        return build_classic(engine, build, error);
    if (engine->driver == &engine_driver_podman)
        return build_classic(engine, build, error) == 0 ? 0
                                                        : explain_syntax_error(error, NEEDS_PODMAN);
    const bool has_client = engine_client_command(engine, "build", &argv);
    client_environment(build, &env);
    if (has_client && client_has_buildkit(&argv, &env)) {
        if (build_with_client(build, &argv, &env, error) == 0)
            return 0;
        return explain_syntax_error(
            error, engine->api_minor < API_MINOR_HERE_DOCUMENTS ? NEEDS_FRONTEND : NULL);
    }
    if (build_classic(engine, build, error) == 0)
        return 0;
    return explain_syntax_error(
        error, has_client ? "for BuildKit, install Docker's " NEEDS_BUILDX
                          : "for BuildKit, install Docker's client and its " NEEDS_BUILDX);
}
