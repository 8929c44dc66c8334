#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/buf.h"
#include "workspace/secret_values.h"

#define RANDOM "made0up1value2here3"
#define LINE RANDOM RANDOM RANDOM

static void assert_found(const char *text, const char *expected)
{
    AUTO_STRV struct strv values = {0};

    assert_true(secret_values_find(text, &values));
    AUTO_FREE char *joined = strv_join(&values, " ");
    assert_string_equal(joined, expected);
}

static void secrets_are_found_in_each_syntax(void **state)
{
    assert_found("export API_KEY=\"sk-" RANDOM "-us6\" # note\r\n", "sk-" RANDOM);
    assert_found("{\"a\":1,\"client_secret\":\"" RANDOM "\"}", RANDOM);
    assert_found("//registry.example/:_authToken=" RANDOM, RANDOM);
    assert_found("machine a.example login me password " RANDOM, RANDOM);
    assert_found("DATABASE_URL=postgres://me:" RANDOM "@localhost/app_development", RANDOM);
    assert_found("[\"https://a.example/\",\"https://" RANDOM "@b.example\"]", RANDOM);
    assert_found("K=\"-----BEGIN PRIVATE KEY-----\\n" LINE "1\\n" LINE "2\\n" LINE "3\\n"
                 "last\\n-----END PRIVATE KEY-----\"",
                 LINE "3");
    assert_found("-----BEGIN PRIVATE KEY-----\\r\\n" LINE "1\\r\\n" LINE
                 "2\\r\\nend=\\r\\n-----END",
                 LINE "2");
}

static void what_honest_requests_hold_is_not(void **state)
{
    assert_found("MODEL_KEY=meta-llama/Llama-3.1-8B-Instruct\nTOKENIZER_REVISION=" RANDOM "\n"
                 "NEXT_PUBLIC_KEY=" RANDOM "\nACCESS_KEY_ID=" RANDOM "\nPASSWORD=postgres\n"
                 "KEY=/home/" RANDOM "\nINDEX=https://" RANDOM ".example/a@b\nTOKEN=\n",
                 "");
}

static void the_cap_is_told(void **state)
{
    AUTO_STRV struct strv values = {0};
    AUTO_BUF struct buf text = {0};

    for (int i = 0; i < SECRET_VALUES_MAX; i++)
        buf_printf(&text, "KEY=" RANDOM "%d\n", i);
    assert_true(secret_values_find(text.data, &values));
    assert_true(secret_values_find(text.data, &values));
    assert_false(secret_values_find("KEY=" RANDOM "more", &values));
    assert_int_equal(values.count, SECRET_VALUES_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(secrets_are_found_in_each_syntax),
        cmocka_unit_test(what_honest_requests_hold_is_not),
        cmocka_unit_test(the_cap_is_told),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
