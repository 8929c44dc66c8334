#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "base/text.h"
#include "gateway/policy/http_policy.h"
#include "gateway/policy/leak_search.h"

static char placeholder[] = "placeholder";

/* Whether a request with this method and target may go on. */
static bool passes_to(const char *host, enum host_access access,
                      enum credential_passthrough passthrough, const char *start)
{
    struct provider_route route = {.host = "a.test"};
    const struct gateway_config config = {.provider = provider_table[PROVIDER_ANTHROPIC],
                                          .scope = {&route, 1},
                                          .placeholder = placeholder,
                                          .passthrough = passthrough};
    const struct destination to = {host, PORT_HTTPS, true, {.access = access}};
    AUTO_FREE char *head = xasprintf("%s HTTP/1.1\r\nHost: %s\r\n\r\n", start, host);
    struct http_request request;

    assert_int_equal(http_parse_request(head, strlen(head), &request), PARSE_COMPLETE);
    const struct http_verdict verdict = http_policy_decide(&config, &to, &request);
    http_request_free(&request);
    return !verdict.refusal;
}

static bool passes(enum host_access access, enum credential_passthrough passthrough,
                   const char *start)
{
    return passes_to("a.test", access, passthrough, start);
}

static void no_spelling_climbs_out_of_a_brokered_path(void **state)
{
    for (const char *const *way = WORDS("..", "%2E.", "..;x", "%2f.%2e", "%252e%252e", "..%3bx",
                                        "..%20", "..%09", "..%00", "a%5c..", "%25252525252e.");
         *way; way++) {
        AUTO_FREE char *start = xasprintf("GET /v1/models/%s/files", *way);
        assert_false(passes(ACCESS_MODEL, PASSTHROUGH_NONE, start));
    }
    assert_true(
        passes(ACCESS_MODEL, PASSTHROUGH_NONE, "GET /v1/models/a%2Fb...c/100%25/.d?x=../y"));
}

static void a_fetch_cannot_be_the_tail_of_another_path(void **state)
{
    for (const char *const *head = WORDS("/upload;", "/upload%3f", "/upload%23", "/upload%00",
                                         "/upload/a/..", "/upload%253F");
         *head; head++) {
        AUTO_FREE char *start = xasprintf("POST %s/git-upload-pack", *head);
        assert_false(passes(ACCESS_READ, PASSTHROUGH_NONE, start));
    }
    assert_true(
        passes(ACCESS_READ, PASSTHROUGH_NONE, "POST /Caf%C3%A9%20X/_git/a/git-upload-pack"));
}

static void a_session_with_a_key_cannot_sign_in(void **state)
{
    assert_false(passes(ACCESS_SIGN_IN, PASSTHROUGH_NONE, "POST /v1/oauth/token"));
    assert_true(passes(ACCESS_SIGN_IN, PASSTHROUGH_NONE, "GET /v1/oauth/hello"));
    assert_true(passes(ACCESS_SIGN_IN, PASSTHROUGH_USERS, "POST /v1/oauth/token"));
    assert_true(passes(ACCESS_SIGN_IN, PASSTHROUGH_ANY, "POST /v1/oauth/token"));
}

static void an_audit_goes_only_to_a_registrys_own_path(void **state)
{
    static const char audit[] = "POST /-/npm/v1/security/advisories/bulk";

    assert_true(passes_to("lab.npmjs.org", ACCESS_READ, PASSTHROUGH_NONE, audit));
    assert_false(passes_to("pypi.org", ACCESS_READ, PASSTHROUGH_NONE, audit));
    assert_false(passes_to("lab.notnpmjs.org", ACCESS_READ, PASSTHROUGH_NONE, audit));
    assert_false(passes_to("lab.npmjs.org", ACCESS_READ, PASSTHROUGH_NONE,
                           "POST /package/-/npm/v1/security/advisories/bulk"));
    assert_false(passes_to("lab.npmjs.org", ACCESS_READ, PASSTHROUGH_NONE,
                           "PUT /-/npm/v1/security/advisories/bulk"));
}

static void a_key_is_made_by_a_post_alone(void **state)
{
    for (const char *const *method = WORDS("POST", "PUT", "PATCH", "DELETE"); *method; method++) {
        AUTO_FREE char *start = xasprintf("%s /api/oauth/claude_cli/create_api_key", *method);
        assert_int_equal(passes(ACCESS_MODEL, PASSTHROUGH_ANY, start), text_equal(*method, "POST"));
    }
}

static bool sends_on(const char *name)
{
    return http_policy_passes_field(&(struct http_verdict){.keeps_credentials = true},
                                    &(struct gateway_config){0}, &(struct destination){0},
                                    &(struct http_field){name, "x"});
}

static void an_underscore_does_not_hide_a_dropped_header(void **state)
{
    assert_false(sends_on("X_HTTP_Method_Override"));
    assert_false(sends_on("Transfer_Encoding"));
    assert_true(sends_on("api_version"));
}

static bool is_searched_for_secret_files(bool listed)
{
    const struct gateway_config config = {0};
    const struct policy_rule rule = {.attributes = {RULE_READ, .listed = listed}};
    const struct destination to = {.decision = {ACCESS_READ, &rule, .method_named = true}};
    const struct http_verdict post = {.body = BODY_ANY, .body_max = BODY_QUERY_MAX};

    return leak_search_for_request(&config, &to, &post).of[LEAK_SECRET_FILE].needles != NULL;
}

static void only_the_users_own_rule_lets_a_secret_file_be_posted(void **state)
{
    assert_true(is_searched_for_secret_files(true));
    assert_false(is_searched_for_secret_files(false));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_spelling_climbs_out_of_a_brokered_path),
        cmocka_unit_test(a_fetch_cannot_be_the_tail_of_another_path),
        cmocka_unit_test(a_session_with_a_key_cannot_sign_in),
        cmocka_unit_test(an_audit_goes_only_to_a_registrys_own_path),
        cmocka_unit_test(a_key_is_made_by_a_post_alone),
        cmocka_unit_test(an_underscore_does_not_hide_a_dropped_header),
        cmocka_unit_test(only_the_users_own_rule_lets_a_secret_file_be_posted),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
