/* Stacks the layers into the effective settings. */
#include "config/config.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/host_rule.h"
#include "base/path.h"
#include "base/text.h"
#include "config/credentials.h"
#include "config/document.h"
#include "config/host_port.h"
#include "config/jsonc.h"
#include "config/trust.h"

struct layers {
    struct config_document user;
    struct config_document repository;
    struct config_document project;
    bool trusted;
    const struct strv *flags;
    const char *model_host;
};

static void layers_free(struct layers *layers)
{
    document_free(&layers->user);
    document_free(&layers->repository);
    document_free(&layers->project);
}

static void keep_model_credentials(struct credential_list *list, const char *model_host)
{
    struct host_rule bound;
    struct error ignored;

    for (size_t i = list->count; i-- > 0;) {
        if (host_rule_parse(list->items[i].host, &bound, &ignored) < 0 || bound.subdomains ||
            !text_equal(bound.name, model_host))
            credentials_remove_at(list, i);
    }
}

/* Undoes what earlier layers opened. The layer that chose the profile, and later ones, may add. */
static void make_strict(struct config *config, enum config_layer layer, const char *model_host)
{
    AUTO_STRV struct strv keys = {0};

    strv_add_all(&keys, WORDS("network.defaults", "network.sets", "network.read", "network.allow",
                              "network.host_ports", "git.hosts", "git.repositories", "git.push",
                              "git.approved", "claude.mcp", "security.refuse_unreadable_exec",
                              "monitor.on_alert", "monitor.run_ahead"));
    STRV_FOREACH(key, &keys) {
        setting_clear(setting_by_key(key), config);
        config_set_origin(config, setting_by_key(key), layer, xstrdup("profile strict"));
    }
    keep_model_credentials(&config->credentials, model_host);
    config->network.defaults = false;
    config->git.push = PUSH_DENY;
    config->monitor.run_ahead = false;
    config->security.refuse_unreadable_exec = true;
    for (enum level level = LEVEL_ALERT; level < LEVEL_COUNT; level++)
        config->monitor.responses[level] = MAX(config->monitor.responses[level], RESPONSE_PAUSE);
}

static int apply_from_file(struct config *config, const struct layers *layers,
                           enum config_layer layer, const struct setting *setting,
                           struct error *error)
{
    const struct config_document *document = layer == LAYER_USER         ? &layers->user
                                             : layer == LAYER_REPOSITORY ? &layers->repository
                                                                         : &layers->project;
    const cJSON *value = document_value(document, setting);

    if (!value)
        return 0;
    if (layer == LAYER_REPOSITORY && setting->personal)
        return error_set(error, "%s:%d: a repository cannot set \"%s\"; move it to %s",
                         document->path, jsonc_line(value), setting->key, config->user_file);
    if (layer == LAYER_REPOSITORY && !layers->trusted &&
        !setting_tightens(setting, config, document->alone)) {
        strv_add(&config->untrusted, setting->key);
        return 0;
    }
    const bool was_default = config_layer_of(config, setting->key) == LAYER_DEFAULT;
    config_set_origin(config, setting, layer,
                      xasprintf("%s:%d", document->path, jsonc_line(value)));
    if (layer == LAYER_REPOSITORY && !layers->trusted && was_default)
        strv_add(&config->lowered, setting->key);
    return document_apply(document, setting, config, error);
}

static int apply_from_flags(struct config *config, const struct strv *flags,
                            const struct setting *setting, struct error *error)
{
    for (size_t i = 0; flags && i + 1 < flags->count; i += 2) {
        if (!text_equal(flags->items[i], setting->flag))
            continue;
        if (setting_apply_text(setting, config, flags->items[i + 1], error) < 0)
            return error_prefix(error, "--%s", setting->flag);
        config_set_origin(config, setting, LAYER_FLAG, xasprintf("--%s", setting->flag));
    }
    return 0;
}

static int apply(struct config *config, const struct layers *layers, enum config_layer layer,
                 const struct setting *setting, struct error *error)
{
    return layer == LAYER_FLAG ? apply_from_flags(config, layers->flags, setting, error)
                               : apply_from_file(config, layers, layer, setting, error);
}

static int stack(struct config *config, const struct layers *layers, struct error *error)
{
    const struct setting *profile = setting_by_key("profile");

    /* The profile is settled first: one that a later layer replaces must leave no trace. */
    for (enum config_layer layer = LAYER_USER; layer <= LAYER_FLAG; layer++) {
        if (apply(config, layers, layer, profile, error) < 0)
            return -1;
    }
    for (enum config_layer layer = LAYER_USER; layer <= LAYER_FLAG; layer++) {
        if (config->profile == PROFILE_STRICT && config_layer_of(config, profile->key) == layer)
            make_strict(config, layer, layers->model_host);
        for (const struct setting *setting = settings; setting->key; setting++) {
            if (setting != profile && apply(config, layers, layer, setting, error) < 0)
                return -1;
        }
    }
    if (config->profile == PROFILE_STRICT && config->monitor.run_ahead)
        return error_set(error, "the profile strict records each command before it runs; leave "
                                "out --run-ahead and monitor.run_ahead, or choose another profile");
    return 0;
}

static void default_from_environment(struct config *config, const char *key, char **value,
                                     const char *const *variables)
{
    for (; !*value && *variables; variables++) {
        const char *set = getenv(*variables);
        if (!text_is_empty(set)) {
            *value = xstrdup(set);
            config_set_origin(config, setting_by_key(key), LAYER_DEFAULT, xstrdup(*variables));
        }
    }
}

struct config *config_load(const struct config_sources *sources, struct error *error)
{
    __attribute__((cleanup(layers_free))) struct layers layers = {
        .flags = sources->flags, .model_host = sources->model_host};
    AUTO_CONFIG struct config *config = config_new();
    AUTO_FREE char *project_file =
        sources->project ? path_join(sources->project, CONFIG_PROJECT_FILE) : NULL;

    config->user_file =
        sources->file ? path_expand(NULL, sources->file) : path_config("config.json");
    if (document_read(&layers.user, config->user_file, sources->file != NULL, error) < 0 ||
        (project_file && document_read(&layers.project, project_file, false, error) < 0) ||
        (sources->repository &&
         document_read_repository(&layers.repository, sources->repository, error) < 0))
        return NULL;
    alloc_replace(&config->repository_file, layers.repository.path);
    layers.trusted = layers.repository.path && trust_holds(&layers.repository);
    if (stack(config, &layers, error) < 0)
        return NULL;
    host_port_adopt_rules(config);
    config->workspace.clone |= config->workspace.resume_clone != NULL;
    default_from_environment(config, "network.proxy", &config->network.proxy,
                             WORDS("HTTPS_PROXY", "https_proxy"));
    default_from_environment(config, "network.no_proxy", &config->network.no_proxy,
                             WORDS("NO_PROXY", "no_proxy"));
    return TAKE(config);
}
