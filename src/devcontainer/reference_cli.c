#include "devcontainer/reference_cli.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/image.h"
#include "base/asset.h"
#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "base/say.h"
#include "base/text.h"
#include "devcontainer/build_stage.h"
#include "devcontainer/locate.h"
#include "engine/build.h"
#include "engine/build_log.h"
#include "engine/client.h"

#define WORKSPACE "workspace" /* in the stage; it stands for the repository's root */
#define CA_FEATURE ".devcontainer/claude-sandbox-authorities"
#define CA_INSTALLED "/usr/local/share/ca-certificates/claude-sandbox.crt"

enum {
    RESULT_MAX = 1 << 20
};

void reference_cli_describe(const struct sources *sources, const char *base, struct buf *file)
{
    const struct definition *definition = &sources->definition;
    AUTO_JSON cJSON *tree = cJSON_CreateObject();

    json_set_text(tree, "image", base);
    json_set(tree, "features", cJSON_Duplicate(definition->features, true));
    json_set_text(tree, "containerUser", definition->service_user);
    for (const char *const *key =
             WORDS("overrideFeatureInstallOrder", "containerUser", "remoteUser");
         *key; key++) {
        const cJSON *value = json_get(definition->tree, *key);
        if (value && !cJSON_IsNull(value))
            json_set(tree, *key, cJSON_Duplicate(value, true));
    }
    AUTO_FREE char *text = json_print(tree);
    buf_add_text(file, text);
}

static int copy_features(const struct sources *sources, const struct build_stage *stage,
                         struct error *error)
{
    STRV_FOREACH(folder, &sources->definition.local_features) {
        AUTO_FREE char *name = path_join(WORKSPACE, folder);
        AUTO_FREE char *copy = build_stage_make_folder(stage, name, error);
        struct digest digest;

        if (!copy || sources_export_feature(sources, folder, copy, &digest, error) < 0)
            return -1;
        if (!text_equal(digest.hex, json_text(sources->hashes, folder)))
            return error_set(error, "%s has changed; read it, then run `claude-sandbox trust`",
                             folder);
    }
    return 0;
}

/* Appends the `file` with our feature in it. `path` is the file's, from the opened folder. */
static void list_ca_feature(const struct buf *file, const char *path, struct buf *changed)
{
    AUTO_JSON cJSON *tree = cJSON_Parse(buf_text(file));
    AUTO_BUF struct buf reference = {0};
    AUTO_STRV struct strv order = {0};

    buf_add_text(&reference, strchr(path, '/') ? "" : "./");
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
        buf_add_text(&reference, "../");
    buf_add_text(&reference, CA_FEATURE);
    json_set(cJSON_GetObjectItemCaseSensitive(tree, "features"), reference.data,
             cJSON_CreateObject());
    strv_add(&order, reference.data);
    json_get_texts(json_get(tree, "overrideFeatureInstallOrder"), &order);
    json_set_texts(tree, "overrideFeatureInstallOrder", strv_array(&order));
    AUTO_FREE char *text = json_print(tree);
    buf_add_text(changed, text);
}

/*
 * The tool writes the features' Dockerfile itself, with no EXTRA_CA in it, so the certificates get
 * into the build as a local feature. The tool's own downloads use that feature's copy of them.
 */
static int write_ca_feature(const struct build_stage *stage, const char *opened,
                            const char *certificates, struct strv *env, struct error *error)
{
    const char *const *files =
        WORDS("authorities.crt", certificates, "install.sh",
              asset_find("assets/devcontainer_authorities.sh")->data, "devcontainer-feature.json",
              ("{\"id\": \"claude-sandbox-authorities\", \"version\": \"1.0.0\", "
               "\"containerEnv\": {\"NODE_EXTRA_CA_CERTS\": \"" CA_INSTALLED "\"}}"));

    strv_printf(env, "NODE_EXTRA_CA_CERTS=%s/%s/" CA_FEATURE "/%s", stage->path, opened, *files);
    for (; *files; files += 2) {
        AUTO_FREE char *name = xasprintf("%s/" CA_FEATURE "/%s", opened, files[0]);
        AUTO_BUF struct buf text = {0};

        buf_printf(&text, "%s\n", files[1]);
        if (build_stage_write(stage, name, &text, error) < 0)
            return -1;
    }
    return 0;
}

/* `name` is where the file belongs in the stage. */
static int write_file(const struct build_stage *stage, const char *name, const struct buf *file,
                      const char *certificates, struct strv *env, struct error *error)
{
    AUTO_FREE char *opened = locate_folder_of(name);
    AUTO_BUF struct buf changed = {0};

    if (!*certificates)
        return build_stage_write(stage, name, file, error);
    list_ca_feature(file, path_below(name, opened), &changed);
    if (write_ca_feature(stage, opened, certificates, env, error) < 0)
        return -1;
    return build_stage_write(stage, name, &changed, error);
}

static void add_variable(struct strv *env, const char *name, const char *value)
{
    if (value)
        strv_printf(env, "%s=%s", name, value);
}

/* HOME and DOCKER_CONFIG lead to the user's logins for registries. */
static void make_environment(const struct engine *engine, const struct build_stage *stage,
                             struct strv *env)
{
    for (const char *const *name = WORDS("PATH", "HOME", "DOCKER_CONFIG"); *name; name++)
        add_variable(env, *name, getenv(*name));
    strv_printf(env, "DOCKER_HOST=unix://%s", engine->socket_path);
    add_variable(env, "BUILDX_BUILDER", "default");
    add_variable(env, "TMPDIR", stage->path);
}

/* Writes a client at `path` whose builds have the network and the proxies that ours have. */
static int wrap_client(const cJSON *network, const char *docker, const char *path, struct strv *env,
                       struct error *error)
{
    const struct asset *script = asset_find("assets/devcontainer_docker.sh");
    AUTO_BUF struct buf options = {0};

    buf_add_text(&options, "--network=host");
    for (const char *const *name = build_proxy_variables; *name; name++) {
        add_variable(env, *name, json_text_or(network, *name, ""));
        buf_printf(&options, " --build-arg=%s", *name);
    }
    add_variable(env, "CLAUDE_SANDBOX_BUILD_OPTIONS", options.data);
    add_variable(env, "CLAUDE_SANDBOX_DOCKER", docker);
    return file_write_scratch(path, script->data, script->size, 0700, error);
}

/* It reports on stderr as it goes, and ends with its result on stdout. */
static int run_tool(const struct strv *argv, const struct strv *env, const char *folder,
                    struct error *error)
{
    AUTO_BUILD_LOG struct build_log log = {0};
    AUTO_BUF struct buf result = {.max = RESULT_MAX};
    AUTO_CLOSE int results = memfd_create("result", MFD_CLOEXEC);
    int ends[2];

    if (results < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(error, "cannot run the devcontainer CLI");
    AUTO_CLOSE int output = ends[0];
    const struct process_options options = {.argv = strv_array(argv),
                                            .env = strv_array(env),
                                            .folder = folder,
                                            .fds = (const int[]){-1, results, ends[1]},
                                            .fd_count = 3,
                                            .foreground = true};
    const pid_t child = process_start(&options, error);
    fd_close(&ends[1]);
    if (child < 0 && error->code == ENOENT)
        return error_set(error, "its features need the devcontainer CLI; install that with `npm "
                                "install -g @devcontainers/cli`, outside the repository");
    if (child < 0)
        return -1;
    if (build_log_follow(&log, child, output))
        return 0;
    if (lseek(results, 0, SEEK_SET) == 0)
        fd_read_all(results, &result);
    AUTO_JSON cJSON *outcome = cJSON_Parse(buf_text(&result));
    return error_set(error, "the devcontainer CLI cannot install the features: %.300s",
                     json_text_or(outcome, "message", "see its log above"));
}

int reference_cli_build(const struct sources *sources, const struct engine *engine,
                        const struct buf *file, const char *tag, bool fresh, struct error *error)
{
    AUTO_BUILD_STAGE struct build_stage stage = {.lock = -1};
    AUTO_STRV struct strv argv = {0}, env = {0};
    AUTO_JSON cJSON *network = cJSON_CreateObject();
    AUTO_FREE char *docker = engine_client_find();
    AUTO_FREE char *name = path_join(WORKSPACE, sources->definition.path);
    AUTO_FREE char *lock_name = path_join(WORKSPACE, sources->lock_file);
    AUTO_FREE char *opened = locate_folder_of(name);

    if (!docker)
        return error_set(error, "its features need Docker's client; install `docker`");
    if (agent_image_add_network(network, sources->config, error) < 0 ||
        build_stage_open(&stage, sources->project->state, error) < 0 ||
        copy_features(sources, &stage, error) < 0 ||
        write_file(&stage, name, file, json_text(network, "EXTRA_CA"), &env, error) < 0 ||
        (sources->lock_file && build_stage_write(&stage, lock_name, &sources->lock, error) < 0))
        return -1;
    AUTO_FREE char *client = path_join(stage.path, "docker");
    if (wrap_client(network, docker, client, &env, error) < 0)
        return -1;
    strv_add_all(&argv, WORDS("devcontainer", "build", "--docker-path", client, "--image-name", tag,
                              fresh ? "--no-cache" : NULL));
    strv_printf(&argv, "--workspace-folder=%s/%s", stage.path, opened);
    strv_printf(&argv, "--config=%s/%s", stage.path, name);
    make_environment(engine, &stage, &env);
    say("installing the dev container's features, which may take minutes");
    return run_tool(&argv, &env, stage.path, error);
}
