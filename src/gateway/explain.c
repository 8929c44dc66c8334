#include "gateway/explain.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "gateway/supervisor/policy_load.h"
#include "gateway/supervisor/remote_hosts.h"

struct query {
    struct host_rule host;
    char *method; /* NULL if it is about the host as a whole */
    char *path;
};

static void print_rule(const char *label, const struct policy_rule *rule)
{
    AUTO_FREE char *origin = rule ? text_escaped(rule->origin) : NULL;

    if (rule)
        printf("  %-8s %s (%s)\n", label, rule->text, origin);
}

static void print_narrow_rules(const struct host_policy *policy, const char *name)
{
    static const char *const labels[] = {
        [RULE_DENY] = "deny", [RULE_READ] = "read", [RULE_ALLOW] = "allow"};

    for (size_t i = 0; i < policy->count; i++) {
        const struct policy_rule *each = policy->rules[i];
        struct host_rule rule;
        struct error ignored;

        if (each->methods && host_rule_parse(each->text, &rule, &ignored) == 0 &&
            host_rule_covers(&rule, name))
            print_rule(labels[each->attributes.kind], each);
    }
}

static struct host_decision decide(const struct host_policy *policy, const char *name,
                                   const struct query *query)
{
    const uint16_t port = query->host.port;

    if (query->method)
        return host_policy_decide_request(policy, name, port ? port : PORT_HTTPS, query->method,
                                          query->path);
    return port ? host_policy_decide(policy, name, port) : host_policy_decide_name(policy, name);
}

static void print_decision(const struct host_policy *policy, const struct query *query)
{
    const struct host_rule *host = &query->host;
    AUTO_FREE char *shown = host_rule_format(host);
    AUTO_FREE char *name = xasprintf("%s%s", host->subdomains ? "any." : "", host->name);
    const struct query whole = {.host = *host};
    const bool per_request = decide(policy, name, &whole).per_request;
    const bool about_request = per_request && query->method;
    const struct host_decision decision = decide(policy, name, about_request ? query : &whole);
    AUTO_FREE char *subject =
        about_request ? xasprintf("%s %s%s", query->method, shown, query->path) : NULL;

    printf("%s: %s", subject ? subject : shown, host_policy_describe(&decision));
    if (decision.reason)
        printf(" (%s)", decision.reason);
    putchar('\n');
    if (about_request || !decision.rule || !decision.rule->methods)
        print_rule("rule", decision.rule);
    print_rule("service", decision.service == decision.credential ? NULL : decision.service);
    print_rule("secret", decision.credential);
    if (decision.access != ACCESS_NONE && !decision.rule)
        puts("  rule     any public host (the open profile)");
    if (per_request && (!about_request || !decision.rule))
        print_narrow_rules(policy, name);
    if (decision.private_permitted)
        puts("  It may resolve to a private address.");
    if (decision.access != ACCESS_NONE || decision.rule)
        return;
    const char *quote = host->subdomains ? "'" : "";
    if (about_request)
        printf("  To open a folder: claude-sandbox allow --read --project '%s %s/FOLDER/'\n",
               query->method, shown);
    else
        printf("  To download from it: claude-sandbox allow --read --project %s%s%s\n"
               "  For any traffic, leave --read out.\n",
               quote, shown, quote);
}

static void print_host_port(const struct config *config, uint16_t port)
{
    AUTO_FREE char *number = xasprintf("%u", port);

    if (strv_contains(&config->network.host_ports, number))
        printf(
            "localhost:%u: the host's own port: any traffic\n  rule     network.host_ports (%s)\n",
            port, config_origin_of(config, "network.host_ports"));
    else
        printf("localhost:%u: the sandbox's own port\n"
               "  To open the host's: claude-sandbox allow localhost:%u\n",
               port, port);
}

static void query_free(struct query *query)
{
    free(query->method);
    free(query->path);
}

/* Unlike a rule's, a request's path may be anything, and a URL by itself is a GET. */
static int query_parse(const char *text, struct query *query, struct error *error)
{
    AUTO_FREE char *copy = xstrdup(text);
    const char *url = text_trim(copy);
    const size_t word = strcspn(url, " .:/");

    if (url[word] == ' ') {
        query->method = xstrndup(url, word);
        host_rule_spell_methods(query->method);
        url += word;
    }
    const char *scheme_end = strstr(url, "://");
    const char *authority = scheme_end ? scheme_end + 3 : url;
    const char *path = authority + strcspn(authority, "/?#");

    query->path = *path == '/' ? xstrndup(path, strcspn(path, "?#")) : xstrdup("/");
    if (!query->method && *path == '/')
        query->method = xstrdup("GET");
    if (host_rule_parse(url, &query->host, error) < 0)
        return -1;
    return query->host.methods ? error_set(error, "name one method, and one host or URL") : 0;
}

int gateway_explain(const struct config *config, const struct strv *remotes,
                    const struct strv *lock_files, const char *text, struct error *error)
{
    __attribute__((cleanup(query_free))) struct query query = {0};
    struct host_policy policy = {0};
    struct gateway_config gateway_config = {0};
    AUTO_CHOICE struct provider_choice choice = {0};
    int result = query_parse(text, &query, error);

    if (result == 0)
        result = policy_load(config, true, &policy, &gateway_config, &choice, error);
    if (result == 0)
        result = policy_load_lock_files(config, lock_files, &policy, error);
    if (result == 0)
        result = remote_hosts_add(config, remotes, &policy, &gateway_config.git, error);
    if (result == 0 && host_rule_host_port(&query.host))
        print_host_port(config, query.host.port);
    else if (result == 0)
        print_decision(&policy, &query);
    host_policy_free(&policy);
    gateway_config_free(&gateway_config);
    return result;
}
