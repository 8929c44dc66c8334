#include "base/say.h"
#include "base/text.h"
#include "cli/setup.h"
#include "config/trust.h"
#include "workspace/project.h"

/* What is shown and what is trusted come from one reading of the file. */
static void show(const struct config_document *document)
{
    for (const struct setting *setting = settings; setting->key; setting++) {
        const cJSON *value = document_value(document, setting);
        AUTO_FREE char *text = value ? json_print(value) : NULL;
        if (text)
            say_more("%s = %s", setting->key, text);
    }
}

static int run(const struct invocation *call, struct error *error)
{
    __attribute__((cleanup(project_free))) struct project project = {0};
    AUTO_DOCUMENT struct config_document document = {0};

    if (project_locate(&project, invocation_operand(call, 0), error) < 0)
        return -1;
    if (!project.root)
        return error_set(error, "a URL's settings are never read; clone it, and trust the folder");
    if (invocation_has(call, "revoke")) {
        if (trust_revoke(project.root, error) < 0)
            return -1;
        say("%s may only tighten the sandbox now", project.root);
        return 0;
    }
    if (document_read_repository(&document, project.root, error) < 0)
        return -1;
    if (!document.path)
        return error_set(error, "%s has no " CONFIG_REPOSITORY_FILE " to trust", project.root);
    if (trust_grant(&document, error) < 0)
        return -1;
    say("trusting %s, until it is edited or you run `claude-sandbox trust --revoke`:",
        document.path);
    show(&document);
    return 0;
}

const struct command command_trust = {
    .name = "trust",
    .group = GROUP_SETUP,
    .usage = "[REPO] [--revoke]",
    .summary = "let a repository's config loosen the sandbox",
    .description = "A repository's " CONFIG_REPOSITORY_FILE " may always tighten the sandbox. What "
                   "it loosens applies only after this command, so read the file first. An edit to "
                   "it, or to a Dockerfile, list or profile of the repository that it names, "
                   "revokes the trust.",
    .examples = WORDS("claude-sandbox trust", "claude-sandbox trust ~/src/app --revoke"),
    .options = (const struct command_option[]){{"revoke", 0, NULL, "take the trust back"}, {0}},
    .operands_max = 1,
    .run = run,
};
