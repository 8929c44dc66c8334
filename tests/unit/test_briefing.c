#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "supervisor/briefing.h"

static struct config *config;
static struct project project;
static struct session session;
static char something; /* stands for an engine, or a link to one, which are only compared to NULL */
static bool has_engine;

static struct engine *engine_of(const struct session *asking)
{
    return has_engine ? (void *)&something : NULL;
}

static int start(void **state)
{
    static const struct session_operations operations = {.engine = engine_of};

    config = config_new();
    has_engine = true;
    session = (struct session){
        .config = config, .project = &project, .brokered = true, .supervisor = &operations};
    spec_mount(&session.spec, MOUNT_TMPFS, "rw,noexec", "/tmp", false);
    return 0;
}

static int finish(void **state)
{
    spec_free(&session.spec);
    buf_free(&session.briefing);
    config_free(config);
    return 0;
}

static bool says(const char *words)
{
    AUTO_FREE char *text = briefing_compose(&session);

    return strstr(text, words) != NULL;
}

static void a_usual_session_is_told_of_the_sync_and_of_its_features(void **state)
{
    session_brief(&session, "The service `db` is running.");
    assert_true(says("cross both ways") && says("is held") && says("--project HOST"));
    assert_true(says("`apt-get install` works") && says("next session") && says("`$TMPDIR`"));
    assert_true(says("- The service `db` is running.\n"));
    assert_false(says("clone") || says("were not sent"));
}

static void a_clone_is_told_that_nothing_crosses(void **state)
{
    config->workspace.clone = true;
    assert_true(says("nothing crosses"));
    assert_false(says("cross both ways") || says("is held"));
}

static void the_alias_has_no_copy_no_shims_and_no_credentials(void **state)
{
    session.project = NULL;
    session.brokered = false;
    assert_true(says("take effect at once") && says("--as-root"));
    assert_false(says("private copy") || says("`sudo`") || says("placeholder") ||
                 says("--project") || says("git push"));
    session.spec.writable_root = true;
    assert_false(says("read-only"));
}

static void a_pod_keeps_nothing_and_runs_programs_from_tmp(void **state)
{
    session.remote = (void *)&something;
    assert_true(says("were not sent") && says("next session") && says("`/tmp`"));
    has_engine = false;
    assert_true(says("goes when the session ends"));
    assert_false(says("next session") || says("`/tmp`"));
}

static void the_network_is_described_as_it_is_set(void **state)
{
    config->profile = PROFILE_OPEN;
    config->git.push = PUSH_DENY;
    assert_true(says("public hosts") && says("`git push` is refused"));
    assert_false(says("only hosts that") || says("may wait"));
    config->network.offline = true;
    assert_false(says("claude-sandbox allow"));
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, start, finish)
    const struct CMUnitTest tests[] = {
        TEST(a_usual_session_is_told_of_the_sync_and_of_its_features),
        TEST(a_clone_is_told_that_nothing_crosses),
        TEST(the_alias_has_no_copy_no_shims_and_no_credentials),
        TEST(a_pod_keeps_nothing_and_runs_programs_from_tmp),
        TEST(the_network_is_described_as_it_is_set),
    };

    json_init();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
