#include "workspace/rules/references.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "config/config.h"
#include "workspace/rules/host_file.h"
#include "workspace/rules/names.h"

#define HOOKS_NAME ".githooks"

enum {
    SCRIPT_BYTES_MAX = 256 << 10,
    SHEBANG_BYTES_MAX = 32,
};

static void add_item(struct references *references, const char *path, const char *name)
{
    for (size_t i = 0; i < references->count; i++) {
        const struct reference *item = &references->items[i];
        if (text_equal(item->path, path) && text_equal(item->name, name))
            return;
    }
    references->items =
        xreallocarray(references->items, references->count + 1, sizeof *references->items);
    references->items[references->count++] =
        (struct reference){xstrdup(path), name ? xstrdup(name) : NULL};
}

void references_add(struct references *references, const char *path, const char *name)
{
    AUTO_STRV struct strv links = {0};
    AUTO_FREE char *target = host_file_follow(references->user, path, &links);

    /* Without a link on its way a restriction would be gone, so not even its deletion passes. */
    STRV_FOREACH(link, &links)
        add_item(references, link, text_equal(name, CONFIG_REPOSITORY_FILE) ? name : NULL);
    if (target)
        add_item(references, target, name);
}

/* Whether a program, or a script for this one, comes next. The last two are hook managers' keys. */
static bool starts_next(const char *word)
{
    return strchr(word, '=') ||
           names_fit(path_name(word),
                     WORDS(".", "source", "exec", "env", "command", "time", "xargs", "if", "elif",
                           "then", "else", "while", "do", "sh", "[bd]ash", "[kz]sh", "python*",
                           "node", "tsx", "ts-node", "bun", "deno", "ruby", "perl", "php", "pwsh",
                           "npx", "uv", "poetry", "bundle", "run", "run:", "entry:"));
}

void references_parse_script(const char *text, struct strv *started, struct strv *mentioned)
{
    AUTO_BUF struct buf word = {0};
    bool is_started = true, outer = true;

    for (const char *at = text; at == text || at[-1]; at++) {
        if (*at == '#' && word.length == 0)
            at += strcspn(at, "\n");
        if (*at && !strchr(" \t\r\n;&|!()`<>", *at)) {
            if (!strchr("\"'{}\\", *at))
                buf_add_char(&word, *at);
            continue;
        }
        const char *whole = buf_text(&word), *value = strchr(whole, '=');
        if (*whole && !text_equal(whole, "$")) {
            strv_add(is_started && !value && *whole != '-' ? started : mentioned,
                     value ? value + 1 : whole);
            is_started = *whole == '-' ? is_started && !text_equal(whole, "-m")
                                       : (is_started || !value) && starts_next(whole);
        }
        buf_clear(&word);
        /* What follows "$(dirname "$0")" is the rest of the word that was under way. */
        const bool resumed = *at == ')' && outer;
        outer = *at == '(' ? is_started : outer || *at == ')';
        if (!strchr(" \t", *at))
            is_started = resumed || strchr("\n;&|!(`", *at);
    }
}

/* A variable or a command at the start of a word most likely stands for one of two folders. */
static void add_word(struct references *references, const char *word, bool is_started,
                     const char *const *folders)
{
    const char *rest = *word == '$' ? word + strcspn(word, "/") : word;
    struct stat status;

    if (!strpbrk(rest, "/.") || strpbrk(rest, "$*"))
        return;
    for (; *folders; folders++) {
        AUTO_FREE char *path = path_join(*folders, rest);
        AUTO_FREE char *as_written = path_expand(*folders, word);
        const bool is_program =
            stat(path, &status) == 0 && !S_ISDIR(status.st_mode) && (status.st_mode & S_IXUSR);

        /* Even if it is a folder just now, as the sandbox could turn it back into a file. */
        if (is_started || text_ends(word, ".sh") || is_program) {
            references_add(references, path, NULL);
            references_add(references, as_written, NULL);
        }
    }
}

static void add_scripts(struct references *references, const char *text, const char *const *folders)
{
    AUTO_STRV struct strv started = {0}, mentioned = {0};

    references_parse_script(text, &started, &mentioned);
    STRV_FOREACH(word, &started)
        add_word(references, word, true, folders);
    STRV_FOREACH(word, &mentioned)
        add_word(references, word, false, folders);
}

static bool is_shell_script(const struct references *references, const char *path)
{
    AUTO_BUF struct buf start = {0};

    return text_ends(path, ".sh") ||
           (host_file_read(references->user, path, SHEBANG_BYTES_MAX, &start) == 0 &&
            names_fit(buf_text(&start), WORDS("#!*sh[ \n]*")));
}

static void read_script(struct references *references, const char *path, const char *work_tree)
{
    AUTO_BUF struct buf text = {0};
    AUTO_FREE char *folder = path_parent(path);

    if (host_file_read(references->user, path, SCRIPT_BYTES_MAX, &text) == 0)
        add_scripts(references, buf_text(&text), WORDS(work_tree, folder));
}

static void read_hook_folder(struct references *references, const char *folder,
                             const char *work_tree)
{
    AUTO_CLOSE int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRV struct strv names = {0};

    references_add(references, folder, HOOKS_NAME);
    if (fd >= 0)
        fd_list(fd, &names);
    STRV_FOREACH(name, &names) {
        AUTO_FREE char *path = path_join(folder, name);
        if (strchr(name, '.') && !text_ends(name, ".sh"))
            continue;
        references_add(references, path, HOOKS_NAME "/hook");
        read_script(references, path, work_tree);
    }
}

/*
 * Only files that the sandbox cannot change are read, so it cannot grow the list: hooks, their
 * managers' settings, and the shell scripts that those start, which are held from then on.
 */
void references_read_hooks(struct references *references)
{
    for (size_t i = 0; !references->hooks_are_read && i < references->work_trees.count; i++) {
        const char *work_tree = references->work_trees.items[i];
        AUTO_FREE char *husky = path_join(work_tree, ".husky");

        read_hook_folder(references, references->hook_folders.items[i], work_tree);
        read_hook_folder(references, husky, work_tree);
        for (const char *const *name = WORDS(".pre-commit-config.yaml", "lefthook.yml"); *name;
             name++) {
            AUTO_FREE char *path = path_join(work_tree, *name);
            read_script(references, path, work_tree);
        }
        for (size_t at = 0; at < references->count; at++) {
            AUTO_FREE char *path = path_join(references->user->path, references->items[at].path);
            if (!references->items[at].name && path_below(path, work_tree) &&
                is_shell_script(references, path))
                read_script(references, path, work_tree);
        }
    }
    references->hooks_are_read = true;
}

static bool is_command(const char *key)
{
    return names_fit(key, WORDS("alias.*", "filter.*", "hook.*", "pager.*", "*cmd", "*command",
                                "*editor", "*pager", "*helper", "*program", "*driver", "*textconv",
                                "*tool.*.path", "*pack", "*askpass", "*filter", "core.fsmonitor",
                                "core.gitproxy", "diff.external", "submodule.*.update"));
}

void references_add_repository(struct references *references, const char *folder,
                               const char *common_dir, const struct git_config *config)
{
    AUTO_FREE char *work_tree = path_join(references->user->path, folder);
    const char *named = git_config_get(config, "core.hookspath");
    AUTO_FREE char *hooks = named ? path_expand(work_tree, named) : path_join(common_dir, "hooks");
    size_t at = 0;

    while (at < references->work_trees.count &&
           !text_equal(references->work_trees.items[at], work_tree))
        at++;
    if (at == references->work_trees.count) {
        strv_add(&references->work_trees, work_tree);
        strv_add(&references->hook_folders, "");
    }
    alloc_replace(&references->hook_folders.items[at], hooks);
    references->hooks_are_read = false;
    for (size_t i = 0; i < config->count; i++) {
        const struct git_setting *setting = &config->items[i];

        if (names_fit(setting->key, WORDS("include.path", "includeif.*.path"))) {
            AUTO_FREE char *beside = path_parent(setting->file);
            AUTO_FREE char *path =
                path_expand(*beside == '/' ? beside : common_dir, setting->value);
            references_add(references, path, NULL);
        } else if (is_command(setting->key)) {
            add_scripts(references, setting->value, WORDS(work_tree));
        }
    }
}

void references_notice(struct references *references, const char *path)
{
    for (size_t i = 0; references->hooks_are_read && i < references->count; i++)
        references->hooks_are_read = !path_below(path, references->items[i].path);
    if (references->hooks_are_read && text_ends(path, "ml"))
        references->hooks_are_read = !strstr(path, "pre-commit") && !strstr(path, "lefthook");
}

void references_free(struct references *references)
{
    for (size_t i = 0; i < references->count; i++) {
        free(references->items[i].path);
        free(references->items[i].name);
    }
    free(references->items);
    strv_free(&references->work_trees);
    strv_free(&references->hook_folders);
}
