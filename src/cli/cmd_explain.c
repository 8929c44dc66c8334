#include <stdio.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/explain_command.h"
#include "gateway/policy/load.h"
#include "workspace/project.h"

static void print_rule(const char *label, const struct policy_rule *rule)
{
    AUTO_FREE char *origin = rule ? text_escaped(rule->origin) : NULL;

    if (rule)
        printf("  %-8s %s (%s)\n", label, rule->text, origin);
}

static void print_decision(const struct policy *policy, const struct host_rule *host)
{
    AUTO_FREE char *shown = host_rule_format(host);
    AUTO_FREE char *name = xasprintf("%s%s", host->subdomains ? "any." : "", host->name);
    const struct decision decision =
        host->port ? policy_decide(policy, name, host->port) : policy_decide_name(policy, name);

    printf("%s: %s", shown, network_rules_describe(&decision));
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

static int explain_host(const struct config *config, const char *text, struct error *error)
{
    struct policy policy = {0};
    struct broker broker = {0};
    AUTO_FREE char *base_url = NULL;
    struct host_rule host;
    int result = host_rule_parse(text, &host, error);

    if (result == 0)
        result = network_rules_load(config, true, &policy, &broker, &base_url, error);
    if (result == 0)
        print_decision(&policy, &host);
    policy_free(&policy);
    broker_free(&broker);
    return result;
}

static int run(const struct invocation *call, struct error *error)
{
    const char *host = invocation_operand(call, 0);
    struct project project = {0};

    if ((host != NULL) == (call->words.count > 0))
        return error_set(error, "name either a host, or a command after --");
    /* Outside a project, the user's own settings still give an answer. */
    const bool located = project_locate(&project, NULL, error) == 0;
    AUTO_CONFIG struct config *config =
        invocation_config(call, located ? project.root : NULL, error);

    project_free(&project);
    if (!config)
        return -1;
    return host ? explain_host(config, host, error) : explain_command(config, &call->words, error);
}

const struct command command_explain = {
    .name = "explain",
    .group = GROUP_REVIEW,
    .usage = "[OPTIONS] HOST | -- COMMAND",
    .summary = "say what policy would do, and which rule says so",
    .description = "Judges a host by the settings that a sandbox started here would have, or a "
                   "command by the monitor's rules. Nothing is looked up or run.",
    .examples = WORDS("claude-sandbox explain pypi.org", "claude-sandbox explain -- nc -l 4444"),
    .operands_max = 1,
    .takes_words = true,
    .takes_settings = true,
    .run = run,
};
