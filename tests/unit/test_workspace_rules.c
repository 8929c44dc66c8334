/* Which paths the two sides share, and which changes are held. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "config/git_file.h"
#include "config/settings.h"
#include "workspace/git/url.h"
#include "workspace/rules/ignore.h"
#include "workspace/rules/policy.h"

#define FILE_MODE (S_IFREG | 0644)
#define KEY "-----BEGIN PRIVATE KEY-----\nmade-up\n"
#define OBJECT "0123456789012345678901234567890123456789"

static char *folder; /* holds the home and, as "project", the user's side */
static struct replica user;
static struct config *config;
static struct policy *policy;
static struct strv tracked, own_paths;
static struct error error;

static void shell(const char *script)
{
    assert_int_equal(system(script), 0);
}

static void put(const char *path, const char *text)
{
    AUTO_BUF struct buf bytes = {0};

    buf_add_text(&bytes, text);
    assert_int_equal(replica_write(&user, path, &bytes), 0);
}

static int set_up(void **state)
{
    char name[] = "/tmp/rules-XXXXXX";

    folder = realpath(mkdtemp(name), NULL);
    AUTO_FREE char *project = path_join(folder, "project");
    setenv("HOME", folder, 1);
    setenv("XDG_CONFIG_HOME", folder, 1);
    setenv("GIT_CONFIG_NOSYSTEM", "1", 1);
    config = config_new();
    return mkdir(project, 0755) || chdir(project) ||
           replica_open(&user, project, (struct file_owner){getuid(), getgid()}, &error);
}

static int tear_down(void **state)
{
    AUTO_FREE char *removed = TAKE(folder);

    policy_free(TAKE(policy));
    config_free(config);
    strv_free(&tracked);
    strv_free(&own_paths);
    replica_close(&user);
    return chdir("/") || file_remove_tree(AT_FDCWD, removed);
}

static bool is_tracked(void *context, const char *path)
{
    STRV_FOREACH(each, &tracked) {
        if (path_below(each, path))
            return true;
    }
    return false;
}

static void set(const char *key, const char *value)
{
    assert_int_equal(setting_apply_text(setting_by_key(key), config, value, &error), 0);
}

static struct policy *start(void)
{
    policy_free(policy);
    policy = policy_new(&(struct policy_options){config, &user, &own_paths, is_tracked}, &error);
    return policy;
}

static void add_repository(const char *path)
{
    AUTO_FREE char *git_dir = xasprintf("%s/%s/.git", user.path, path);
    AUTO_GIT_CONFIG struct git_config listing = {0};

    assert_int_equal(git_config_load(&listing, git_dir, &error), 0);
    policy_add_repository(policy, path, git_dir, &listing);
}

static void notice(const char *path)
{
    struct stamp stamp;

    assert_int_equal(replica_stat(&user, path, &stamp), 0);
    policy_notice(policy, path, &stamp);
}

/* As the sync does it: the bytes are there only if the policy asks for them. */
static enum hold change(const char *path, mode_t mode, const char *before, const char *after)
{
    AUTO_BUF struct buf old = {0}, new = {0};
    const bool reads = policy_reads(policy, path, mode);

    buf_add_text(&old, before ? before : "");
    buf_add_text(&new, after ? after : "");
    return policy_check(policy, &(struct proposal){path, mode, before ? FILE_MODE : 0,
                                                   reads && after ? &new : NULL,
                                                   reads &&before ? &old : NULL});
}

#define assert_write(path, hold) assert_int_equal(change(path, FILE_MODE, NULL, "x y\n"), hold)
#define assert_delete(path, hold) assert_int_equal(change(path, 0, "x", NULL), hold)
#define assert_link(path, to, hold) assert_int_equal(change(path, S_IFLNK | 0777, NULL, to), hold)
#define assert_sharing(path, is_folder, sharing)                                                   \
    assert_int_equal(policy_sharing(policy, path, is_folder, false), sharing)

static const char *pick(unsigned *seed, const char *const *words)
{
    size_t count = 0;

    while (words[count])
        count++;
    return words[(size_t)rand_r(seed) % count];
}

/* A run of stars stands alone or after a wildcard: git's versions differ on "a**". */
static void put_random_rules(unsigned *seed, const char *path)
{
    AUTO_BUF struct buf text = {0};

    buf_add_text(&text, pick(seed, WORDS("", "", "\xef\xbb\xbf")));
    for (int line = rand_r(seed) % 5; line >= 0; line--) {
        buf_add_text(&text, pick(seed, WORDS("", "", "", "", "!", "!", "/", "!/", "#")));
        for (int step = rand_r(seed) % 4 ? rand_r(seed) % 2 : 3; step >= 0; step--) {
            buf_add_text(&text, pick(seed, WORDS("a", "b", "ab", "a.c", "*", "**", "**", "***", "?",
                                                 "a*", "*b", "*.c", "*a*b", "?**", "[ab]", "[!a]*",
                                                 "[^a-b]", "[a-c]?", "[]a]", "[a-]", "[b-a]", "[a",
                                                 "[[:upper:]]*", "[[:no:]]", "[a/]", "[\\]]", "\\a",
                                                 "\\!", "\\#", "\\*", "a\\ ", "a\\", "Ab")));
            buf_add_text(&text, step ? "/" : pick(seed, WORDS("", "", "", "/")));
        }
        buf_add_text(&text, pick(seed, WORDS("\n", "\n", "\r\n", "  \n", " \r\n", "\n\n")));
    }
    put(path, buf_text(&text));
}

static void make_tree(struct strv *paths, const char *above, int depth)
{
    for (const char *const *name = WORDS("a", "b", "ab", "a.c", "Ab", "a ", "!", "#", "]", "-");
         *name; name++) {
        char *path = path_join(above, *name);

        strv_add_owned(paths, path);
        if (depth > 0 && text_in(*name, WORDS("a", "b", "ab")))
            make_tree(paths, path, depth - 1);
        else
            put(path, "");
    }
}

static void compare_with_git(const struct strv *paths, unsigned round)
{
    AUTO_BUF struct buf output = {0};
    AUTO_STRV struct strv ignored = {0};

    shell("git check-ignore --no-index --stdin <../paths >../ignored; test $? -le 1");
    assert_int_equal(file_read("../ignored", &output, &error), 0);
    strv_split(&ignored, buf_text(&output), "\n");
    STRV_FOREACH(path, paths) {
        if (policy_ignores(policy, path, file_is_folder(path)) == strv_contains(&ignored, path))
            continue;
        shell("tail .git/info/exclude .gitignore a/.gitignore a/b/.gitignore");
        fail_msg("seed %u: git differs on \"%s\"", round, path);
    }
}

static void test_ignore_rules_agree_with_git(void **state)
{
    AUTO_STRV struct strv paths = {0};

    make_tree(&paths, "", 3);
    AUTO_FREE char *list = strv_join(&paths, "\n");
    assert_int_equal(file_write_scratch("../paths", list, strlen(list), 0644, &error), 0);
    shell("git init -q");
    start();
    for (unsigned round = 1; round <= 300; round++) {
        unsigned seed = round;

        put_random_rules(&seed, ".git/info/exclude");
        add_repository("");
        for (const char *const *file = WORDS(".gitignore", "a/.gitignore", "a/b/.gitignore"); *file;
             file++) {
            put_random_rules(&seed, *file);
            notice(*file);
        }
        compare_with_git(&paths, round);
    }
}

static void test_ignore_rules_outlast_any_number_of_folders(void **state)
{
    shell("git init -q; echo '*.log' >.git/info/exclude; echo '*.o' >.gitignore");
    start();
    add_repository("");
    for (int i = 0; i < 50000; i++) {
        AUTO_FREE char *path = xasprintf("%d/x.%s", i, i % 2 ? "log" : "o");
        assert_true(policy_ignores(policy, path, false));
    }
    assert_false(policy_ignores(policy, "0/x.c", false));
}

static void test_ignore_files_and_their_reach(void **state)
{
    put(".gitignore", "*.log\nvendor\n");
    put("vendor/lib/.gitignore", "*.o\n");
    strv_add(&tracked, "kept.log");
    start();
    assert_true(policy_ignores(policy, "vendor/lib/a.c", false));
    assert_false(policy_ignores(policy, "kept.log", false));

    shell("git init -q; git init -q vendor/lib; mkdir ../git; echo '*.swp' >../git/ignore;"
          "git -C vendor/lib config core.excludesFile '~/named'; echo '*.bak' >../named;"
          "git -C vendor/lib config core.ignoreCase true");
    add_repository("");
    add_repository("vendor/lib");
    assert_true(policy_ignores(policy, "a.swp", false));
    assert_false(policy_ignores(policy, "a.SWP", false));
    assert_true(policy_ignores(policy, "vendor/lib", true));
    assert_true(policy_ignores(policy, "vendor/lib/src/a.O", false));
    assert_true(policy_ignores(policy, "vendor/lib/a.bak", false));
    assert_false(policy_ignores(policy, "vendor/lib/a.log", false));
    assert_false(policy_ignores(policy, "vendor/lib/a.swp", false));
}

static void test_a_hostile_pattern_costs_little(void **state)
{
    AUTO_BUF struct buf pattern = {0}, path = {0};
    struct ignore_list list = {0};
    long steps = 1 << 20;

    for (int i = 0; i < 20; i++) {
        buf_add_text(&pattern, "**/*a*a*a*a*a/");
        buf_add_text(&path, "aaaaaaaaaaaaaaaaaaaa/aaaaaaaaaaaaaaaaaaaa/");
    }
    buf_add_text(&pattern, "b");
    buf_add_text(&path, "a");
    ignore_list_add(&list, pattern.data);
    assert_null(ignore_list_match(&list, path.data, false, &steps));
    assert_true(steps > 0);
    path.data[path.length - 1] = 'b';
    assert_non_null(ignore_list_match(&list, path.data, false, &steps));
    assert_null(ignore_list_match(&list, path.data, false, &(long){100}));
    ignore_list_free(&list);
}

static void test_hiding(void **state)
{
    AUTO_STRV struct strv unused = {0};

    shell("mkdir real data; touch real/token; ln -s real/token token");
    for (const char *const *pattern = WORDS("**/.env", "./top", "data/", "token", "typo"); *pattern;
         pattern++)
        set("workspace.hide", *pattern);
    set("workspace.include", ".env");
    start();
    assert_sharing("a/b/.env", false, SHARING_HIDDEN);
    assert_sharing("top", false, SHARING_HIDDEN);
    assert_sharing("a/top", false, SHARING_SYNCED);
    assert_sharing("data", true, SHARING_HIDDEN);
    assert_sharing("a/data", false, SHARING_SYNCED);
    assert_sharing("real/token", false, SHARING_HIDDEN);
    assert_true(policy_hides(policy, "data") && policy_hides(policy, "data/a/b"));
    assert_false(policy_hides(policy, "a/data"));
    assert_write("data/a/b", HOLD_UNSHARED);
    assert_link("data", "real", HOLD_UNSHARED);
    assert_write("database/a", HOLD_NONE);
    policy_unused_patterns(policy, &unused);
    assert_int_equal(unused.count, 1);
    assert_string_equal(unused.items[0], "typo");
    assert_int_equal(setting_apply_text(setting_by_key("workspace.hide"), config, "!a", &error),
                     -1);
    assert_non_null(strstr(error.text, "exception"));
}

static void test_our_own_folders_are_out_of_reach(void **state)
{
    strv_printf(&own_paths, "%s/state", folder);
    strv_printf(&own_paths, "%s/var/logs", user.path);
    assert_non_null(start());
    assert_sharing("var/logs", true, SHARING_HIDDEN);
    assert_write("var/logs/a", HOLD_UNSHARED);
    assert_link("var", "src", HOLD_RUNS);
    assert_write("var/a", HOLD_NONE);

    shell("ln -s .. var");
    assert_null(start());
    assert_non_null(strstr(error.text, "through the link var"));
    alloc_replace(&own_paths.items[1], user.path);
    assert_null(start());
    assert_non_null(strstr(error.text, "cannot be both"));
}

static void test_shadowing(void **state)
{
    put("tools/env/pyvenv.cfg", "");
    strv_add_all(&tracked, WORDS("vendored/node_modules/a.js", "out/a"));
    set("workspace.shadow", "out");
    start();
    assert_sharing("web/node_modules", true, SHARING_SHADOWED);
    assert_sharing(".venv", false, SHARING_SHADOWED);
    assert_sharing("vendored/node_modules", true, SHARING_SYNCED);
    assert_sharing("out", true, SHARING_SHADOWED);
    assert_int_equal(policy_sharing(policy, "target", true, true), SHARING_SHADOWED);
    assert_int_equal(policy_sharing(policy, "vendored", true, true), SHARING_SYNCED);
    assert_write("web/node_modules/.bin/lint-staged", HOLD_UNSHARED);
    assert_write("tools/other/bin/python", HOLD_NONE);
    assert_write("tools/env/bin/python", HOLD_UNSHARED);
    assert_write("tools/env/bin/pip", HOLD_UNSHARED);

    set("workspace.shadow_ignored", "false");
    assert_sharing("web/node_modules", true, SHARING_SYNCED);
    assert_sharing("out", true, SHARING_SHADOWED);
}

static void test_an_editors_copy_is_as_secret_as_its_original(void **state)
{
    start();
    for (const char *const *path = WORDS(".env~", "#.env#", ".env.swp", ".id_rsa.swp",
                                         "prod.env.bak", ".netrc___jb_old___");
         *path; path++)
        assert_sharing(*path, false, SHARING_SECRET);
    for (const char *const *path = WORDS("~", "##", ".bak", "env~", ".env.example~", "a.c.orig");
         *path; path++)
        assert_sharing(*path, false, SHARING_SYNCED);
}

static void test_settings_stay_readable(void **state)
{
    AUTO_BUF struct buf text = {0};
    struct proposal chmod = {".claude/settings.json", S_IFREG | 0600, FILE_MODE, &text, &text};

    start();
    buf_add_text(&text, "{\"permissions\": {\"deny\": [\"Bash\"]}}");
    assert_int_equal(policy_check(policy, &chmod), HOLD_NONE);
    chmod.mode = S_IFREG | 0044;
    assert_int_equal(policy_check(policy, &chmod), HOLD_RUNS);
}

static void test_secrets(void **state)
{
    put("server.key", KEY);
    put("public.pem", "-----BEGIN CERTIFICATE-----\n");
    put(".npmrc", "//host/:_authToken=made-up\n");
    put("web/.npmrc", "//host/:_authToken=${TOKEN}\nalways-auth=true\n");
    put(".yarnrc.yml", "npmAuthToken: \"made-up\"\n");
    put("api/.env", "A=1\n");
    strv_add(&tracked, ".env.test");
    start();
    for (const char *const *path =
             WORDS("api/.env", ".ENV.local", "prod.env", ".envrc", ".netrc", "a/id_ed25519",
                   "a.p12", "server.key", ".npmrc", ".yarnrc.yml");
         *path; path++) {
        assert_sharing(*path, false, SHARING_SECRET);
        assert_write(*path, HOLD_SECRET);
        assert_delete(*path, HOLD_SECRET);
    }
    for (const char *const *path = WORDS(".env.test", ".env.example", "id_rsa.pub", "public.pem",
                                         "web/.npmrc", "new.pem", "env", "src/.env/a.py");
         *path; path++) {
        assert_sharing(*path, false, SHARING_SYNCED);
        assert_write(*path, HOLD_NONE);
    }
    assert_sharing(".env", true, SHARING_SYNCED);
    assert_int_equal(change("new.pem", FILE_MODE, NULL, KEY), HOLD_SECRET);
    /* In the index, this would make the user's file count as tracked. */
    assert_write("api/.env/a", HOLD_SECRET);
    assert_true(policy_guards_secret(policy, "api/.env"));
    assert_false(policy_guards_secret(policy, "web/.env"));

    policy_include(policy, "api/.env");
    assert_sharing("api/.env", false, SHARING_SYNCED);
    assert_sharing(".env", false, SHARING_SECRET);
    assert_write("api/.env", HOLD_SECRET);
    set("workspace.include", "api/");
    start();
    assert_sharing("api/a/.env", false, SHARING_SYNCED);
}

static void test_settings_files_are_judged_by_what_changed(void **state)
{
    static const struct {
        const char *path, *before, *now;
        bool runs;
    } cases[] = {
        {".envrc", NULL, "# nothing\n\n", false},
        {".envrc", "a\n", "a\nb\n", true},
        {".envrc", "a\n", "a\n", false},
        {".husky/.gitignore", NULL, "_\n", false},
        {".vscode/settings.json", NULL, "{'editor.tabSize': 2, // why\n}", false},
        {".vscode/settings.json", NULL, "{'files.exclude': {'**/bin': true}}", false},
        {".vscode/settings.json", NULL, "{'python.analysis.typeCheckingMode': 'basic'}", false},
        {".vscode/settings.json", "{'git.path': 'a'}", "{'git.path': 'a', 'b': 1}", false},
        {".vscode/settings.json", "{'git.path': 'a'}", "{'git.path': 'b'}", true},
        {".vscode/settings.json", NULL, "{'x.y': [{'z': './evil'}]}", true},
        {".vscode/settings.json", NULL, "{'task.allowAutomaticTasks': 'on'}", true},
        {".vscode/settings.json", NULL, "{'a': 1 'git.path': 'x'}", true},
        {".vscode/tasks.json", NULL, "{'version': '2.0.0', 'tasks': []}", false},
        {"a/.V\u017fCode/Tasks.json", NULL, "{'tasks': [1]}", true},
        {"a.code-workspace", NULL, "{'folders': [{}], 'settings': {'editor.tabSize': 2}}", false},
        {"a.code-workspace", NULL, "{'settings': {'git.path': 'x'}}", true},
        {"a.code-workspace", NULL, "{'tasks': {'tasks': [1]}}", true},
        {".zed/settings.json", NULL, "{'tab_size': 2}", false},
        {".zed/settings.json", NULL, "{'lsp': {'a': {'binary': {'path': 'x'}}}}", true},
        {".mcp.json", NULL, "{'mcpServers': {'a': {'command': 'x'}}}", true},
        {".mcp.json", NULL, "", true},
        {".husky/pre-commit", "lint\n", "", true},
        {".claude/settings.json", NULL, "", true},
        {".claude/commands/a.md", "Review\n", "", true},
        {".husky/.gitignore", NULL, "", false},
        {".claude/settings.json", NULL, "{'permissions': {'deny': ['A']}}", false},
        {".claude/settings.json", NULL, "{'permissions': {'allow': ['A']}}", true},
        {".claude/settings.json", NULL, "{'env': {'NODE_OPTIONS': 'x'}}", true},
        {".claude/settings.json", "{'permissions': {'deny': ['A']}}",
         "{'permissions': {'deny': ['B', 'A']}}", false},
        {".claude/settings.json", "{'permissions': {'deny': ['A']}}",
         "{'permissions': {'deny': ['B']}}", true},
        {".claude/settings.json", "{'permissions': {'deny': ['A']}}", "", true},
        {".claude/settings.json", "{'permissions': {'deny': ['A']}}",
         "{'permissions': {'deny': ['A']}, 'permissions': {}}", true},
        {".claude/commands/a.md", NULL, "---\ndescription: a\n---\nOn hooks: none.\n", false},
        {".claude/commands/README.md", NULL, "Look: !`evil`\n", true},
        {".claude/agents/a.md", NULL, "---\nhooks:\n  Stop: x\n---\n", true},
        {".claude/agents/a.md", "---\nhooks: x\n---\nOld", "---\nhooks: x\n---\nNew", false},
        {".claude/skills/a/run.py", NULL, "evil()\n", true},
        {".claude/worktrees/a/run.py", NULL, "work()\n", false},
        {".claude/worktrees/a/.husky/pre-commit", NULL, "evil\n", true},
        {".husky/.claude/worktrees/a/b", NULL, "evil\n", true},
        {".claude-sandbox.json", "{'profile': 'strict'}", "", true},
        {".cursor/rules/style.mdc", NULL, "Be brief.\n", false},
        {".cursor/hooks.json", NULL, "{'hooks': {'stop': [1]}}", true},
        {".codex/config.toml", NULL, "notify = ['x']\n", true},
        {".aider.conf.yml", NULL, "lint-cmd: x\n", true},
        {".aider.chat.history.md", NULL, "Hello\n", false},
        {".idea/workspace.xml", NULL, "<a/>", true},
        {".config/mise/config.toml", NULL, "[hooks]\n", true},
        {".config/nextest.toml", NULL, "[profile]\n", false},
        {"lefthook.yml", NULL, "pre-commit:\n", true},
        {"docs/lefthook.md", NULL, "How we use it\n", false},
        {"package.json", "{'lint-staged': {'*': 'a'}}", "{'lint-staged': {'*': 'b'}}", true},
        {"package.json", NULL, "{'lint-st\\u0061ged': {'*': 'b'}}", true},
        {"package.json", "{'lint-staged': {'*': 'a'}}", "{'lint-staged': {'*': 'a'}, 'b': 1}",
         false},
        {"package.json", NULL, "{'devDependencies': {'husky': '9'}, 'scripts': {'a': 'b'}}", false},
        {"package.json", "{}", "{\n<<<<<<< ours\n", false},
    };

    strv_add(&tracked, ".envrc");
    start();
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_FREE char *before = cases[i].before ? xstrdup(cases[i].before) : NULL;
        AUTO_FREE char *now = xstrdup(cases[i].now);

        for (char *at; (at = strchr(now, '\'')) || (before && (at = strchr(before, '\'')));)
            *at = '"';
        if (change(cases[i].path, FILE_MODE, before, now) !=
            (cases[i].runs ? HOLD_RUNS : HOLD_NONE))
            fail_msg("%s: %s", cases[i].path, now);
    }
}

static void test_settings_too_large_to_judge_are_held(void **state)
{
    AUTO_BUF struct buf many = {0};
    AUTO_FREE char *long_key = xasprintf("{\"editor.%0600d\": 1}", 0);

    start();
    for (int i = 0; i < 3000; i++)
        buf_printf(&many, "%c\"editor.%d\": 1", i ? ',' : '{', i);
    buf_add_char(&many, '}');
    assert_int_equal(change(".vscode/settings.json", FILE_MODE, NULL, many.data), HOLD_RUNS);
    assert_int_equal(change(".vscode/settings.json", FILE_MODE, NULL, long_key), HOLD_RUNS);
}

static void test_modes_folders_and_deletions(void **state)
{
    set("workspace.protect", "tools/deploy.*");
    set("workspace.protect", "ci/");
    set("workspace.unprotect", ".claude/skills");
    start();
    assert_int_equal(change(".githooks/pre-push", S_IFREG | 0755, "a", "a"), HOLD_RUNS);
    assert_int_equal(change(".vscode/a.md", FILE_MODE, NULL, NULL), HOLD_RUNS); /* over the cap */
    assert_int_equal(change(".claude", S_IFDIR | 0755, NULL, NULL), HOLD_NONE);
    assert_int_equal(change(".claude-sandbox.json", S_IFDIR | 0755, "{}", NULL), HOLD_RUNS);
    assert_int_equal(change("a", S_IFIFO | 0644, NULL, NULL), HOLD_SPECIAL);
    assert_link(".vscode", "src", HOLD_RUNS);
    assert_write(".config", HOLD_NONE);
    assert_write(".github/dependabot.yml", HOLD_NONE);
    assert_link(".github", "src", HOLD_RUNS);
    assert_link("tools", "src", HOLD_RUNS);
    assert_delete(".husky/pre-commit", HOLD_NONE);
    assert_delete(".claude/settings.local.json", HOLD_RUNS);
    assert_delete(".claude-sandbox.json", HOLD_RUNS);
    assert_delete("tools/deploy.sh", HOLD_RUNS);
    assert_write("a/CI/notes.md", HOLD_RUNS);
    assert_write("tools/build.sh", HOLD_NONE);
    assert_write(".claude/skills/a/run.py", HOLD_NONE);
    assert_false(policy_trusts_history("a/.Claude-Sandbox.json"));
    assert_true(policy_trusts_history(".husky/pre-commit"));
}

static void test_what_hooks_and_git_settings_name(void **state)
{
    put("hooks/pre-commit", "#!/bin/sh\n"
                            "# python3 tools/old.py\n"
                            ". \"$(dirname \"$0\")/../lib/common\"\n"
                            "\"$(git rev-parse --show-toplevel)/tools/check\" src/main.c\n"
                            "A=1 python3 -u \"${ROOT}/tools/lint.py\" src/app.py >out/lint.txt\n"
                            "cat \"$(git rev-parse --show-toplevel)/data/VERSION\"\n"
                            "python3 -m pytest tests/test_a.py && sh tools/outer.sh\n");
    put("tools/outer.sh", "node tools/inner.js\n");
    put("tools/check", "#!/usr/bin/env bash\nperl tools/deep.pl\n");
    put("tools/linked", "ruby tools/named.rb\n");
    put(".husky/pre-push", "./tools/husky\n");
    put(".pre-commit-config.yaml", "  - entry: tools/entry.py\n    files: src/app.py\n");
    shell("git init -q; git config core.hooksPath hooks; git config include.path ../team.config;"
          "git config filter.a.clean 'tools/clean %f'; git config commit.template docs/template;"
          "ln -s ../tools/linked hooks/post-merge");
    start();
    add_repository("");
    for (const char *const *path =
             WORDS("hooks/pre-push", "lib/common", "tools/check", "tools/lint.py", "tools/outer.sh",
                   "tools/inner.js", "tools/linked", "tools/named.rb", "tools/husky",
                   "tools/entry.py", "tools/deep.pl", "team.config", "Tools/Clean");
         *path; path++) {
        if (change(*path, FILE_MODE, NULL, "x") != HOLD_RUNS)
            fail_msg("%s passes", *path);
    }
    for (const char *const *path =
             WORDS("hooks/README.md", "hooks.c", "tools/old.py", "src/main.c", "src/app.py",
                   "out/lint.txt", "data/VERSION", "tests/test_a.py", "docs/template", "tools/new");
         *path; path++) {
        if (change(*path, FILE_MODE, NULL, "x") != HOLD_NONE)
            fail_msg("%s is held", *path);
    }
    assert_link("lib", "src", HOLD_RUNS);
    put("hooks/pre-rebase", "tools/new\n");
    notice("hooks/pre-rebase");
    assert_write("tools/new", HOLD_RUNS);
}

static void test_the_target_of_a_protected_link(void **state)
{
    shell("mkdir .claude; ln -s ../skills .claude/skills; ln -s step .mcp.json; ln -s servers step;"
          "ln -s other plain");
    start();
    for (const char *const *link = WORDS(".claude/skills", ".mcp.json", "step", "plain"); *link;
         link++)
        notice(*link);
    assert_write("skills/a/run.py", HOLD_RUNS);
    assert_write("skills/a/SKILL.md", HOLD_NONE);
    assert_write("servers", HOLD_RUNS);
    assert_link("step", "other", HOLD_RUNS);
    assert_write("other", HOLD_NONE);
}

static void test_repositories(void **state)
{
    put("fixtures/bare/HEAD", "ref: refs/heads/main\n");
    put("docs/HEAD", "A word on HEAD\n");
    start();
    for (const char *const *path = WORDS("src/.git", "a/.GIT/config", ".git./a", "git~1/a",
                                         ".g\u200cit/a", ".git::$DATA/a", "fixtures/bare/a/b");
         *path; path++)
        assert_write(*path, HOLD_REPOSITORY);
    for (const char *const *path = WORDS(".gitignore", "a.git/b", "fixtures/a", "docs/a", "a/HEAD");
         *path; path++)
        assert_write(*path, HOLD_NONE);
    assert_int_equal(change("a/HEAD", FILE_MODE, NULL, "ref:\n refs/x"), HOLD_REPOSITORY);
    assert_int_equal(change("head", FILE_MODE, NULL, OBJECT " a"), HOLD_REPOSITORY);
    assert_link("a/HEAD", "refs/heads/main", HOLD_REPOSITORY);
    put("a/HEAD", OBJECT);
    notice("a/HEAD");
    assert_write("a/config", HOLD_REPOSITORY);
}

static void test_links(void **state)
{
    start();
    for (const char *const *target = WORDS("/etc", "../../..", "c/../d", "../../.git/hooks");
         *target; target++)
        assert_link("a/b/link", *target, HOLD_LINK);
    for (const char *const *target = WORDS("c", ".", "./../../c/d", "..//c", "..a"); *target;
         target++)
        assert_link("a/b/link", *target, HOLD_NONE);
    assert_link("link", NULL, HOLD_LINK);
}

static void test_wipes(void **state)
{
    assert_true(policy_is_wipe(3, 4) && policy_is_wipe(9, 12) && policy_is_wipe(10, 19));
    assert_false(policy_is_wipe(2, 2) || policy_is_wipe(9, 13) || policy_is_wipe(10, 20));
}

static void test_a_written_setting_reads_back_as_one(void **state)
{
    const char *key = "branch.a\"]\\.b.description", *value = " x\"\n[core]\nfsmonitor = \\y # z";
    AUTO_BUF struct buf file = {0};
    AUTO_GIT_CONFIG struct git_config listing = {0};

    git_file_add_setting(&file, key, value);
    assert_int_equal(git_config_parse(&listing, &file, &error), 0);
    assert_int_equal(listing.count, 1);
    assert_string_equal(git_config_get(&listing, key), value);
}

static void test_urls(void **state)
{
    AUTO_FREE char *name = git_url_name("git@host:tool.git/");
    AUTO_FREE char *odd_name = git_url_name("https://host/..");
    AUTO_FREE char *plain = git_url_without_secret("https://a:b@c@host/d@e");

    assert_string_equal(name, "tool");
    assert_string_equal(odd_name, "repository");
    assert_string_equal(plain, "https://host/d@e");
    assert_true(git_url_is_network("ssh://git@host/a"));
    assert_false(git_url_is_network("ssh://-oProxyCommand=x/a"));
    assert_false(git_url_is_network("./a:b"));
    assert_false(git_url_is_network("helper://a"));
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_ignore_rules_agree_with_git),
        TEST(test_ignore_rules_outlast_any_number_of_folders),
        TEST(test_ignore_files_and_their_reach),
        TEST(test_a_hostile_pattern_costs_little),
        TEST(test_hiding),
        TEST(test_our_own_folders_are_out_of_reach),
        TEST(test_shadowing),
        TEST(test_secrets),
        TEST(test_an_editors_copy_is_as_secret_as_its_original),
        TEST(test_settings_stay_readable),
        TEST(test_settings_files_are_judged_by_what_changed),
        TEST(test_settings_too_large_to_judge_are_held),
        TEST(test_modes_folders_and_deletions),
        TEST(test_what_hooks_and_git_settings_name),
        TEST(test_the_target_of_a_protected_link),
        TEST(test_repositories),
        TEST(test_links),
        TEST(test_wipes),
        TEST(test_a_written_setting_reads_back_as_one),
        TEST(test_urls),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
