/* Which socket the user means: flags, DOCKER_HOST, a context, then the usual places. */
#include <stdlib.h>
#include <string.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "engine/engine.h"

#define DEFAULT_SOCKET "/var/run/docker.sock"

static cJSON *read_docker_file(const char *name)
{
    const char *chosen = getenv("DOCKER_CONFIG");
    AUTO_FREE char *folder = path_expand(NULL, text_is_empty(chosen) ? "~/.docker" : chosen);
    AUTO_FREE char *path = path_join(folder, name);
    AUTO_BUF struct buf text = {0};
    struct error ignored;

    return file_read(path, &text, &ignored) < 0 ? NULL : cJSON_Parse(buf_text(&text));
}

static char *socket_of(const char *host, const char *origin, struct error *error)
{
    const char *path = text_after(host, "unix://");

    if (!text_is_empty(path))
        return xstrdup(path);
    error_set(error,
              "%s is \"%s\", not a unix:// socket; the sandbox must share this machine's kernel, "
              "so run claude-sandbox where the engine runs",
              origin, host);
    return NULL;
}

/* Rootless Docker and Podman serve in the user's runtime folder. */
static char *usual_socket(void)
{
    static const char *const names[] = {"docker.sock", "podman/podman.sock"};
    const char *runtime = getenv("XDG_RUNTIME_DIR");

    for (size_t i = 0; runtime && !file_exists(DEFAULT_SOCKET) && i < ARRAY_SIZE(names); i++) {
        AUTO_FREE char *path = path_join(runtime, names[i]);
        if (file_exists(path))
            return TAKE(path);
    }
    return xstrdup(DEFAULT_SOCKET);
}

static char *socket_of_context(const char *name, struct error *error)
{
    if (!name || text_in(name, WORDS("", "default")))
        return usual_socket();

    AUTO_FREE char *file =
        xasprintf("contexts/meta/%s/meta.json", digest_sha256(name, strlen(name)).hex);
    AUTO_JSON cJSON *meta = read_docker_file(file);
    AUTO_FREE char *origin = xasprintf("the Docker context \"%s\"", name);
    const char *host = json_text(json_get(json_get(meta, "Endpoints"), "docker"), "Host");
    if (host)
        return socket_of(host, origin, error);
    error_set(error, "%s does not exist; choose one from `docker context ls`", origin);
    return NULL;
}

char *engine_locate(const struct engine_choice *choice, struct error *error)
{
    const char *host = getenv("DOCKER_HOST");
    const char *context = getenv("DOCKER_CONTEXT");

    if (choice && choice->context)
        return socket_of_context(choice->context, error);
    if (choice && choice->host)
        return socket_of(choice->host, "--host", error);
    if (!text_is_empty(host))
        return socket_of(host, "DOCKER_HOST", error);
    if (!text_is_empty(context))
        return socket_of_context(context, error);

    AUTO_JSON cJSON *config = read_docker_file("config.json");
    return socket_of_context(json_text(config, "currentContext"), error);
}
