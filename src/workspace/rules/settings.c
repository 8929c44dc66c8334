#include "workspace/rules/settings.h"

#include <string.h>

#include "base/path.h"
#include "base/strv.h"
#include "base/text.h"
#include "config/config.h"
#include "config/jsonc.h"
#include "workspace/rules/names.h"

#define PACKAGE_FILE "package.json"

/* Past these, settings would cost too much to judge, and are held. */
enum {
    JSON_MEMBERS_MAX = 2048,
    JSON_KEY_MAX = 512,
};

/* Each counts in any folder, and so does all that is below it. */
/* clang-format off */
static const char *const listed_names[] = {
    CONFIG_REPOSITORY_FILE,
    /* Agents */
    AGENT_SETTINGS_FOLDER, AGENT_SERVERS_FILE, ".cursor", ".windsurf", ".gemini", ".codex",
    ".continue", ".continuerc.json", ".roo", ".kilocode", ".kiro", ".amazonq", ".qwen", ".junie",
    ".opencode", "opencode.json*", ".aider*",
    /* Editors */
    ".vscode", ".zed", ".idea", ".helix", ".devcontainer", ".devcontainer.json", ".dir-locals*.el",
    ".nvim.lua", ".nvimrc", ".exrc", ".lvimrc", ".lazy.lua",
    /* What a shell loads on entering the folder */
    ".envrc", ".mise", ".mise.*toml", "mise.*toml", ".rtx.toml",
    /* Hook managers */
    ".husky", ".huskyrc*", "husky.config.*", ".githooks", ".git-hooks", ".pre-commit-config.y*ml",
    "prek.toml", ".lefthook*", "lefthook.*", "lefthook-local.*", ".lintstagedrc*",
    "lint-staged.config.*", ".overcommit.yml", ".simple-git-hooks.*", "simple-git-hooks.*", NULL,
};
/* These must fit the rest of the path. The two folders are here as a link could take their place. */
static const char *const listed_paths[] = {
    PACKAGE_FILE, ".github", ".github/hooks*", ".config", ".config/mise*", ".config/lefthook*", NULL,
};
/* clang-format on */

const char *settings_rules_find(const char *path)
{
    for (const char *at = path; *at; at += *at == '/') {
        const size_t length = strcspn(at, "/");
        const char *checkout = text_after(at, AGENT_CHECKOUTS_FOLDER "/");
        AUTO_FREE char *step = xstrndup(at, length);

        if (checkout && strchr(checkout, '/')) {
            at = strchr(checkout, '/');
            continue;
        }
        if (names_fit(step, listed_names) || text_ends(step, ".code-workspace") ||
            names_fit(at, listed_paths))
            return at;
        at += length;
    }
    return NULL;
}

bool settings_rules_is_listed(const char *path)
{
    const char *listed = settings_rules_find(path);
    AUTO_FREE char *step = listed ? xstrndup(listed, strcspn(listed, "/")) : NULL;

    return step && text_in(step, WORDS(AGENT_SETTINGS_FOLDER, AGENT_SERVERS_FILE, ".vscode",
                                       ".envrc", ".husky", CONFIG_REPOSITORY_FILE));
}

/* Decides on a JSON value that is new or changed. `key` is its whole path, with dots. */
typedef bool value_rule(const char *key, const cJSON *value, const cJSON *earlier);

static bool any_value_runs(const char *key, const cJSON *value, const cJSON *earlier)
{
    (void)value, (void)earlier;
    return !text_in(key, WORDS("version", "$schema"));
}

static bool agent_value_runs(const char *key, const cJSON *value, const cJSON *earlier)
{
    (void)value, (void)earlier;
    return !names_fit(key, agent_project_settings.inert_keys);
}

/* With the two versions exchanged, this finds a restriction that is gone. */
static bool restriction_is_new(const char *key, const cJSON *value, const cJSON *earlier)
{
    AUTO_STRV struct strv items = {0};

    if (!names_fit(key, agent_project_settings.restricting_keys))
        return false;
    JSON_FOREACH(item, cJSON_IsArray(earlier) ? earlier : NULL)
        strv_add_owned(&items, json_print(item));
    strv_sort(&items);
    JSON_FOREACH(item, value) {
        AUTO_FREE char *text = json_print(item);
        if (!strv_sorted_contains(&items, text))
            return true;
    }
    return !cJSON_IsArray(value);
}

static bool package_value_runs(const char *key, const cJSON *value, const cJSON *earlier)
{
    (void)value, (void)earlier;
    return names_fit(key, WORDS("husky*", "lint-staged*", "nano-staged*", "simple-git-hooks*",
                                "gitHooks*", "pre-commit*", "pre-push*", "config.ghooks*"));
}

/* Extensions define their own keys, so go by what a key and its value look like. */
/* NOLINTNEXTLINE(misc-no-recursion): bounded by JSONC_DEPTH_MAX */
static bool editor_value_runs(const char *key, const cJSON *value, const cJSON *earlier)
{
    if (names_fit(key, WORDS("*automatictasks*", "security.*", "*autoapprove*", "*permissions*")))
        return true;
    if (names_fit(key, WORDS("*.exclude.*", "*.watcherExclude.*", "files.associations.*",
                             "cSpell.words", "workbench.*", "window.*", "editor.*",
                             "\\[*].editor.*", "terminal.integrated.font*")))
        return false;
    if (!cJSON_IsString(value)) {
        JSON_FOREACH(element, value) {
            AUTO_FREE char *inner = xasprintf("%s.%s", key, element->string ? element->string : "");
            if (strlen(inner) > JSON_KEY_MAX || editor_value_runs(inner, element, earlier))
                return true;
        }
        return false;
    }
    return strpbrk(value->valuestring, "/\\$`;|&") ||
           names_fit(value->valuestring,
                     WORDS("*.sh", "*.py", "*.js", "*.cjs", "*.mjs", "*.jar")) ||
           names_fit(key,
                     WORDS("*path*", "*command*", "*cmd*", "*exec*", "*shell*", "*terminal*",
                           "*env*", "*arg*", "*flags*", "*script", "*scripts*", "*run*", "*sdk*",
                           "*interpreter*", "*server*", "*bin*", "*tool*", "*plugin*", "*home*",
                           "*require*", "*wrapper*", "*program*", "*launch*", "*task*"));
}

static bool workspace_value_runs(const char *key, const cJSON *value, const cJSON *earlier)
{
    const char *setting = text_after(key, "settings.");

    return setting ? editor_value_runs(setting, value, earlier)
                   : !names_fit(key, WORDS("folders", "extensions.*", "*.version"));
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by JSONC_DEPTH_MAX */
static bool member_runs(const char *key, const cJSON *before, const cJSON *now, value_rule *rule)
{
    if (!cJSON_IsObject(now)) {
        /* As text, since cJSON_Compare() takes twice as long for each level. */
        AUTO_FREE char *was = before ? json_print(before) : NULL;
        AUTO_FREE char *is = json_print(now);
        return !text_equal(is, "[]") && !text_equal(was, is) && rule(key, now, before);
    }
    if (cJSON_GetArraySize(now) > JSON_MEMBERS_MAX)
        return true;
    JSON_FOREACH(member, now) {
        AUTO_FREE char *inner = xasprintf("%s%s%s", key, *key ? "." : "", member->string);
        if (strlen(inner) > JSON_KEY_MAX ||
            member_runs(inner, json_get(before, member->string), member, rule))
            return true;
    }
    return false;
}

static bool json_runs(const struct buf *before, const struct buf *now, value_rule *rule)
{
    struct error ignored;
    AUTO_JSON cJSON *earlier =
        before ? jsonc_parse("", buf_text(before), before->length, &ignored) : NULL;
    AUTO_JSON cJSON *later = jsonc_parse("", buf_text(now), now->length, &ignored);

    /* An editor forgives mistakes that this parser does not. */
    return !cJSON_IsObject(later) || member_runs("", earlier, later, rule);
}

/* Whether a line that fits one of the patterns is new. */
static bool adds_line(const struct buf *before, const struct buf *now, const char *const *patterns)
{
    AUTO_STRV struct strv lines = {0}, earlier = {0};

    strv_split(&earlier, before ? buf_text(before) : "", "\n");
    strv_sort(&earlier);
    strv_split(&lines, buf_text(now), "\n");
    STRV_FOREACH(line, &lines) {
        if (names_fit(line + strspn(line, " \t\r"), patterns) &&
            !strv_sorted_contains(&earlier, line))
            return true;
    }
    return false;
}

static bool prompt_runs(const struct buf *before, const struct buf *now)
{
    const char *text = buf_text(now);
    const char *front_end = text_starts(text + strspn(text, " \t\r\n" BYTE_ORDER_MARK), "---")
                                ? strstr(text + strcspn(text, "-"), "\n---")
                                : NULL;
    const size_t front_length = front_end ? (size_t)(front_end - text) : 0;
    AUTO_FREE char *front = xstrndup(text, front_length);

    if (strstr(text, agent_project_settings.command_block) ||
        adds_line(before, now, agent_project_settings.command_lines))
        return true;
    if (before && strncmp(buf_text(before), text, front_length + strlen("\n---")) == 0)
        return false;
    return names_fit(front, agent_project_settings.active_front_matter);
}

bool settings_rules_restricts(const char *listed)
{
    return text_equal(path_name(listed), CONFIG_REPOSITORY_FILE) ||
           text_starts(listed, CONFIG_REPOSITORY_FILE "/") ||
           text_equal(listed, AGENT_SETTINGS_FOLDER) ||
           names_fit(listed, agent_project_settings.settings_files);
}

/* Most of them name no hook manager, and may then be as broken as a merge leaves them. */
static bool package_runs(const struct buf *before, const struct buf *now)
{
    return names_fit(buf_text(now), WORDS("*husky*", "*-staged*", "*githooks*", "*git-hooks*",
                                          "*ghooks*", "*\"pre-*", "*\\\\u00*")) &&
           json_runs(before, now, package_value_runs);
}

static bool is_inert(const char *listed)
{
    return !settings_rules_restricts(listed) &&
           (names_fit(listed, agent_project_settings.inert_files) ||
            names_fit(listed, WORDS("*/.gitignore", ".vscode/extensions.json", "*.code-snippets",
                                    "*/*.txt", ".aiderignore", ".config", ".aider.*.history")));
}

bool settings_rules_runs(const char *path, const struct buf *before, const struct buf *now)
{
    const char *listed = settings_rules_find(path);

    if (!listed || strlen(buf_text(now)) != now->length)
        return true;
    if (is_inert(listed))
        return false;
    /* Most likely half of a write. Were the rest held, the user would be left with neither. */
    if (now->length == 0)
        return true;
    if (names_fit(listed, agent_project_settings.settings_files))
        return (before && before->length > 0 && json_runs(now, before, restriction_is_new)) ||
               json_runs(before, now, agent_value_runs);
    if (settings_rules_restricts(listed))
        return true;
    if (names_fit(listed, WORDS("*.md", "*.mdc")))
        return prompt_runs(before, now);
    if (text_equal(listed, PACKAGE_FILE))
        return package_runs(before, now);
    if (text_in(listed, WORDS(".vscode/settings.json", ".zed/settings.json")))
        return json_runs(before, now, editor_value_runs);
    if (text_ends(listed, ".code-workspace"))
        return json_runs(before, now, workspace_value_runs);
    if (text_ends(listed, ".json"))
        return json_runs(before, now, any_value_runs);
    return !text_equal(listed, ".envrc") || adds_line(NULL, now, WORDS("[!#]*"));
}

bool settings_rules_is_build_file(const char *relative_path)
{
    return names_fit(relative_path,
                     WORDS(".github/workflows/*", ".github/actions/*", ".circleci/*",
                           ".buildkite/*", ".cargo/*", ".ci/*", "gradle/wrapper/*", ".mvn/*")) ||
           names_fit(path_name(relative_path),
                     WORDS("*makefile", "*.mk", "makefile.*", "CMakeLists.txt", "*.cmake",
                           "meson.build", "configure*", "BUILD", "*.bazel", "*.bzl", "justfile",
                           "Taskfile.y*ml", "package.json", ".npmrc", ".yarnrc*", ".pnpmfile.*",
                           "*.config.*[jt]s", ".*rc.*js", "setup.py", "setup.cfg", "pyproject.toml",
                           "requirements*.txt", "conftest.py", "noxfile.py", "tox.ini", "*.pth",
                           "Cargo.toml", "build.rs", "go.mod", "Gemfile", "Rakefile", "*.gemspec",
                           "pom.xml", "*.gradle", "*.gradle.kts", "*.csproj", "composer.json",
                           "*Dockerfile*", "Containerfile", "*compose*.y*ml", "Vagrantfile",
                           "Jenkinsfile", ".gitlab-ci.yml", ".travis.yml", "azure-pipelines.yml",
                           "*.nix", ".gitmodules", ".gitattributes", "*.sh"));
}
