#include "agent/setup/places.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "agent/paths.h"
#include "base/path.h"
#include "base/path_trace.h"
#include "base/search_path.h"
#include "base/text.h"

/* clang-format off */
/* A hook's log has the commands and the prompts of every project. */
static const char *const secret_names[] = {
    ".env", ".env.*", "*.env", ".envrc", ".netrc", ".npmrc", ".pypirc", ".pgpass", "*.p12", "*.pfx",
    "*.kdbx", "id_rsa", "id_ecdsa*", "id_ed25519*", ".secrets*", "secrets.*", "credentials",
    "*credentials.*", ".git-credentials", "token.json", ".*_history", ".claude.json*",
    "*.log", "*.jsonl", "log.txt", "*[-_]log.txt", NULL,
};
static const char *const private_in_home[] = {
    ".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".password-store", ".mozilla",
    ".config/anthropic", ".config/claude-sandbox", ".config/gcloud", ".config/gh",
    ".local/share/keyrings", NULL,
};
/* What Claude Code records there, and the settings, which come by way of their filter. */
static const char *const private_in_config[] = {
    AGENT_SIGN_IN_FILE, "history.jsonl", "projects", "sessions", "session-env", "shell-snapshots",
    "file-history", "paste-cache", "plans", "todos", "tasks", "debug", "backups", "ide", "statsig",
    "telemetry", "local", "plugins/data", SETUP_SETTINGS_FILE, "settings.local.json", "logs",
    "hooks/logs", "scripts/logs", NULL,
};
/* clang-format on */

char *places_shared_as_spelt(const struct user_setup *setup, const char *path)
{
    const char *root = setup->project.root;
    const char *rest = root ? path_below(path, root) : NULL;

    if (rest)
        return path_join(setup->project.inside_root, rest);
    for (size_t i = 0; i < setup->spec->mount_count; i++) {
        const struct mount *mount = &setup->spec->mounts[i];

        if (mount->kind == MOUNT_BIND && (rest = path_below(path, mount->source)))
            return path_join(mount->target, rest);
    }
    return NULL;
}

char *places_shared(const struct user_setup *setup, const char *path)
{
    char *inside = places_shared_as_spelt(setup, path);
    AUTO_STRV struct strv steps = {0};

    path_trace(path, &steps);
    for (size_t i = 0; !inside && i < steps.count; i++)
        inside = places_shared_as_spelt(setup, steps.items[i]);
    return inside;
}

bool places_is_writable_inside(const struct user_setup *setup, const char *path)
{
    AUTO_STRV struct strv folders = {0};

    spec_list_bound(setup->spec, true, &folders);
    if (setup->project.root)
        strv_add(&folders, setup->project.root);
    return !search_path_is_trusted(path, &folders);
}

char *places_copy(const struct user_setup *setup, const char *path)
{
    const char *rest = path_below(path, setup->folder);

    rest = rest ? rest : path_below(path, setup->real_folder);
    return rest ? xstrdup(rest) : xasprintf(PLACES_IMPORTED "%s", path);
}

char *places_inside(const struct user_setup *setup, const char *path)
{
    AUTO_FREE char *copy = places_copy(setup, path);
    char *shared = places_shared(setup, path);

    return shared ? shared : path_join(INSIDE_AGENT_CONFIG, copy);
}

static bool continues_a_name(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || byte == '-';
}

static char *replace_folder(const char *text, const char *from, const char *to)
{
    struct buf out = {0};
    const char *copied = text;

    if (!from)
        return xstrdup(text);
    for (const char *at = text; (at = strstr(at, from)); at += strlen(from)) {
        const char *end = at + strlen(from);

        if ((at > text && continues_a_name(at[-1])) || continues_a_name(end[*end == '.']))
            continue;
        buf_add(&out, copied, (size_t)(at - copied));
        buf_add_text(&out, to);
        copied = end;
    }
    buf_add_text(&out, copied);
    return buf_take(&out);
}

char *places_relocate(const struct user_setup *setup, const char *text)
{
    AUTO_FREE char *half = replace_folder(text, setup->folder, INSIDE_AGENT_CONFIG);

    return replace_folder(half, setup->project.root, setup->project.inside_root);
}

char *places_shown(const char *path)
{
    const char *rest = path_below(path, path_home());

    return rest ? path_join("~", rest) : xstrdup(path);
}

static bool is_below_any(const char *path, const char *folder, const char *const *names)
{
    const char *rest = path_below(path, folder);

    while (rest && *names && !path_below(rest, *names))
        names++;
    return rest && *names;
}

static bool has_secret_name(const char *name)
{
    const char *const *pattern = secret_names;
    const char *dot = strrchr(name, '.');

    /* A sample, or code and prose about secrets. */
    if (*name != '.' ? text_in(dot, WORDS(".md", ".py", ".js", ".mjs", ".cjs", ".ts"))
                     : text_in(dot, WORDS(".example", ".sample", ".template")))
        return false;
    while (*pattern && fnmatch(*pattern, name, 0) != 0)
        pattern++;
    return *pattern;
}

/* In the usual folder, or in one for another account, whichever of them comes along. */
static bool is_private_in_any_config(const struct user_setup *setup, const char *real)
{
    const char *rest = path_below(real, setup->real_home);
    const char *slash = rest && text_starts(rest, SETUP_FOLDER_NAME) ? strchr(rest, '/') : NULL;

    return is_below_any(real, setup->real_folder, private_in_config) ||
           (slash && is_below_any(slash, "/", private_in_config)) ||
           text_equal(real, setup->real_settings);
}

bool places_is_private(const struct user_setup *setup, const char *real)
{
    return (has_secret_name(path_name(real)) && !file_is_folder(real)) ||
           is_below_any(real, setup->real_home, private_in_home) ||
           is_private_in_any_config(setup, real) ||
           is_below_any(real, "/", WORDS("proc", "sys", "dev")) ||
           path_below(real, setup->real_state) || path_below(setup->real_state, real) ||
           path_below(setup->real_folder, real);
}

bool places_reaches_private(const struct user_setup *setup, const char *path)
{
    AUTO_STRV struct strv steps = {0};

    path_trace(path, &steps);
    STRV_FOREACH(step, &steps) {
        if (places_is_private(setup, step))
            return true;
    }
    return false;
}
