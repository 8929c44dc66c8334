#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>

#include "base/say.h"
#include "base/text.h"
#include "engine/build_log.h"
#include "engine/engine.h"
#include "engine/kernel.h"

static void a_kernel_is_known_by_the_name_that_docker_gives_it(void **state)
{
    assert_true(engine_names_kernel("6.17.0-amd64", "6.17-amd64"));
    assert_true(engine_names_kernel("6.17-amd64", "6.17-amd64"));
    assert_true(engine_names_kernel("7.3.0", "7.3"));
    assert_true(engine_names_kernel("6.6.87.2-microsoft", "6.6.87.2-microsoft"));
    assert_false(engine_names_kernel("6.17.1-amd64", "6.17-amd64"));
    assert_false(engine_names_kernel("6.17.0-linuxkit", "6.17-amd64"));
}

static void a_header_is_found_by_its_whole_name_in_any_case(void **state)
{
    AUTO_STRV struct strv headers = {0};

    strv_add_all(&headers, WORDS("HTTP/1.1 200 OK", "Api-Versions: 2", "API-version:\t1.41"));
    assert_string_equal(engine_header(&headers, "Api-Version"), "1.41");
    assert_null(engine_header(&headers, "Version"));
}

static struct buf said;

static void collect(const char *line)
{
    buf_printf(&said, "%s\n", line);
}

static int start_collecting(void **state)
{
    /* So that the lines are plain on a terminal too. */
    setenv("TERM", "dumb", 1);
    say_divert(collect);
    return 0;
}

static int stop_collecting(void **state)
{
    say_divert(NULL);
    buf_free(&said);
    return 0;
}

static void each_builders_steps_are_named_once(void **state)
{
    static const char output[] = "Step 1/9 : ARG A\nStep 2/9 : RUN a\033]0;b\n ---> 12ab\n"
                                 "STEP 3/9: COPY b .\n[1/2] STEP 4/9: RUN c\n"
                                 "#1 [internal] load metadata\n#5 [base  2/12] RUN d\n"
                                 "#5 0.1 [1/2] Building\n#5 [base  2/12] RUN d\r\n"
                                 "[2026-01-01T00:00:00.000Z] #6 [3/3] ADD e .";
    AUTO_BUILD_LOG struct build_log log = {0};

    for (const char *byte = output; *byte; byte++)
        build_log_add(&log, byte, 1);
    build_log_end(&log, false);
    assert_string_equal(buf_text(&said), "  Step 2/9 : RUN a\\x1b]0;b\n  STEP 3/9: COPY b .\n"
                                         "  [1/2] STEP 4/9: RUN c\n  [base  2/12] RUN d\n"
                                         "  [3/3] ADD e .\n");
}

static void a_flood_keeps_its_end_and_names_few_steps(void **state)
{
    AUTO_BUILD_LOG struct build_log log = {0};

    for (int i = 0; i < 10000; i++) {
        AUTO_FREE char *line = xasprintf("Step %d/9 : RUN %1000s\n", i, "x");

        build_log_add(&log, line, strlen(line));
    }
    assert_in_range(log.text.length, 1 << 20, 5 << 20);
    assert_true(text_starts(log.text.data, "Step ") && strstr(log.text.data, "Step 9999/"));
    assert_in_range(said.length, 1, 10000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_kernel_is_known_by_the_name_that_docker_gives_it),
        cmocka_unit_test(a_header_is_found_by_its_whole_name_in_any_case),
        cmocka_unit_test_setup_teardown(each_builders_steps_are_named_once, start_collecting,
                                        stop_collecting),
        cmocka_unit_test_setup_teardown(a_flood_keeps_its_end_and_names_few_steps, start_collecting,
                                        stop_collecting),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
