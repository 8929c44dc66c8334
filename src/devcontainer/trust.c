/*
 * The record names one file, and has the hashes of its sources. Those are compared at every start.
 * The context's is compared only before a build, since the context is often the whole repository,
 * which changes all day; until the next `trust`, the image that was built from it stays.
 */
#include "devcontainer/trust.h"

#include "base/say.h"
#include "base/text.h"
#include "compose/compose.h"
#include "config/trust.h"
#include "devcontainer/locate.h"
#include "devcontainer/metadata.h"
#include "devcontainer/trusted.h"

/* The first path that has another hash in `other`, or none there. */
static const char *first_change(const cJSON *hashes, const cJSON *other)
{
    JSON_FOREACH(hash, hashes) {
        if (!text_equal(cJSON_GetStringValue(hash), json_text(other, hash->string)))
            return hash->string;
    }
    return NULL;
}

char *trusted_read(struct sources *sources, const struct project *project, struct config *config,
                   const struct strv *files, struct error *error)
{
    AUTO_JSON cJSON *record = trust_record_read(project->root, TRUST_DEVCONTAINER);
    const cJSON *trusted = json_get(record, "sha256");
    const char *file = locate_choose(files, NULL, json_text(record, "file"), error);

    if (file && !text_equal(file, json_text(record, "file"))) {
        error_set(error,
                  "%s is not trusted, and its image would be built outside the sandbox; read it, "
                  "then run `claude-sandbox trust`",
                  file);
        return NULL;
    }
    if (!file || sources_read(sources, project, config, file, error) < 0)
        return NULL;
    const char *changed = first_change(sources->hashes, trusted);
    changed = changed ? changed : first_change(trusted, sources->hashes);
    if (!changed)
        return xstrdup(json_text_or(record, "context", ""));
    error_set(error,
              "%s has changed since you trusted the dev container; read it, then run "
              "`claude-sandbox trust`",
              changed);
    return NULL;
}

static void show_list(const char *label, const struct strv *items)
{
    AUTO_FREE char *text = strv_join(items, ", ");

    if (items->count > 0)
        say_more("%-10s %s", label, text);
}

static void show_keys(const char *label, const cJSON *object)
{
    AUTO_STRV struct strv keys = {0};

    JSON_FOREACH(member, object)
        strv_add(&keys, member->string);
    show_list(label, &keys);
}

static void show(const struct sources *sources, const struct metadata *metadata, bool has_context)
{
    const struct definition *definition = &sources->definition;

    say("trusting %s for --devcontainer, until one of these files is edited:", definition->path);
    show_keys("files", sources->hashes);
    if (definition->dockerfile)
        say_more("%-10s %s, outside the sandbox", "builds", definition->dockerfile);
    else
        say_more("%-10s %s", "image",
                 definition->image ? definition->image : "the usual one, as the file names none");
    if (has_context)
        say_more("%-10s %s/ as it is now", "context",
                 *definition->context ? definition->context : ".");
    show_keys("features", definition->features);
    show_keys("env", metadata->environment);
    show_list("ports", &metadata->ports);
    for (enum lifecycle_phase phase = 0; phase < PHASE_COUNT; phase++)
        show_keys("runs", json_first(metadata->steps[phase]));
    show_list("ignores", &definition->unmet);
    show_list("withholds", &sources->substitution.withheld);
}

bool devcontainer_is_present(const struct project *project)
{
    AUTO_STRV struct strv files = {0};

    locate_list(project, &files);
    return files.count > 0;
}

int devcontainer_trust(const struct project *project, struct config *config, const char *choice,
                       struct error *error)
{
    AUTO_JSON cJSON *earlier = trust_record_read(project->root, TRUST_DEVCONTAINER);
    AUTO_JSON cJSON *record = cJSON_CreateObject();
    AUTO_STRV struct strv files = {0};
    AUTO_SOURCES struct sources sources = {0};
    AUTO_METADATA struct metadata metadata = {0};
    struct digest context = {0};

    locate_list(project, &files);
    const char *file = locate_choose(&files, choice, json_text(earlier, "file"), error);
    if (!file || sources_read(&sources, project, config, file, error) < 0 ||
        metadata_merge(&metadata, &sources.definition, NULL, &sources.substitution, error) < 0 ||
        sources_export_context(&sources, NULL, &context, error) < 0)
        return -1;
    json_set_text(record, "file", file);
    json_set(record, "sha256", cJSON_Duplicate(sources.hashes, true));
    json_set_text(record, "context", context.hex);
    if (trust_record_write(project->root, TRUST_DEVCONTAINER, record, error) < 0)
        return -1;
    show(&sources, &metadata, *context.hex);
    if (files.count > 1)
        say_more("%-10s %zu more; `--choose NAME` takes another", "others", files.count - 1);
    return 0;
}

void devcontainer_protect(const struct project *project, struct config *config)
{
    AUTO_JSON cJSON *record =
        project->root ? trust_record_read(project->root, TRUST_DEVCONTAINER) : NULL;

    JSON_FOREACH(hash, json_get(record, "sha256")) {
        if (hash->string)
            compose_protect(config, hash->string);
    }
}
