#include <stdlib.h>
#include <string.h>

#include "agent/agent.h"
#include "agent/housekeeping_forms.h"
#include "base/asset.h"
#include "base/say.h"
#include "base/text.h"
#include "config/jsonc.h"
#include "protocol/init.h"

static const char *const role_names[HOUSEKEEPING_ROLE_COUNT] = {
    [HOUSEKEEPING_AGENT] = "agent",
    [HOUSEKEEPING_WRAPPER] = "wrapper",
    [HOUSEKEEPING_WRAPPER_CHILD] = "wrapper-child",
    [HOUSEKEEPING_TASK] = "task",
    [HOUSEKEEPING_TASK_CHILD] = "task-child",
    [HOUSEKEEPING_PREAMBLE] = "preamble",
    [HOUSEKEEPING_ENTRYPOINT] = "entrypoint",
    [HOUSEKEEPING_ENTRYPOINT_CHILD] = "entrypoint-child",
    [HOUSEKEEPING_GIT_HOOK_CHILD] = "git-hook-child",
};

struct key {
    const char *name;
    int types; /* cJSON's bits */
};

static const struct key release_keys[] = {
    {"terms", cJSON_Object},
    {"groups", cJSON_Object},
    {"random_names", cJSON_Array},
    {"forms", cJSON_Array},
    {0},
};

static const struct key form_keys[] = {
    {"role", cJSON_String},
    {"program", cJSON_String},
    {"path", cJSON_String},
    {"argv0", cJSON_String},
    {"arguments", cJSON_String | cJSON_Array | cJSON_Object},
    {"fingerprints", cJSON_Array},
    {"opening", cJSON_String},
    {"closing", cJSON_String},
    {"label", cJSON_String},
    {0},
};

struct loader {
    struct housekeeping *forms;
    const cJSON *at; /* what an error is about */
    struct error *error;
};

/* Strict, because a condition that was misspelled and skipped would let its form match more. */
static int check_keys(struct loader *loader, const cJSON *object, const struct key *keys)
{
    loader->at = object;
    if (!cJSON_IsObject(object))
        return error_set(loader->error, "expected an object");
    JSON_FOREACH(member, object) {
        const struct key *key = keys;

        while (key->name && !text_equal(key->name, member->string))
            key++;
        if (!(member->type & key->types))
            return error_set(loader->error, "\"%s\" is unknown, or has the wrong type",
                             member->string);
    }
    return 0;
}

static int check_form(const cJSON *value, enum housekeeping_role role, struct error *error)
{
    if (role == HOUSEKEEPING_ROLE_COUNT)
        return error_set(error, "a form needs one of the roles");
    if (!json_get(value, "program") == !json_get(value, "path"))
        return error_set(error, "a form needs either \"program\" or \"path\"");
    if (role == HOUSEKEEPING_WRAPPER &&
        (text_is_empty(json_text(value, "opening")) || !json_get(value, "closing")))
        return error_set(error, "a wrapper needs \"opening\" and \"closing\"");
    if (role == HOUSEKEEPING_PREAMBLE && !json_get(value, "label"))
        return error_set(error, "a preamble needs a \"label\"");
    return 0;
}

/* Succeeds, and leaves NULL, if the form has no such key. */
static bool compile_key(const struct loader *loader, const cJSON *value, const char *key,
                        struct pattern **pattern)
{
    const char *source = json_text(value, key);

    *pattern =
        source ? pattern_compile(loader->forms->compiler.patterns, source, loader->error) : NULL;
    return !source || *pattern;
}

static int add_form(struct loader *loader, const cJSON *value, const cJSON *random_names)
{
    struct housekeeping *forms = loader->forms;
    enum housekeeping_role role = HOUSEKEEPING_AGENT;

    while (role < HOUSEKEEPING_ROLE_COUNT &&
           !text_equal(json_text(value, "role"), role_names[role]))
        role++;
    if (check_keys(loader, value, form_keys) < 0 || check_form(value, role, loader->error) < 0)
        return -1;

    struct housekeeping_form *form = xcalloc(1, sizeof *form);
    *form = (struct housekeeping_form){
        .program = json_text(value, "program"),
        .arguments =
            argv_pattern_compile(&forms->compiler, json_get(value, "arguments"), loader->error),
        .fingerprints = json_get(value, "fingerprints"),
        .random_names = random_names,
        .opening = json_text(value, "opening"),
        .label = json_text(value, "label"),
        .next = forms->by_role[role],
    };
    forms->by_role[role] = form;
    if (!form->arguments || !compile_key(loader, value, "path", &form->path) ||
        !compile_key(loader, value, "argv0", &form->argv0) ||
        !compile_key(loader, value, "closing", &form->closing))
        return -1;
    return 0;
}

static int add_definitions(struct loader *loader, const cJSON *release)
{
    struct argv_compiler *compiler = &loader->forms->compiler;

    JSON_FOREACH(term, json_get(release, "terms")) {
        loader->at = term;
        if (!cJSON_IsString(term))
            return error_set(loader->error, "a term is a regular expression");
        if (pattern_define(compiler->patterns, term->string, term->valuestring, loader->error) < 0)
            return -1;
    }
    JSON_FOREACH(group, json_get(release, "groups")) {
        loader->at = group;
        if (argv_pattern_define(compiler, group, loader->error) < 0)
            return -1;
    }
    return 0;
}

static int add_release(struct loader *loader, const cJSON *release)
{
    const cJSON *random_names = json_get(release, "random_names");

    if (check_keys(loader, release, release_keys) < 0)
        return -1;
    JSON_FOREACH(prefix, random_names) {
        if (text_is_empty(cJSON_GetStringValue(prefix)))
            return error_set(loader->error, "\"random_names\" is a list of texts");
    }
    if (add_definitions(loader, release) < 0)
        return -1;
    JSON_FOREACH(form, json_get(release, "forms")) {
        if (add_form(loader, form, random_names) < 0)
            return -1;
    }
    return 0;
}

struct housekeeping *housekeeping_parse(const char *name, const char *text, struct error *error)
{
    cJSON *data = jsonc_parse(name, text, strlen(text), error);

    if (!data)
        return NULL;
    struct pattern_set *patterns = pattern_set_new();
    struct loader loader = {.forms = xcalloc(1, sizeof *loader.forms), .error = error};
    *loader.forms = (struct housekeeping){.data = data, .compiler.patterns = patterns};
    pattern_define_literal(patterns, "config", INSIDE_AGENT_CONFIG);
    pattern_define_literal(patterns, "policy", INSIDE_AGENT_POLICY);
    pattern_define_literal(patterns, "init", WIRE_INIT_PATH);
    pattern_define_literal(patterns, "entrypoint", WIRE_ENTRYPOINT_PATH);
    JSON_FOREACH(release, data) {
        if (add_release(&loader, release) < 0) {
            error_prefix(error, "%s:%d", name, jsonc_line(loader.at));
            housekeeping_free(loader.forms);
            return NULL;
        }
    }
    return loader.forms;
}

void housekeeping_free(struct housekeeping *forms)
{
    if (!forms)
        return;
    for (size_t role = 0; role < HOUSEKEEPING_ROLE_COUNT; role++) {
        for (struct housekeeping_form *form; (form = forms->by_role[role]);) {
            forms->by_role[role] = form->next;
            free(form);
        }
    }
    argv_compiler_free(&forms->compiler);
    pattern_set_free(forms->compiler.patterns);
    cJSON_Delete(forms->data);
    free(forms);
}

/* Without forms nothing is folded, which hides nothing. */
static const struct housekeeping *load_built_in(void)
{
    static const struct housekeeping none;
    struct error error;
    const struct housekeeping *forms =
        housekeeping_parse(HOUSEKEEPING_ASSET, asset_find(HOUSEKEEPING_ASSET)->data, &error);

    if (!forms)
        say("this build is faulty, and shows housekeeping in full: %s", error.text);
    return forms ? forms : &none;
}

const struct housekeeping *housekeeping_built_in(void)
{
    static const struct housekeeping *forms;

    if (!forms)
        forms = load_built_in();
    return forms;
}
