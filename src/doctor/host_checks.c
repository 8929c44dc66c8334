#include "doctor/host_checks.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "agent/image.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "base/units.h"
#include "clipboard/reader.h"
#include "config/git_variables.h"
#include "doctor/model_check.h"
#include "engine/gpu.h"
#include "engine/image.h"
#include "engine/kernel.h"
#include "supervisor/container_spec.h"
#include "supervisor/host_programs.h"

enum {
    PINGS = 3 /* of which the quickest counts */
};

static bool fail(struct report *report, const char *name, const struct error *error)
{
    report_add(report, name, CHECK_FAILED, "%s", error->text);
    return false;
}

bool host_check_engine(struct report *report, struct launch *launch)
{
    const struct engine_facts *facts = &launch->facts;
    AUTO_STRV struct strv writable = {0};
    struct error error;

    if (launch->config)
        host_programs_list_writable(launch, &writable);
    launch->engine = engine_connect(&(struct engine_choice){.untrusted = &writable}, &error);
    if (!launch->engine || engine_facts_fetch(launch->engine, &launch->facts, &error) < 0 ||
        container_spec_check_engine(facts, &error) < 0)
        return fail(report, "engine", &error);
    report_add(report, "engine", CHECK_OK, "%s%s %s at %s, with %" PRId64 " CPUs and %s",
               facts->rootless ? "rootless " : "", launch->engine->driver->name, facts->version,
               launch->engine->address, facts->cpus, units_size(facts->memory).text);
    return true;
}

static const char *reason_for_stream(const struct launch *launch)
{
    struct utsname here;

    if (launch->config->engine.stream == STREAM_ALWAYS)
        return "engine.stream asks for it";
    if (launch->engine->lifeline >= 0)
        return "the engine is reached over the network";
    if (uname(&here) == 0 && !engine_names_kernel(launch->facts.kernel, here.release))
        return "the engine runs on another kernel";
    return "the engine does not share our files and processes";
}

void host_check_path(struct report *report, const struct launch *launch)
{
    const struct engine_request ping = {.method = "GET", .path = "/_ping"};
    int64_t round_trip_ms = INT64_MAX;
    struct error error;

    if (!launch->facts.elsewhere) {
        report_add(report, "path", CHECK_OK, "direct, as the engine shares our kernel and files");
        return;
    }
    for (int i = 0; i < PINGS; i++) {
        const int64_t began = clock_ms();

        if (engine_call(launch->engine, &ping, NULL, &error) < 0) {
            fail(report, "path", &error);
            return;
        }
        const int64_t took = clock_ms() - began;
        round_trip_ms = MIN(round_trip_ms, took);
    }
    report_add(report, "path", CHECK_OK,
               "one stream, as %s; Linux %s on %s, %" PRId64 " ms there and back",
               reason_for_stream(launch), launch->facts.kernel, launch->facts.architecture,
               round_trip_ms);
}

bool host_check_settings(struct report *report, struct launch *launch)
{
    const struct config *config = launch->config;
    AUTO_STRV struct strv files = {0};
    struct error error;

    launch->spec.user = xasprintf("%u", launch->facts.rootless ? 0 : getuid());
    if (container_spec_harden(launch, &error) < 0)
        return fail(report, "settings", &error);
    strv_add(&files, file_exists(config->user_file) ? config->user_file : "the defaults");
    if (config->repository_file)
        strv_printf(&files, "%s%s", config->repository_file,
                    config->untrusted.count ? " (in part, until `claude-sandbox trust`)" : "");
    AUTO_FREE char *sources = strv_join(&files, " and ");
    report_add(report, "settings", CHECK_OK, "%s", sources);
    return true;
}

bool host_check_image(struct report *report, const struct launch *launch)
{
    struct error error;
    AUTO_FREE char *name = agent_image_name(launch->config, &error);
    AUTO_JSON cJSON *image = name ? image_inspect(launch->engine, name, &error) : NULL;

    if (image) {
        report_add(report, "image", CHECK_OK, "%s, built on %.10s", name,
                   json_text_or(image, "Created", "a day unknown"));
        return true;
    }
    if (name && error.code == ENOENT && text_starts(name, IMAGE_DEFAULT))
        error_set(&error, "the engine has no image \"%s\"; run `claude-sandbox build`", name);
    else if (name && error.code == ENOENT)
        error_set(&error, "the engine has no image \"%s\"; run `docker pull %s`", name, name);
    return fail(report, "image", &error);
}

/* A source that is named but missing would stop a launch. Returns false if none is named. */
static bool host_check_source(struct report *report, const char *name, const char *purpose,
                              const struct secret_source *source)
{
    if (source->env && text_is_empty(getenv(source->env)))
        report_add(report, name, CHECK_FAILED, "%s%s is not set; export it", purpose, source->env);
    else if (source->file && access(source->file, R_OK) < 0)
        report_add(report, name, CHECK_FAILED, "%scannot read %s", purpose, source->file);
    else if (source->env || source->file)
        report_add(report, name, CHECK_OK, "%s%s", purpose,
                   source->env ? source->env : source->file);
    else if (source->command.count)
        report_add(report, name, CHECK_OK, "%sfrom running %s, which was not tried", purpose,
                   source->command.items[0]);
    return source->env || source->file || source->command.count;
}

static void add_variable_of(struct strv *found, const char *host)
{
    struct host_rule rule;
    struct error ignored;

    if (!host || host_rule_parse(host, &rule, &ignored) < 0)
        return;
    rule.port = rule.port ? rule.port : PORT_HTTPS;
    const char *variable = git_variables_of_host(&rule);

    if (variable)
        strv_printf(found, "%s for %s", variable, rule.name);
}

static void host_check_git_token(struct report *report, const char *name, enum git_token token,
                                 const struct secret_source *source)
{
    AUTO_STRV struct strv found = {0};

    if (host_check_source(report, name, "", source))
        return;
    if (git_variables_general(token))
        strv_add(&found, git_variables_general(token));
    for (const struct git_service *service = git_services; service->host; service++) {
        add_variable_of(&found, service->host);
        add_variable_of(&found, git_variables_server(service));
    }
    AUTO_FREE char *list = strv_join(&found, ", ");

    if (found.count > 0)
        report_add(report, name, CHECK_OK, "%s", list);
    else
        report_add(report, name, CHECK_NONE, "export GIT_KEY_SANDBOX, if you need one");
}

void host_check_credentials(struct report *report, const struct launch *launch)
{
    const struct config *config = launch->config;

    model_check(report, launch);
    host_check_git_token(report, "git-read-token", GIT_TOKEN_READ, &config->git.read_token);
    host_check_git_token(report, "git-write-token", GIT_TOKEN_WRITE, &config->git.write_token);
    for (size_t i = 0; i < config->credentials.count; i++) {
        const struct credential *credential = &config->credentials.items[i];
        AUTO_FREE char *purpose = xasprintf("for %s: ", credential->host);

        host_check_source(report, "credential", purpose, &credential->source);
    }
}

void host_check_gpu(struct report *report, const struct launch *launch)
{
    if (launch->spec.gpus || launch->spec.cdi_devices.count)
        report_add(report, "gpu", CHECK_OK, "%s",
                   launch->facts.elsewhere ? "the engine is asked for it" : "the engine offers it");
    else if (text_equal(launch->config->gpus, "none"))
        report_add(report, "gpu", CHECK_NONE, "turned off by %s",
                   config_origin_of(launch->config, "gpus"));
    else if (launch->facts.elsewhere)
        report_add(report, "gpu", CHECK_NONE, GPU_REMOTE_ADVICE);
    else if (launch->spec.gpu_remedy)
        report_add(report, "gpu", CHECK_NONE, "the engine does not offer it; %s",
                   launch->spec.gpu_remedy);
    else
        report_add(report, "gpu", CHECK_NONE, "this machine has no NVIDIA GPU");
}

void host_check_clipboard(struct report *report, const struct launch *launch)
{
    const struct config *config = launch->config;
    struct error error;
    AUTO_FREE char *tool = clipboard_find_tool(&(struct strv){0}, &error);

    if (!config->claude.paste_images)
        report_add(report, "clipboard", CHECK_NONE, "turned off by %s",
                   config_origin_of(config, "claude.paste_images"));
    else if (tool)
        report_add(report, "clipboard", CHECK_OK, "Ctrl-V pastes an image, with %s", tool);
    else
        report_add(report, "clipboard", CHECK_NONE, "%s", error.text);
}
