#include "agent/image.h"

#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "base/asset.h"
#include "base/digest.h"
#include "base/file.h"
#include "base/path.h"
#include "base/say.h"
#include "base/text.h"
#include "engine/build.h"
#include "engine/image.h"

#define REVISION_LABEL "claude-sandbox.revision"
#define PARENT_ARGUMENT "SANDBOX_IMAGE"
#define CERTIFICATE_BEGIN "-----BEGIN CERTIFICATE-----"
#define CERTIFICATE_END "-----END CERTIFICATE-----"

enum {
    EXTRA_CA_MAX = 96 << 10 /* it reaches each step as one variable */
};

static bool names_ours(const struct config *config)
{
    return text_in(config->image.name, WORDS(IMAGE_DEFAULT, IMAGE_DEFAULT ":latest"));
}

static long current_revision(void)
{
    const char *label = strstr(asset_find("Dockerfile")->data, "LABEL " REVISION_LABEL "=");

    return strtol(strchr(label, '=') + 1, NULL, 10);
}

char *agent_image_claude_version(void)
{
    const char *version =
        strchr(strstr(asset_find("Dockerfile")->data, "ARG CLAUDE_CODE_VERSION="), '=') + 1;

    return xstrndup(version, strcspn(version, "\n"));
}

bool agent_image_is_ours(const cJSON *image)
{
    return json_text(json_get(json_get(image, "Config"), "Labels"), REVISION_LABEL) != NULL;
}

bool agent_image_takes_packages(const struct config *config)
{
    return names_ours(config) && config_layer_of(config, "image.name") != LAYER_FLAG;
}

/* Release 0.1's image has no label. One that the user made under our name is known by its start. */
bool agent_image_is_outdated(const struct config *config, const char *name, const cJSON *image)
{
    const cJSON *details = json_get(image, "Config");
    const char *revision = json_text_or(json_get(details, "Labels"), REVISION_LABEL, "1");
    AUTO_STRV struct strv entrypoint = {0};

    json_get_texts(json_get(details, "Entrypoint"), &entrypoint);
    return agent_image_takes_packages(config) && text_equal(name, config->image.name) &&
           strv_contains(&entrypoint, IMAGE_ENTRYPOINT) &&
           strtol(revision, NULL, 10) < current_revision();
}

/* The arguments of our own Dockerfile that make it another image. */
static cJSON *variation(const struct config *config)
{
    cJSON *arguments = cJSON_CreateObject();
    AUTO_STRV struct strv sorted = {0};

    /* Whichever layer names a package, the image is the same. */
    STRV_FOREACH(package, &config->image.packages)
        strv_add_unique(&sorted, package);
    strv_sort(&sorted);
    AUTO_FREE char *packages = strv_join(&sorted, " ");

    json_set_text(arguments, "BASE", config->image.base);
    json_set_text(arguments, "CLAUDE_CODE_VERSION", config->image.claude_version);
    json_set_text(arguments, "PACKAGES", *packages ? packages : NULL);
    return arguments;
}

static char *parent_name(const struct config *config)
{
    AUTO_JSON cJSON *arguments = variation(config);
    AUTO_FREE char *json = json_print(arguments);
    AUTO_FREE char *text = xasprintf("%ld %s", current_revision(), json);

    if (!arguments->child || !names_ours(config))
        return xstrdup(config->image.name);
    return xasprintf(IMAGE_DEFAULT ":%.12s", digest_sha256(text, strlen(text)).hex);
}

static int add_file(struct buf *context, const char *path, const char *name, struct error *error)
{
    AUTO_BUF struct buf contents = {0};

    if (file_read(path, &contents, error) < 0)
        return -1;
    return build_context_add(context, name, contents.data, contents.length, error);
}

static int project_context(const struct config *config, struct buf *context, struct error *error)
{
    STRV_FOREACH(file, &config->image.files) {
        if (add_file(context, file, path_name(file), error) < 0)
            return -1;
    }
    return add_file(context, config->image.dockerfile, "Dockerfile", error);
}

char *agent_image_name(const struct config *config, struct error *error)
{
    AUTO_FREE char *parent = parent_name(config);
    AUTO_BUF struct buf sources = {0};

    /* --image is the last word. */
    if (config_layer_of(config, "image.name") == LAYER_FLAG)
        return xstrdup(config->image.name);
    if (!names_ours(config) && (config->image.base || config->image.packages.count)) {
        error_set(error,
                  "image.base and image.packages change our own image, so they do not go "
                  "with image.name (set by %s); remove one or the other",
                  config_origin_of(config, "image.name"));
        return NULL;
    }
    if (!config->image.dockerfile)
        return TAKE(parent);
    buf_add_string(&sources, parent);
    if (names_ours(config))
        buf_printf(&sources, "%ld", current_revision());
    if (project_context(config, &sources, error) < 0)
        return NULL;
    return xasprintf(IMAGE_DEFAULT "-project:%.12s",
                     digest_sha256(sources.data, sources.length).hex);
}

/*
 * A private key is often kept in the same file. It must not come along: a build's arguments stay
 * in the image's history, which goes wherever the image is pushed.
 */
static char *certificates_in(const char *pem)
{
    struct buf kept = {0};

    for (const char *start, *end;
         (start = strstr(pem, CERTIFICATE_BEGIN)) && (end = strstr(start, CERTIFICATE_END));) {
        pem = end + strlen(CERTIFICATE_END);
        buf_printf(&kept, "%s%.*s", kept.length ? "\n" : "", (int)(pem - start), start);
    }
    return buf_take(&kept);
}

/* The host's own additions to its trust store count too, as they do for the gateway. */
int agent_image_add_network(cJSON *variables, const struct config *config, struct error *error)
{
    AUTO_BUF struct buf authorities = {.max = EXTRA_CA_MAX};
    struct error ignored;
    glob_t local = {0};

    glob("/usr/local/share/ca-certificates/*.crt", 0, NULL, &local);
    for (size_t i = 0; i < local.gl_pathc; i++)
        file_read(local.gl_pathv[i], &authorities, &ignored);
    globfree(&local);
    if (config->network.ca_file && file_read(config->network.ca_file, &authorities, error) < 0)
        return error_prefix(error, "network.ca_file");
    AUTO_FREE char *certificates = certificates_in(buf_text(&authorities));
    json_set_text(variables, "EXTRA_CA", certificates);
    for (const char *const *name = WORDS("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY");
         *name; name++)
        json_set_text(variables, *name, config->network.proxy);
    json_set_text(variables, "no_proxy", config->network.no_proxy);
    json_set_text(variables, "NO_PROXY", config->network.no_proxy);
    return 0;
}

static int run_build(struct engine *engine, const struct config *config, struct build build,
                     struct error *error)
{
    AUTO_JSON cJSON *network = cJSON_CreateObject();

    if (agent_image_add_network(network, config, error) < 0)
        return -1;
    build.network = network;
    say("building the image %s", build.tag);
    if (build_run(engine, &build, error) == 0)
        return 0;
    if (error->code != EINVAL)
        error_advise(error, "behind a proxy, set network.proxy and network.ca_file");
    return error_prefix(error, "cannot build the image %s", build.tag);
}

static int build_ours(struct engine *engine, const struct config *config, const char *name,
                      const struct agent_image_options *order, struct error *error)
{
    AUTO_JSON cJSON *arguments = variation(config);
    AUTO_BUF struct buf entries = {0};
    AUTO_BUILD_CONTEXT struct build_context context = {.archive = -1};

    json_set_text(arguments, "CLAUDE_CODE_VERSION", order->claude_version);
    for (const char *const *file = WORDS("Dockerfile", "entrypoint.sh"); *file; file++) {
        const struct asset *asset = asset_find(*file);
        if (build_context_add(&entries, *file, asset->data, asset->size, error) < 0)
            return -1;
    }
    if (build_context_of_entries(&context, &entries, error) < 0)
        return -1;
    const struct build build = {.tag = name,
                                .context = &context,
                                .arguments = arguments,
                                .fresh = order->fresh,
                                .classic = true};
    return run_build(engine, config, build, error);
}

static int provide_parent(struct engine *engine, const struct config *config, const char *name,
                          const struct agent_image_options *order, struct error *error)
{
    AUTO_JSON cJSON *existing =
        names_ours(config) ? image_inspect(engine, name, error) : image_ensure(engine, name, error);

    if (!names_ours(config))
        return existing ? 0 : -1;
    if (!existing && error->code != ENOENT)
        return -1;
    if (existing && agent_image_is_outdated(config, name, existing))
        say("the image %s is from an earlier release; `--image %s` would run it as it is", name,
            name);
    else if (existing && !order->rebuild)
        return 0;
    return build_ours(engine, config, name, order, error);
}

/* A Dockerfile may start from any image, and then ours need not be built. */
static bool needs_parent(const struct buf *entries)
{
    for (const char *const *name = WORDS(PARENT_ARGUMENT, IMAGE_DEFAULT); *name; name++) {
        if (memmem(entries->data, entries->length, *name, strlen(*name)))
            return true;
    }
    return false;
}

int agent_image_build(struct engine *engine, const struct config *config,
                      const struct agent_image_options *order, struct error *error)
{
    AUTO_FREE char *name = agent_image_name(config, error);
    const bool flagged = config_layer_of(config, "image.name") == LAYER_FLAG;
    AUTO_FREE char *parent = flagged ? xstrdup(config->image.name) : parent_name(config);
    AUTO_JSON cJSON *arguments = cJSON_CreateObject();
    AUTO_BUF struct buf entries = {0};
    AUTO_BUILD_CONTEXT struct build_context context = {.archive = -1};

    if (!name)
        return -1;
    if (text_equal(name, parent))
        return provide_parent(engine, config, parent, order, error);
    json_set_text(arguments, PARENT_ARGUMENT, parent);
    if (project_context(config, &entries, error) < 0 ||
        (needs_parent(&entries) && provide_parent(engine, config, parent, order, error) < 0) ||
        build_context_of_entries(&context, &entries, error) < 0)
        return -1;
    const struct build build = {
        .tag = name, .context = &context, .arguments = arguments, .fresh = order->fresh};
    return run_build(engine, config, build, error);
}

int agent_image_build_folder(struct engine *engine, const struct config *config,
                             const struct agent_folder_build *order, struct error *error)
{
    const struct build build = {.tag = order->tag,
                                .folder = &order->folder,
                                .arguments = order->arguments,
                                .target = order->target,
                                .fresh = order->fresh};
    return run_build(engine, config, build, error);
}
