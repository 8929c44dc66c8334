#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "config/jsonc.h"
#include "config/limits.h"
#include "config/settings.h"

static char folder[] = "/tmp/config-XXXXXX";
static struct error error;

static int set_up(void **state)
{
    return mkdtemp(folder) && clearenv() == 0 && setenv("HOME", folder, 1) == 0 ? chdir(folder)
                                                                                : -1;
}

static int tear_down(void **state)
{
    return file_remove_tree(AT_FDCWD, folder);
}

static void put(const char *path, const char *text)
{
    assert_int_equal(file_write(path, text, strlen(text), 0600, &error), 0);
}

static struct config *load(const char *user, const char *repository, const char *const *flags)
{
    AUTO_STRV struct strv pairs = {0};

    if (user)
        put("c.json", user);
    put(CONFIG_REPOSITORY_FILE, repository);
    strv_add_all(&pairs, flags ? flags : WORDS(NULL));
    return config_load(
        &(struct config_sources){"c.json", folder, &pairs, "api.anthropic.com", NULL}, &error);
}

static void a_file_as_people_save_it_reads_like_a_clean_one(void **state)
{
    AUTO_CONFIG struct config *config =
        load("\xef\xbb\xbf// mine\r\n{ /* a\r\nb */ \"limits\": {\"memory\": \"8 GiB\",},\r\n"
             "# hosts\r\n\"network\":\xc2\xa0{\"read\": [\"HTTPS://Docs.Example./a//b\",],},}\r\n",
             "", NULL);

    assert_non_null(config);
    assert_int_equal(config->limits.memory, 8 * GIB);
    assert_string_equal(config->network.read.items[0], "docs.example");
    assert_true(text_ends(config_origin_of(config, "network.read"), "c.json:5"));

    AUTO_JSON cJSON *wide = jsonc_parse("w", "\xff\xfe[\0\"\0\xe9\0\"\0]\0", 12, &error);
    assert_string_equal(json_first(wide)->valuestring, "é");
}

static void errors_name_the_line_and_the_key(void **state)
{
    static const char *const cases[][2] = {
        {"{\"git\": {},\n\"git\": {}}", ":2: repeated key \"git\" (first on line 1)"},
        {"{\"git\": {\"push\": \"ask\"},\n\"git.push\": \"ask\"}", ":2: repeated key \"git.push\""},
        {"{\n\"memory\": \"1g\"}", ":2: unknown key \"memory\" (did you mean \"limits.memory\"?)"},
        {"{\"limits\":\n{\"wait\": \"yes\"}}", ":2: \"limits.wait\": expected true or false"},
        {"{\"limits\": {\"memory\": 8}}", "is a unit missing?"},
        {"{\"limits\": 5}", ":1: \"limits\": expected an object"},
        {"{\"network\": {\"read\": [\"a.example\",\n7]}}", ":2: \"network.read\": expected text"},
        {"{\"network\": {\"allow\": \"a.example\"}}", "expected a list"},
        {"{\"credentials\": {\"a.example\": {\n\"token\": \"x\"}}}",
         ":2: \"credentials\": unknown"},
        {"{\"credentials\": {\"a.example\": {}}}", "exactly one of"},
        {"{\"workspace\": {\"hide\": [\"../x\"]}}", "not a path inside"},
        {"{\"gpus\": \"all\"\n\"env\": {}}", ":2: a comma is missing"},
        {"{\ngpus: 1}", ":2: keys and text go in straight double quotes"},
        {"{\"gpus\": \"a\\u0000\"}", "NUL"},
        {"{/* \n", ":1: this comment never ends"},
        {"{\n,}", ":2: not valid JSON"},
        {"[]", "expected an object"},
        {"[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[", "nested more than 32 deep"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_null(load(cases[i][0], "", NULL));
        if (!strstr(error.text, cases[i][1]))
            fail_msg("%s gave: %s", cases[i][0], error.text);
    }
}

/* Merging one costs the square of its size, and the sandbox can write a repository's file. */
static void the_size_of_an_object_is_capped(void **state)
{
    for (int count = JSONC_MEMBERS_MAX; count <= JSONC_MEMBERS_MAX + 1; count++) {
        AUTO_BUF struct buf text = {0};

        buf_add_text(&text, "{\"monitor.levels\": {");
        for (int i = 0; i < count; i++)
            buf_printf(&text, "\"%d\": 0,", i);
        buf_add_text(&text, "}}");
        AUTO_CONFIG struct config *config = load("", text.data, NULL);
        assert_int_equal(config != NULL, count == JSONC_MEMBERS_MAX);
    }
    assert_non_null(strstr(error.text, ":1: this object has more than 4096 keys"));
}

static void an_untrusted_repository_only_tightens(void **state)
{
    static const char *const looser[] = {
        "\"profile\": \"open\"",
        "\"image\": \"other\"",
        "\"limits.memory\": \"900t\"",
        "\"limits.timeout\": 0",
        "\"limits.max_tokens\": \"2m\"",
        "\"network.allow\": [\"a.b\"]",
        "\"git.push\": \"allow\"",
        "\"env\": {\"A\": null}",
        "\"monitor.on_critical\": \"log\"",
        "\"monitor.decoys\": false",
        "\"monitor.command\": [\"x\"]",
        "\"monitor.log_dir\": \"logs\"",
        "\"credentials\": {\"a.b\": {\"env\": \"X\"}}",
        "\"gpus\": \"all\"",
        "\"workspace.unprotect\": [\".vscode\"]",
        "\"workspace.include\": [\".env\"]",
        "\"workspace.resume_clone\": \"a\"",
    };
    static const char *const tighter[] = {
        "\"profile\": \"strict\"",     "\"limits.memory\": \"64m\"", "\"limits.timeout\": \"1m\"",
        "\"network.deny\": [\"a.b\"]", "\"git.push\": \"deny\"",     "\"gpus\": \"none\"",
        "\"limits.max_tokens\": 5e5",
    };

    for (size_t i = 0; i < ARRAY_SIZE(looser) + ARRAY_SIZE(tighter); i++) {
        const bool loose = i < ARRAY_SIZE(looser);
        AUTO_FREE char *text =
            xasprintf("{%s}", loose ? looser[i] : tighter[i - ARRAY_SIZE(looser)]);
        AUTO_CONFIG struct config *config =
            load("{\"limits\": {\"timeout\": \"1h\", \"max_tokens\": \"1m\"}}", text, NULL);
        size_t applied = 0;

        assert_non_null(config);
        for (const struct setting *setting = settings; setting->key; setting++)
            applied += config_layer_of(config, setting->key) == LAYER_REPOSITORY;
        assert_int_equal(config->untrusted.count, loose);
        assert_int_equal(applied == 0, loose);
    }
}

static void strict_undoes_earlier_layers_and_leaves_no_trace_if_replaced(void **state)
{
    AUTO_CONFIG struct config *strict = load(
        "{\"network.allow\": [\"a.example\"], \"credentials\": {\"b.example\": {\"env\": \"B\"},"
        "\"api.anthropic.com\": {\"env\": \"A\"}}}",
        "", WORDS("allow", "c.example", "profile", "strict"));
    AUTO_CONFIG struct config *usual =
        load("{\"profile\": \"strict\"}", "", WORDS("profile", "default"));

    assert_true(strict->network.allow.count == 1 && strict->credentials.count == 1);
    assert_string_equal(strict->network.allow.items[0], "c.example");
    assert_string_equal(strict->credentials.items[0].host, "api.anthropic.com");
    assert_true(!strict->network.defaults && strict->git.push == PUSH_DENY);
    assert_int_equal(strict->monitor.responses[LEVEL_ALERT], RESPONSE_PAUSE);
    assert_int_equal(strict->monitor.responses[LEVEL_CRITICAL], RESPONSE_STOP);
    assert_true(usual->network.defaults && usual->git.push == PUSH_ASK);
}

static void saving_an_item_keeps_the_rest_of_the_file(void **state)
{
    for (const char *const *text =
             WORDS("", "// note", "{} // note", "{\"gpus\": \"none\"} // note",
                   "{\"network\": {}} // note", "{\"network\": {\"allow\": [ // note\n]}}",
                   "{\"network\": {\"allow\": [\"b.example\"]}} // note",
                   "{\"network.allow\": [\"b.example\"]} // note");
         *text; text++) {
        AUTO_BUF struct buf saved = {0};

        put("c.json", *text);
        assert_int_equal(config_save_item("c.json", "network.allow", "a.example", &error), 0);
        assert_int_equal(config_save_item("c.json", "network.allow", "a.example", &error), 0);
        AUTO_CONFIG struct config *config = load(NULL, "", NULL);
        assert_string_equal(config->network.allow.items[0], "a.example");
        assert_int_equal(config->network.allow.count, 1 + !!strstr(*text, "b.example"));
        file_read("c.json", &saved, &error);
        assert_int_equal(!strstr(saved.data, "// note"), !**text);
    }
}

static void defaults_fit_the_machine(void **state)
{
    AUTO_CONFIG struct config *config = config_new();
    const struct limits small = limits_fit(config, 4 * GIB, 2);
    const struct limits usual = limits_fit(config, 64 * GIB, 8);
    const struct limits large = limits_fit(config, 512 * GIB, 64);

    assert_true(small.memory == 3 * GIB && small.cpus == 2 && small.shm_size == 3 * GIB / 2);
    assert_true(usual.memory == 32 * GIB && usual.cpus == 4 && usual.shm_size == 2 * GIB);
    assert_true(small.pids == 4096 && usual.pids == 4096);
    assert_true(large.memory == 256 * GIB && large.cpus == 32 && large.shm_size == 16 * GIB);
}

static void an_untrusted_limit_loosens_nothing_on_a_smaller_engine(void **state)
{
    const char *const repository = "{\"limits\": {\"memory\": \"256m\"}}";
    AUTO_CONFIG struct config *config = load("{}", repository, NULL);
    AUTO_CONFIG struct config *below_users = load("{\"limits.memory\": \"1g\"}", repository, NULL);

    assert_int_equal(limits_fit(config, 4 * GIB, 2).memory, 256 * MIB);
    assert_int_equal(limits_fit(config, 256 * MIB, 2).memory, 192 * MIB);
    assert_int_equal(limits_fit(below_users, 256 * MIB, 2).memory, 256 * MIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_as_people_save_it_reads_like_a_clean_one),
        cmocka_unit_test(errors_name_the_line_and_the_key),
        cmocka_unit_test(the_size_of_an_object_is_capped),
        cmocka_unit_test(an_untrusted_repository_only_tightens),
        cmocka_unit_test(strict_undoes_earlier_layers_and_leaves_no_trace_if_replaced),
        cmocka_unit_test(saving_an_item_keeps_the_rest_of_the_file),
        cmocka_unit_test(defaults_fit_the_machine),
        cmocka_unit_test(an_untrusted_limit_loosens_nothing_on_a_smaller_engine),
    };

    return cmocka_run_group_tests(tests, set_up, tear_down);
}
