#include "monitor/rules.h"

#include <stdlib.h>
#include <string.h>

#include "agent/agent.h"
#include "base/asset.h"
#include "base/file.h"
#include "base/text.h"
#include "config/jsonc.h"
#include "monitor/rule_reader.h"

struct rule *rules_find(const struct rules *rules, const char *id)
{
    for (size_t i = 0; i < rules->count; i++) {
        if (text_equal(rules->items[i].id, id))
            return &rules->items[i];
    }
    return NULL;
}

static bool has_tests(const struct rule *rule)
{
    return rule->commands.count > 0 || rule->event_count > 0;
}

/* A rule takes the place of an earlier one with its id. */
static void keep_rule(struct rules *rules, const struct rule *rule)
{
    struct rule *slot = rules_find(rules, rule->id);

    if (slot) {
        rule_free(slot);
    } else {
        rules->items = xreallocarray(rules->items, rules->count + 1, sizeof *rules->items);
        slot = &rules->items[rules->count++];
    }
    *slot = *rule;
}

/* Once the built-in rules are in, a new rule without tests could never be raised. */
static int add_rules(const struct rule_reader *reader, const cJSON *list, bool built_in)
{
    if (list && !cJSON_IsArray(list))
        return rule_reader_fail(reader, list, "\"rules\" must be a list");
    JSON_FOREACH(value, list) {
        struct rule rule = {0};
        int result = rule_read(reader, value, &rule);

        if (result == 0 && !built_in && !has_tests(&rule) && !rules_find(reader->rules, rule.id))
            result = rule_reader_fail(reader, value,
                                      "rule \"%s\" needs a \"command\" or an \"event\"", rule.id);
        if (result < 0) {
            rule_free(&rule);
            return -1;
        }
        keep_rule(reader->rules, &rule);
    }
    return 0;
}

static int add_term(const struct rule_reader *reader, const cJSON *term)
{
    AUTO_FREE char *source = rule_reader_pattern(reader, term);

    if (!source)
        return -1;
    if (pattern_define(reader->rules->patterns, term->string, source, reader->error) < 0)
        return rule_reader_fail(reader, term, "%s", reader->error->text);
    return 0;
}

/* A source takes the place of an earlier one with its name. */
static int add_source(const struct rule_reader *reader, const cJSON *value)
{
    struct rules *rules = reader->rules;
    struct taint_source *source = rules->sources;

    while (source < rules->sources + rules->source_count &&
           !text_equal(source->name, value->string))
        source++;
    if (source == rules->sources + RULES_SOURCES_MAX)
        return rule_reader_fail(reader, value, "there can be %d sources at most",
                                RULES_SOURCES_MAX);
    if (source == rules->sources + rules->source_count)
        rules->sources[rules->source_count++].name = xstrdup(value->string);
    rule_free_commands(&source->commands);
    source->commands = (struct command_tests){0};
    return rule_read_commands(reader, value, &source->commands);
}

static int add_members(const struct rule_reader *reader, const cJSON *object,
                       int (*add)(const struct rule_reader *, const cJSON *))
{
    if (object && !cJSON_IsObject(object))
        return rule_reader_fail(reader, object, "\"%s\" must be an object", object->string);
    JSON_FOREACH(member, object) {
        if (add(reader, member) < 0)
            return -1;
    }
    return 0;
}

static int add_file(const struct rule_reader *reader, const char *text, size_t length,
                    bool built_in)
{
    AUTO_JSON cJSON *file = jsonc_parse(reader->file, text, length, reader->error);

    if (!file || rule_reader_check(reader, file, WORDS("rules", "terms", "sources")) < 0 ||
        add_members(reader, json_get(file, "terms"), add_term) < 0 ||
        add_members(reader, json_get(file, "sources"), add_source) < 0)
        return -1;
    return add_rules(reader, json_get(file, "rules"), built_in);
}

/* The rules that other features raise by name stay, so that no file loses them unawares. */
static int replace_built_in(struct rules *rules, const char *path, struct error *error)
{
    AUTO_BUF struct buf text = {.max = JSONC_SIZE_MAX};
    size_t kept = 0;

    for (size_t i = 0; i < rules->count; i++) {
        if (has_tests(&rules->items[i]))
            rule_free(&rules->items[i]);
        else
            rules->items[kept++] = rules->items[i];
    }
    rules->count = kept;
    if (file_read(path, &text, error) < 0)
        return error_prefix(error, "monitor.rules_file");
    return add_file(&(struct rule_reader){rules, path, error}, buf_text(&text), text.length, false);
}

static int set_level(const struct rule_reader *reader, const cJSON *value)
{
    struct rule *rule = rules_find(reader->rules, value->string);
    AUTO_STRV struct strv ids = {0};

    if (rule)
        return rule_reader_level(reader, value, rule);
    for (size_t i = 0; i < reader->rules->count; i++)
        strv_add(&ids, reader->rules->items[i].id);

    const char *closest = text_closest(value->string, strv_array(&ids));
    if (closest)
        return rule_reader_fail(reader, value, "unknown rule \"%s\" (did you mean \"%s\"?)",
                                value->string, closest);
    return rule_reader_fail(reader, value, "unknown rule \"%s\" (docs/monitor.md lists the rules)",
                            value->string);
}

/* A setting's origin without its line, since each rule has a line of its own. */
static char *file_of(const struct config *config, const char *key)
{
    const char *origin = config_origin_of(config, key);
    const char *line = strrchr(origin, ':');

    return xstrndup(origin, line ? (size_t)(line - origin) : strlen(origin));
}

static int add_layers(struct rules *rules, const struct config *config, struct error *error)
{
    const struct asset *built_in = asset_find(RULES_ASSET);
    AUTO_FREE char *rules_origin = file_of(config, "monitor.rules");
    AUTO_FREE char *levels_origin = file_of(config, "monitor.levels");
    struct rule_reader reader = {rules, RULES_ASSET, error};

    if (add_file(&reader, built_in->data, built_in->size, true) < 0)
        return -1;
    if (config->monitor.rules_file &&
        replace_built_in(rules, config->monitor.rules_file, error) < 0)
        return -1;
    reader.file = rules_origin;
    if (add_rules(&reader, config->monitor.rules, false) < 0)
        return -1;
    reader.file = levels_origin;
    return add_members(&reader, config->monitor.levels, set_level);
}

struct rules *rules_load(const struct config *config, const char *workspace, struct error *error)
{
    struct rules *rules = xcalloc(1, sizeof *rules);

    rules->patterns = pattern_set_new();
    pattern_define_literal(rules->patterns, "home", INSIDE_HOME);
    pattern_define_literal(rules->patterns, "workspace", workspace);
    if (add_layers(rules, config, error) < 0) {
        rules_free(rules);
        return NULL;
    }
    return rules;
}

void rules_free(struct rules *rules)
{
    if (!rules)
        return;
    for (size_t i = 0; i < rules->count; i++)
        rule_free(&rules->items[i]);
    for (size_t i = 0; i < rules->source_count; i++) {
        rule_free_commands(&rules->sources[i].commands);
        free(rules->sources[i].name);
    }
    pattern_set_free(rules->patterns);
    free(rules->items);
    free(rules);
}
