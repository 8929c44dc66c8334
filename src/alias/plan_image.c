#include <errno.h>
#include <unistd.h>

#include "agent/image.h"
#include "alias/docker_cli.h"
#include "alias/plan.h"
#include "base/process.h"
#include "base/say.h"
#include "base/text.h"
#include "engine/image.h"

/* The real docker knows the user's registry logins and credential helpers, and we need not. */
static int pull_with_docker(const char *docker, const struct docker_request *request,
                            const struct engine *engine, struct error *error)
{
    const int fds[] = {-1, request->quiet_pull ? -1 : STDERR_FILENO, STDERR_FILENO};
    AUTO_FREE char *host = xasprintf("unix://%s", engine->socket_path);
    AUTO_STRV struct strv argv = {0};

    strv_add_all(&argv, WORDS(docker, "--host", host, "pull", request->spec.image));
    if (request->spec.platform)
        strv_add_all(&argv, WORDS("--platform", request->spec.platform));
    const struct process_options options = {
        .argv = strv_array(&argv), .fds = fds, .fd_count = ARRAY_SIZE(fds), .foreground = true};
    const pid_t child = process_start(&options, error);
    if (child < 0)
        return -1;
    return process_wait(child) == 0 ? 0 : error_set(error, "check its name, and `docker login`");
}

static int fetch(const struct docker_request *request, const struct launch *launch,
                 struct error *error)
{
    const struct spec *spec = &request->spec;
    AUTO_FREE char *docker = docker_cli_find();

    /* Ours is in no registry, where a stranger's might have its name. */
    if (text_in(spec->image, WORDS(IMAGE_DEFAULT, IMAGE_DEFAULT ":latest")))
        return agent_image_build(
            launch->engine, launch->config,
            &(struct agent_image_options){.rebuild = request->pull == PULL_ALWAYS}, error);
    if (!request->quiet_pull)
        say("pulling the image %s", spec->image);
    if ((docker ? pull_with_docker(docker, request, launch->engine, error)
                : image_pull(launch->engine, spec->image, spec->platform, request->quiet_pull,
                             error)) < 0)
        return error_prefix(error, "cannot pull the image %s", spec->image);
    return 0;
}

static cJSON *find(const struct spec *spec, struct engine *engine, struct error *error)
{
    AUTO_JSON cJSON *image = image_inspect(engine, spec->image, error);

    if (image ? image_suits(image, spec->platform) : error->code != ENOENT)
        return TAKE(image);
    error_set(error, "the engine has no image %s%s%s; name another, or let it be pulled",
              spec->image, spec->platform ? " for " : "", spec->platform ? spec->platform : "");
    error->code = ENOENT;
    return NULL;
}

cJSON *plan_image(const struct docker_request *request, const struct launch *launch,
                  struct error *error)
{
    if (request->pull != PULL_ALWAYS) {
        cJSON *image = find(&request->spec, launch->engine, error);
        if (image || error->code != ENOENT || request->pull == PULL_NEVER)
            return image;
    }
    return fetch(request, launch, error) < 0 ? NULL : find(&request->spec, launch->engine, error);
}
