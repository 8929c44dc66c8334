#include "config/config.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "config/settings.h"

struct config_origin {
    enum config_layer layer;
    char *words; /* NULL for a default */
};

void config_set_origin(struct config *config, const struct setting *setting,
                       enum config_layer layer, char *words)
{
    struct config_origin *origin = &config->origins[setting - settings];

    free(origin->words);
    origin->layer = layer;
    origin->words = words;
    for (size_t i = config->lowered.count; i-- > 0;) {
        if (text_equal(config->lowered.items[i], setting->key))
            strv_remove_at(&config->lowered, i);
    }
}

struct config *config_new(void)
{
    struct config *config = xcalloc(1, sizeof *config);
    struct error error;

    config->origins = xcalloc(setting_count(), sizeof *config->origins);
    for (const struct setting *setting = settings; setting->key; setting++) {
        AUTO_STRV struct strv presets = {0};

        strv_split(&presets, setting->preset ? setting->preset : "", ",");
        STRV_FOREACH(preset, &presets) {
            if (setting_apply_text(setting, config, preset, &error) < 0)
                abort(); /* the table itself is wrong */
        }
    }
    return config;
}

void config_free(struct config *config)
{
    if (!config)
        return;
    for (const struct setting *setting = settings; setting->key; setting++) {
        setting_clear(setting, config);
        config_set_origin(config, setting, LAYER_DEFAULT, NULL);
    }
    free(config->origins);
    free(config->user_file);
    free(config->repository_file);
    strv_free(&config->untrusted);
    strv_free(&config->lowered);
    strv_free(&config->compose_notes);
    strv_free(&config->compose_apps);
    free(config);
}

void config_free_at(struct config **slot)
{
    config_free(TAKE(*slot));
}

enum config_layer config_layer_of(const struct config *config, const char *key)
{
    const struct setting *setting = setting_by_key(key);

    return setting ? config->origins[setting - settings].layer : LAYER_DEFAULT;
}

const char *config_origin_of(const struct config *config, const char *key)
{
    const struct setting *setting = setting_by_key(key);
    const char *words = setting ? config->origins[setting - settings].words : NULL;

    return words ? words : "default";
}

const char *config_variable(const char *item, char **name)
{
    const char *value = text_cut(item, '=', name);

    return value ? value : getenv(item);
}

void config_list_writable_mounts(const struct config *config, struct strv *paths)
{
    STRV_FOREACH(mount, &config->mounts) {
        if (*mount == '/' && !text_ends(mount, ":ro"))
            strv_add_owned(paths, xstrndup(mount, strcspn(mount, ":")));
    }
}
