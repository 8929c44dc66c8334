#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "gateway/dns/fake_ip.h"
#include "gateway/policy/address.h"
#include "gateway/policy/domain_list.h"
#include "gateway/policy/gateway_config.h"

static struct error error;

static int load(struct host_policy *policy, const char *text, const char *set)
{
    AUTO_STRV struct strv sets = {0}, known = {0};

    strv_add_all(&sets, WORDS(set));
    return domain_list_load(&(struct domain_list){"list", text, strlen(text), true, &sets}, policy,
                            &known, &error);
}

static void add(struct host_policy *policy, enum policy_rule_kind kind, const char *text)
{
    assert_int_equal(
        host_policy_add_text(policy, text, (struct rule_attributes){.kind = kind}, &error), 0);
}

#define ACCESS(name, port) host_policy_decide(&policy, name, port).access

static void a_typed_list_reads_like_a_clean_one(void **state)
{
    struct host_policy policy = {0};

    assert_int_equal(load(&policy,
                          "\xef\xbb\xbf"
                          "A.Example. # why\r\n\r\n\tALLOW  https://b.example/x?y\r"
                          "*.c.example:8443\xc2\xa0\n[ Go ]\nd.example\n[rust]\ne.example",
                          "go"),
                     0);
    assert_int_equal(ACCESS("a.example", 443), ACCESS_READ);
    assert_int_equal(ACCESS("b.example", 80), ACCESS_ALLOW);
    assert_int_equal(ACCESS("x.c.example", 8443), ACCESS_READ);
    assert_int_equal(ACCESS("x.c.example", 443), ACCESS_NONE);
    assert_int_equal(host_policy_decide_name(&policy, "x.c.example").access, ACCESS_READ);
    assert_int_equal(ACCESS("d.example", 443), ACCESS_READ);
    assert_int_equal(ACCESS("e.example", 443), ACCESS_NONE);
    assert_string_equal(host_policy_decide(&policy, "b.example", 80).rule->origin, "list:3");
    host_policy_free(&policy);
}

static void a_malformed_line_is_named(void **state)
{
    for (const char *const *line = WORDS("a b", "allow a b", "*", "a..b", "10.0.0.1", "a:0", "[go",
                                         "a.*.b", "..a", ".*.a", "GOT a/b", "GET a b", "GET a/b c",
                                         "GET a/b/../c", "GET a/b?c", "GET a/b*", ", a");
         *line; line++) {
        AUTO_FREE char *text = xasprintf("ok.example\n[unused]\n%s\n", *line);
        struct host_policy policy = {0};

        assert_int_equal(load(&policy, text, NULL), -1);
        assert_true(text_starts(error.text, "list:3: "));
        host_policy_free(&policy);
    }
}

static void rules_rank_as_documented(void **state)
{
    struct host_policy policy = {0};

    assert_int_equal(ACCESS("a.example", 443), ACCESS_NONE);
    load(&policy, "listed.example\nlisted.test\ngit.test", NULL);
    add(&policy, RULE_ALLOW, "*.example");
    add(&policy, RULE_READ, "exact.example");
    add(&policy, RULE_ALLOW, "a.bad.example:22");
    add(&policy, RULE_DENY, "*.bad.example");
    add(&policy, RULE_GIT, "git.example");
    add(&policy, RULE_GIT, "git.test");
    add(&policy, RULE_GIT, "closed.test");
    assert_int_equal(ACCESS("listed.example", 443), ACCESS_ALLOW);
    assert_int_equal(ACCESS("exact.example", 443), ACCESS_READ);
    assert_int_equal(ACCESS("a.bad.example", 22), ACCESS_NONE);
    assert_int_equal(ACCESS("git.example", 443), ACCESS_GIT);
    assert_int_equal(ACCESS("closed.test", 443), ACCESS_NONE);

    policy.open = true;
    assert_int_equal(ACCESS("listed.test", 443), ACCESS_ALLOW);
    assert_int_equal(ACCESS("any.test", 22), ACCESS_ALLOW);
    assert_int_equal(ACCESS("exact.example", 443), ACCESS_READ);
    assert_int_equal(ACCESS("git.test", 443), ACCESS_GIT);
    assert_int_equal(ACCESS("git.test", 22), ACCESS_NONE);
    assert_int_equal(host_policy_decide_name(&policy, "a.bad.example").access, ACCESS_NONE);
    host_policy_free(&policy);
}

static void a_leading_dot_covers_the_name_and_all_below(void **state)
{
    struct host_policy policy = {0};

    assert_int_equal(load(&policy, ".Example.com\ndeny .bad.example.com", NULL), 0);
    assert_int_equal(ACCESS("example.com", 443), ACCESS_READ);
    assert_int_equal(ACCESS("a.b.example.com", 443), ACCESS_READ);
    assert_int_equal(ACCESS("notexample.com", 443), ACCESS_NONE);
    assert_int_equal(ACCESS("bad.example.com", 443), ACCESS_NONE);
    assert_int_equal(ACCESS("a.bad.example.com", 443), ACCESS_NONE);
    host_policy_free(&policy);
}

#define REQUEST(method, name, path) host_policy_decide_request(&policy, name, 443, method, path)

static void a_rule_opens_a_path_only_if_every_server_would_agree(void **state)
{
    struct host_policy policy = {0};

    assert_int_equal(load(&policy, "get s.example/Bucket\nPOST s.example/api/*/info/", NULL), 0);
    assert_int_equal(ACCESS("s.example", 443), ACCESS_READ);
    for (const char *const *path =
             WORDS("/Bucket", "/Bucket/", "/Bucket/a%2Fb:v1..2%20%C3%A9", "/Bucket//a");
         *path; path++)
        assert_int_equal(REQUEST("HEAD", "s.example", *path).access, ACCESS_READ);
    for (const char *const *path =
             WORDS("/", "/bucket/a", "/Bucket2/a", "/Bucket%2Fa", "//Bucket/a", "/%42ucket/a",
                   "/Bucket;x/a", "/Bucket/../b", "/Bucket/%2e%2E/b", "/Bucket/..%2fb",
                   "/Bucket/%252e%252e/b", "/Bucket/..;/b", "/Bucket/..%5cb", "/Bucket/..%20/b",
                   "/Bucket/%c0%ae%c0%ae/b", "/Bucket/%u002e%u002e/b", "/Bucket/..%00/b");
         *path; path++)
        assert_int_equal(REQUEST("GET", "s.example", *path).access, ACCESS_NONE);
    for (const char *const *method = WORDS("POST", "get", "GETS"); *method; method++)
        assert_int_equal(REQUEST(*method, "s.example", "/Bucket/a").access, ACCESS_NONE);

    assert_true(REQUEST("POST", "s.example", "/api/one/info").method_named);
    for (const char *const *path = WORDS("/api//info", "/api/a/b/info", "/api/a%2Fupload/info",
                                         "/api/upload%3F/info", "/api/upload;/info");
         *path; path++)
        assert_int_equal(REQUEST("POST", "s.example", *path).access, ACCESS_NONE);
    host_policy_free(&policy);
}

static void a_rule_denies_a_path_if_any_server_might(void **state)
{
    struct host_policy policy = {0};

    add(&policy, RULE_ALLOW, "s.example");
    add(&policy, RULE_DENY, "DELETE s.example/admin/users");
    assert_int_equal(ACCESS("s.example", 443), ACCESS_READ); /* inspected */
    for (const char *const *path =
             WORDS("/admin/users", "/ADMIN/users/1", "//admin//users", "/%61dmin%2Fusers",
                   "/admin;x/users.", "/x/../admin/users", "/admin%5Cusers", "/%2561dmin/users");
         *path; path++)
        assert_int_equal(REQUEST("delete", "s.example", *path).access, ACCESS_NONE);
    assert_int_equal(REQUEST("DELETE", "s.example", "/admin/users2").access, ACCESS_ALLOW);
    assert_int_equal(REQUEST("PUT", "s.example", "/admin/users").access, ACCESS_ALLOW);
    host_policy_free(&policy);
}

static void a_star_denies_any_segment_that_a_server_might_see(void **state)
{
    struct host_policy policy = {0};

    add(&policy, RULE_ALLOW, "s.example");
    add(&policy, RULE_DENY, "GET s.example/*/*/admin");
    for (const char *const *path =
             WORDS("/a/b/admin", "/a/%20/admin", "/a/.../admin", "/;x/;y/admin",
                   "/.../a/%20/ADMIN/x", "/a/b/.../admin", "/a%2Fb%252Fc/admin");
         *path; path++)
        assert_int_equal(REQUEST("GET", "s.example", *path).access, ACCESS_NONE);
    for (const char *const *path = WORDS("/a/admin", "/a/b/c/admin", "/a/.../other", "/a/b/...");
         *path; path++)
        assert_int_equal(REQUEST("GET", "s.example", *path).access, ACCESS_ALLOW);
    host_policy_free(&policy);
}

static void only_the_users_own_path_narrows_the_open_profile(void **state)
{
    struct host_policy policy = {.open = true};

    assert_int_equal(load(&policy, "GET listed.example/a/", NULL), 0);
    add(&policy, RULE_READ, "GET own.example/a/");
    assert_int_equal(ACCESS("listed.example", 443), ACCESS_ALLOW);
    assert_int_equal(REQUEST("GET", "own.example", "/a/x").access, ACCESS_READ);
    assert_int_equal(REQUEST("GET", "own.example", "/b/x").access, ACCESS_NONE);
    host_policy_free(&policy);
}

static void random_name(char *out, unsigned *seed)
{
    static const char *const labels[] = {"a", "b", "ab", "ba"};

    *out = '\0';
    for (int left = rand_r(seed) % 3; left >= 0; left--)
        out += sprintf(out, "%s%s", labels[rand_r(seed) % 4], left ? "." : "");
}

/* The index must agree with reading every rule in turn, on names that overlap a lot. */
static void matching_agrees_with_a_plain_search(void **state)
{
    static const uint16_t ports[] = {0, 22, 80, 443};
    static const enum policy_rule_kind kinds[] = {RULE_DENY, RULE_READ, RULE_ALLOW};

    for (unsigned round = 0; round < 2000; round++) {
        struct host_policy policy = {0};
        unsigned seed = round;
        char name[16];
        bool opened = false, denied = false;
        const uint16_t port = ports[1 + rand_r(&seed) % 3];

        random_name(name, &seed);
        for (int i = 0; i < 30; i++) {
            struct host_rule rule = {.subdomains = rand_r(&seed) % 2,
                                     .port = ports[rand_r(&seed) % 4]};
            const enum policy_rule_kind kind = kinds[rand_r(&seed) % 3];

            rule.apex = rule.subdomains && rand_r(&seed) % 2;
            random_name(rule.name, &seed);
            host_policy_add(&policy, &rule, (struct rule_attributes){.kind = kind});
            if (!host_rule_covers(&rule, name) || (rule.port && rule.port != port))
                continue;
            denied |= kind == RULE_DENY;
            opened |= kind != RULE_DENY && (rule.port || port != 22);
        }
        assert_int_equal(ACCESS(name, port) != ACCESS_NONE, opened && !denied);
        if (opened && !denied)
            assert_int_not_equal(host_policy_decide_name(&policy, name).access, ACCESS_NONE);
        host_policy_free(&policy);
    }
}

static struct sockaddr *parsed(struct sockaddr_storage *out, const char *text)
{
    out->ss_family = strchr(text, ':') ? AF_INET6 : AF_INET;
    void *bytes = out->ss_family == AF_INET ? (void *)&((struct sockaddr_in *)out)->sin_addr
                                            : (void *)&((struct sockaddr_in6 *)out)->sin6_addr;

    assert_int_equal(inet_pton(out->ss_family, text, bytes), 1);
    return (struct sockaddr *)out;
}

static void addresses_are_classified(void **state)
{
    struct sockaddr_storage one, other;

    for (const char *const *text =
             WORDS("0.0.0.0", "10.255.0.1", "100.64.0.1", "127.9.9.9", "169.254.169.254",
                   "172.31.0.1", "192.168.1.1", "224.0.0.1", "255.255.255.255", "::", "::1",
                   "fe80::1", "fd00:ec2::254", "ff02::1", "::ffff:127.0.0.1", "64:ff9b::a00:1",
                   "2002:a9fe:a9fe::", "2001::1", "::10.0.0.1");
         *text; text++)
        assert_false(address_is_public(parsed(&one, *text)));
    for (const char *const *text = WORDS("9.255.255.255", "100.128.0.1", "172.32.0.1",
                                         "198.51.100.7", "2001:db8::1", "64:ff9b::c633:6407");
         *text; text++)
        assert_true(address_is_public(parsed(&one, *text)));

    struct ifaddrs own = {.ifa_addr = parsed(&other, "198.51.100.1")};
    const struct ifaddrs interfaces = {.ifa_next = &own};
    assert_true(address_is_among(parsed(&one, "::ffff:198.51.100.1"), &interfaces));
    assert_false(address_is_among(parsed(&one, "198.51.100.2"), &interfaces));
}

static void no_proxy_exempts_whole_labels(void **state)
{
    char proxy[] = "http://proxy", exempt[] = "Corp.example, .b.test,c.test:8443";
    const struct gateway_config config = {.proxy = proxy, .no_proxy = exempt};

    assert_null(gateway_config_proxy_for(&config, "git.corp.example", 443));
    assert_null(gateway_config_proxy_for(&config, "b.test", 443));
    assert_null(gateway_config_proxy_for(&config, "c.test", 8443));
    assert_non_null(gateway_config_proxy_for(&config, "c.test", 443));
    assert_non_null(gateway_config_proxy_for(&config, "notcorp.example", 443));
}

static void stand_ins_are_stable_until_they_run_out(void **state)
{
    struct fake_ip_pool pool = {0};
    const uint32_t first = fake_ip_for(&pool, "first");
    char name[16];

    assert_null(fake_ip_name(&pool, first + 1));
    assert_null(fake_ip_name(&pool, INADDR_LOOPBACK));
    for (int i = 1; i <= FAKE_IPS_MAX; i++) {
        assert_int_equal(fake_ip_for(&pool, "first"), first);
        sprintf(name, "n%d", i);
        fake_ip_for(&pool, name);
    }
    assert_string_equal(fake_ip_name(&pool, first), name);
    assert_string_equal(fake_ip_name(&pool, fake_ip_for(&pool, "first")), "first");
    fake_ip_pool_free(&pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_typed_list_reads_like_a_clean_one),
        cmocka_unit_test(a_malformed_line_is_named),
        cmocka_unit_test(rules_rank_as_documented),
        cmocka_unit_test(a_leading_dot_covers_the_name_and_all_below),
        cmocka_unit_test(a_rule_opens_a_path_only_if_every_server_would_agree),
        cmocka_unit_test(a_rule_denies_a_path_if_any_server_might),
        cmocka_unit_test(a_star_denies_any_segment_that_a_server_might_see),
        cmocka_unit_test(only_the_users_own_path_narrows_the_open_profile),
        cmocka_unit_test(matching_agrees_with_a_plain_search),
        cmocka_unit_test(addresses_are_classified),
        cmocka_unit_test(no_proxy_exempts_whole_labels),
        cmocka_unit_test(stand_ins_are_stable_until_they_run_out),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
