#include "gateway/explain.h"

#include <stdio.h>

#include "base/text.h"
#include "gateway/supervisor/policy_load.h"

static void print_rule(const char *label, const struct policy_rule *rule)
{
    AUTO_FREE char *origin = rule ? text_escaped(rule->origin) : NULL;

    if (rule)
        printf("  %-8s %s (%s)\n", label, rule->text, origin);
}

static void print_decision(const struct host_policy *policy, const struct host_rule *host)
{
    AUTO_FREE char *shown = host_rule_format(host);
    AUTO_FREE char *name = xasprintf("%s%s", host->subdomains ? "any." : "", host->name);
    const struct host_decision decision = host->port ? host_policy_decide(policy, name, host->port)
                                                     : host_policy_decide_name(policy, name);

    printf("%s: %s", shown, host_policy_describe(&decision));
    if (decision.reason)
        printf(" (%s)", decision.reason);
    putchar('\n');
    print_rule("rule", decision.rule);
    print_rule("service", decision.service == decision.credential ? NULL : decision.service);
    print_rule("secret", decision.credential);
    if (decision.access != ACCESS_NONE && !decision.rule)
        puts("  rule     any public host (the open profile)");
    if (decision.private_permitted)
        puts("  It may resolve to a private address.");
    if (decision.access == ACCESS_NONE && !decision.rule)
        printf(host->subdomains ? "  To open it: claude-sandbox allow '%s'\n"
                                : "  To open it: claude-sandbox allow %s\n",
               shown);
}

int gateway_explain(const struct config *config, const char *text, struct error *error)
{
    struct host_policy policy = {0};
    struct gateway_config gateway_config = {0};
    AUTO_FREE char *base_url = NULL;
    struct host_rule host;
    int result = host_rule_parse(text, &host, error);

    if (result == 0)
        result = policy_load(config, true, &policy, &gateway_config, &base_url, error);
    if (result == 0)
        print_decision(&policy, &host);
    host_policy_free(&policy);
    gateway_config_free(&gateway_config);
    return result;
}
