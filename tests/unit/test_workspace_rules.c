/* What counts as running something, and the parsers of git's files. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "base/strv.h"
#include "config/git_file.h"
#include "workspace/git_index.h"
#include "workspace/git_refs.h"
#include "workspace/git_rules.h"
#include "workspace/git_url.h"
#include "workspace/settings_rules.h"

#define OBJECT "0123456789012345678901234567890123456789"

static enum git_risk risk_of_last(const char *text)
{
    AUTO_BUF struct buf file = {0};
    AUTO_GIT_CONFIG struct git_config config = {0};
    struct error error;

    buf_add_text(&file, text);
    assert_int_equal(git_config_parse(&config, &file, &error), 0);
    return git_rules_risk(&config, &config.items[config.count - 1]);
}

static void test_git_settings_are_harmless_only_if_known(void **state)
{
    static const struct {
        const char *text;
        enum git_risk risk;
    } cases[] = {
        {"[user]\nname = A; B", GIT_HARMLESS},
        {"[core]\nfsmonitor = true", GIT_HARMLESS},
        {"[remote \"o\"]\nurl = git@host:a/b.git\n[branch \"m\"]\nremote = o", GIT_HARMLESS},
        {"[filter \"lfs\"]\nprocess = git-lfs filter-process", GIT_HARMLESS},
        {"[mytool]\nlevel = 3", GIT_HARMLESS},
        {"[CORE] FsMonitor = ./x", GIT_RUNS_UNASKED},
        {"[filter \"lfs\"]\nprocess = git-lfs filter-process && x", GIT_RUNS_UNASKED},
        {"[includeIf \"gitdir:/\"]\npath = x", GIT_RUNS_UNASKED},
        {"[hook \"a\"]\ncommand = x", GIT_RUNS_UNASKED},
        {"[alias]\nst = x", GIT_RUNS_ON_REQUEST},
        {"[core]\npager = x", GIT_RUNS_ON_REQUEST},
        {"[branch \"m\"]\nremote = folder", GIT_RUNS_ON_REQUEST},
        {"[remote \"o\"]\nurl = ext::sh -c x", GIT_RUNS_ON_REQUEST},
        {"[remote \"o\"]\npushurl = ./evil.git", GIT_RUNS_ON_REQUEST},
        {"[remote \"folder\"]\npromisor = true", GIT_RUNS_ON_REQUEST},
        {"[remote \"o\"]\nurl = https://host/a\npromisor = true", GIT_HARMLESS},
        {"[submodule \"s\"]\nupdate = !x", GIT_RUNS_ON_REQUEST},
        {"[future]\nprogram = ./x", GIT_RUNS_ON_REQUEST},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        if (risk_of_last(cases[i].text) != cases[i].risk)
            fail_msg("%s", cases[i].text);
    }
}

static void test_a_written_setting_reads_back_as_one(void **state)
{
    const char *key = "branch.a\"]\\.b.description", *value = " x\"\n[core]\nfsmonitor = \\y # z";
    AUTO_BUF struct buf file = {0};
    AUTO_GIT_CONFIG struct git_config config = {0};
    struct error error;

    git_file_add_setting(&file, key, value);
    assert_int_equal(git_config_parse(&config, &file, &error), 0);
    assert_int_equal(config.count, 1);
    assert_string_equal(git_config_get(&config, key), value);
}

static void test_settings_files_are_judged_by_what_changed(void **state)
{
    static const struct {
        const char *path, *before, *now;
        bool runs;
    } cases[] = {
        {"/.envrc", NULL, "# nothing\n\n", false},
        {"/.envrc", "a\n", "a\nb\n", true},
        {"/.husky/.gitignore", NULL, "_\n", false},
        {"/.vscode/settings.json", NULL, "{\"editor.tabSize\": 2, // why\n}", false},
        {"/.vscode/settings.json", NULL, "{\"files.exclude\": {\"**/bin\": true}}", false},
        {"/.vscode/settings.json", NULL, "{\"python.analysis.typeCheckingMode\": \"basic\"}",
         false},
        {"/.vscode/settings.json", "{\"git.path\": \"a\"}", "{\"git.path\": \"a\", \"b\": 1}",
         false},
        {"/.vscode/settings.json", "{\"git.path\": \"a\"}", "{\"git.path\": \"b\"}", true},
        {"/.vscode/settings.json", NULL, "{\"x.y\": [{\"z\": \"./evil\"}]}", true},
        {"/.vscode/settings.json", NULL, "{\"some-editor.command\": \"./evil\"}", true},
        {"/.vscode/settings.json", NULL, "{\"task.allowAutomaticTasks\": \"on\"}", true},
        {"/.vscode/settings.json", NULL, "{\"a\": 1 \"git.path\": \"x\"}", true},
        {"/.vscode/tasks.json", NULL, "{\"version\": \"2.0.0\", \"tasks\": []}", false},
        {"/.mcp.json", NULL, "{\"mcpServers\": {\"a\": {\"command\": \"x\"}}}", true},
        {"/.claude/settings.json", NULL, "{\"permissions\": {\"deny\": [\"Bash\"]}}", false},
        {"/.claude/settings.json", NULL, "{\"permissions\": {\"allow\": [\"Bash\"]}}", true},
        {"/.claude/settings.json", NULL, "{\"env\": {\"NODE_OPTIONS\": \"x\"}}", true},
        {"/.claude/commands/a.md", NULL, "---\ndescription: a\n---\nOn hooks: none.\n", false},
        {"/.claude/commands/a.md", NULL, "Look: !`evil`\n", true},
        {"/.claude/commands/README.md", NULL, "Look: !`evil`\n", true},
        {"/.claude/agents/a.md", NULL, "---\nhooks:\n  Stop: x\n---\n", true},
        {"/.claude/agents/a.md", "---\nhooks: x\n---\nOld", "---\nhooks: x\n---\nNew", false},
        {"/.claude/skills/a/run.py", NULL, "evil()\n", true},
        {"/.claude-sandbox.json", "{\"profile\": \"strict\"}", "", true},
        {"/rebase-merge/git-rebase-todo", NULL, "pick 1 exec\n# exec\n", false},
        {"/rebase-merge/git-rebase-todo", NULL, "pick 1 a\n  x evil\n", true},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_BUF struct buf before = {0}, now = {0};
        buf_add_text(&before, cases[i].before ? cases[i].before : "");
        buf_add_text(&now, cases[i].now);
        if (settings_rules_runs(cases[i].path, cases[i].before ? &before : NULL, &now) !=
            cases[i].runs)
            fail_msg("%s: %s", cases[i].path, cases[i].now);
    }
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

static void test_packed_refs(void **state)
{
    AUTO_STRV struct strv refs = {0};

    git_refs_parse_packed(&refs, "# header\n" OBJECT " refs/heads/a\n^" OBJECT "\n" OBJECT
                                 " refs/heads/a-b\n--all refs/heads/c\n" OBJECT " refs/d e\n");
    assert_int_equal(refs.count, 2);
    assert_string_equal(git_refs_find(&refs, "refs/heads/a"), OBJECT);
    assert_null(git_refs_find(&refs, "refs/heads"));
}

static void add_entry(struct buf *index, uint32_t mode, const char *name)
{
    static const char zeros[64];
    const size_t start = index->length;

    buf_add(index, zeros, 24);
    buf_add_u32(index, mode);
    buf_add(index, zeros, 32);
    buf_add_u16(index, (uint16_t)strlen(name));
    buf_add_string(index, name);
    buf_add(index, zeros, (8 - (index->length - start) % 8) % 8);
}

static void begin_index(struct buf *index, uint32_t entries)
{
    buf_add_text(index, "DIRC");
    buf_add_u32(index, 2);
    buf_add_u32(index, entries);
}

static void test_the_index_may_arrive_a_byte_at_a_time(void **state)
{
    AUTO_BUF struct buf index = {0}, input = {0};
    struct git_index_scan scan = {.hash_size = 20};

    begin_index(&index, 3);
    add_entry(&index, 0160000, "a");
    add_entry(&index, 0100644, "file");
    add_entry(&index, 0160000, "libs/one");
    for (size_t i = 0; i < index.length; i++) {
        buf_add_char(&input, index.data[i]);
        assert_int_equal(git_index_scan_feed(&scan, &input),
                         i + 1 < index.length ? PARSE_INCOMPLETE : PARSE_COMPLETE);
    }
    assert_int_equal(scan.links.length, sizeof "a\0libs/one");
    assert_memory_equal(scan.links.data, "a\0libs/one", scan.links.length);
    git_index_scan_free(&scan);
}

static void test_a_flood_of_links_is_not_passed_over(void **state)
{
    AUTO_BUF struct buf index = {0};
    struct git_index_scan scan = {.hash_size = 20};

    begin_index(&index, GIT_INDEX_LINKS_MAX + 1);
    for (int i = 0; i <= GIT_INDEX_LINKS_MAX; i++)
        add_entry(&index, 0160000, "a");
    assert_int_equal(git_index_scan_feed(&scan, &index), PARSE_INVALID);
    assert_true(scan.too_large);
    git_index_scan_free(&scan);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_git_settings_are_harmless_only_if_known),
        cmocka_unit_test(test_a_written_setting_reads_back_as_one),
        cmocka_unit_test(test_settings_files_are_judged_by_what_changed),
        cmocka_unit_test(test_urls),
        cmocka_unit_test(test_packed_refs),
        cmocka_unit_test(test_the_index_may_arrive_a_byte_at_a_time),
        cmocka_unit_test(test_a_flood_of_links_is_not_passed_over),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
