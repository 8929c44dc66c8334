#include "workspace/rules/settings.h"

#include <fnmatch.h>
#include <string.h>

#include "base/path.h"
#include "base/strv.h"
#include "base/text.h"
#include "config/config.h"
#include "config/jsonc.h"

const char *const settings_rules_names[] = {
    AGENT_SETTINGS_FOLDER,
    AGENT_SERVERS_FILE,
    ".vscode",
    ".envrc",
    ".husky",
    CONFIG_REPOSITORY_FILE,
    NULL,
};

bool settings_rules_is_listed(const char *relative_path)
{
    AUTO_STRV struct strv parts = {0};
    const char *checkout = strstr(relative_path, SETTINGS_CHECKOUTS);

    strv_split(&parts, checkout ? checkout + strlen(SETTINGS_CHECKOUTS) : relative_path, "/");
    STRV_FOREACH(part, &parts) {
        if (text_in(part, settings_rules_names))
            return true;
    }
    return false;
}

/* Decides on a JSON value that is new or changed. `key` is its whole path, with dots. */
typedef bool value_rule(const char *key, const cJSON *value);

static bool fits_any(const char *text, const char *const *patterns)
{
    for (; *patterns; patterns++) {
        if (fnmatch(*patterns, text, FNM_CASEFOLD) == 0)
            return true;
    }
    return false;
}

static bool any_value_runs(const char *key, const cJSON *value)
{
    (void)value;
    return !text_in(key, WORDS("version", "$schema"));
}

static bool agent_value_runs(const char *key, const cJSON *value)
{
    (void)value;
    return !fits_any(key, agent_project_settings.inert_keys);
}

/* Extensions define their own keys, so go by what a key and its value look like. */
/* NOLINTNEXTLINE(misc-no-recursion): bounded by JSONC_DEPTH_MAX */
static bool editor_value_runs(const char *key, const cJSON *value)
{
    if (fits_any(key, WORDS("*automatictasks*", "security.*", "*autoapprove*", "*permissions*")))
        return true;
    if (fits_any(key, WORDS("*.exclude.*", "*.watcherExclude.*", "files.associations.*",
                            "cSpell.words", "workbench.*", "window.*", "editor.*", "\\[*].editor.*",
                            "terminal.integrated.font*")))
        return false;
    if (!cJSON_IsString(value)) {
        JSON_FOREACH(element, value) {
            AUTO_FREE char *inner = xasprintf("%s.%s", key, element->string ? element->string : "");
            if (editor_value_runs(inner, element))
                return true;
        }
        return false;
    }
    return strpbrk(value->valuestring, "/\\$`;|&") ||
           fits_any(value->valuestring, WORDS("*.sh", "*.py", "*.js", "*.cjs", "*.mjs", "*.jar")) ||
           fits_any(key,
                    WORDS("*path*", "*command*", "*cmd*", "*exec*", "*shell*", "*terminal*",
                          "*env*", "*arg*", "*flags*", "*script", "*scripts*", "*run*", "*sdk*",
                          "*interpreter*", "*server*", "*bin*", "*tool*", "*plugin*", "*home*",
                          "*require*", "*wrapper*", "*program*", "*launch*", "*task*"));
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by JSONC_DEPTH_MAX */
static bool member_runs(const char *key, const cJSON *before, const cJSON *now, value_rule *rule)
{
    if (!cJSON_IsObject(now)) {
        const bool is_empty = cJSON_IsArray(now) && !json_first(now);
        return !is_empty && !cJSON_Compare(before, now, true) && rule(key, now);
    }
    JSON_FOREACH(member, now) {
        AUTO_FREE char *inner = xasprintf("%s%s%s", key, *key ? "." : "", member->string);
        if (member_runs(inner, json_get(before, member->string), member, rule))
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
        if (fits_any(line + strspn(line, " \t\r"), patterns) &&
            !strv_sorted_contains(&earlier, line))
            return true;
    }
    return false;
}

static bool prompt_runs(const struct buf *before, const struct buf *now)
{
    const char *text = buf_text(now);
    const char *front_end = text_starts(text + strspn(text, " \t\r\n\xef\xbb\xbf"), "---")
                                ? strstr(text + strcspn(text, "-"), "\n---")
                                : NULL;
    const size_t front_length = front_end ? (size_t)(front_end - text) : 0;
    AUTO_FREE char *front = xstrndup(text, front_length);

    if (strstr(text, agent_project_settings.command_block) ||
        adds_line(before, now, agent_project_settings.command_lines))
        return true;
    if (before && strncmp(buf_text(before), text, front_length + strlen("\n---")) == 0)
        return false;
    return fits_any(front, agent_project_settings.active_front_matter);
}

bool settings_rules_runs(const char *path, const struct buf *before, const struct buf *now)
{
    if (strlen(buf_text(now)) != now->length)
        return true;
    if (fits_any(path, WORDS("*/" CONFIG_REPOSITORY_FILE)))
        return true;
    if (now->length == 0 || fits_any(path, agent_project_settings.inert_files) ||
        fits_any(path, WORDS("*/.gitignore", "*/.vscode/extensions.json", "*.code-snippets",

                             "*/.vscode/*.md", "*/.husky/*.md")))
        return false;
    if (fits_any(path, agent_project_settings.prompt_files))
        return prompt_runs(before, now);
    if (fits_any(path, agent_project_settings.settings_files))
        return json_runs(before, now, agent_value_runs);
    if (fits_any(path, WORDS("*/.vscode/settings.json")))
        return json_runs(before, now, editor_value_runs);
    if (fits_any(path, WORDS("*/" AGENT_SERVERS_FILE, "*/.vscode/*.json")))
        return json_runs(before, now, any_value_runs);
    if (fits_any(path, WORDS("*/rebase-merge/git-rebase-todo")))
        return adds_line(before, now, WORDS("exec*", "x[ \t]*"));
    if (fits_any(path, WORDS("*/rebase-*/strategy", "*/sequencer/opts")))
        return adds_line(before, now, WORDS("*/*"));
    return !text_ends(path, "/.envrc") || adds_line(NULL, now, WORDS("[!#]*"));
}

bool settings_rules_is_build_file(const char *relative_path)
{
    return fits_any(relative_path, WORDS(".github/workflows/*", ".github/actions/*", ".circleci/*",
                                         ".buildkite/*", ".devcontainer*", ".idea/*", ".cargo/*",
                                         ".ci/*", ".githooks/*", "gradle/wrapper/*", ".mvn/*")) ||
           fits_any(path_name(relative_path),
                    WORDS("*makefile", "*.mk", "makefile.*", "CMakeLists.txt", "*.cmake",
                          "meson.build", "configure*", "BUILD", "*.bazel", "*.bzl", "justfile",
                          "Taskfile.y*ml", "package.json", ".npmrc", ".yarnrc*", ".pnpmfile.*",
                          "*.config.*[jt]s", ".*rc.*js", "setup.py", "setup.cfg", "pyproject.toml",
                          "requirements*.txt", "conftest.py", "noxfile.py", "tox.ini", "*.pth",
                          "Cargo.toml", "build.rs", "go.mod", "Gemfile", "Rakefile", "*.gemspec",
                          "pom.xml", "*.gradle", "*.gradle.kts", "*.csproj", "composer.json",
                          "*Dockerfile*", "Containerfile", "*compose*.y*ml", "Vagrantfile",
                          "Jenkinsfile", ".gitlab-ci.yml", ".travis.yml", "azure-pipelines.yml",
                          ".pre-commit-config.yaml", "*lefthook*.y*ml", "*mise.toml", "*.nix",
                          "*.code-workspace", ".gitmodules", ".gitattributes", "*.sh"));
}
