#include "gateway/policy/host_policy.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

/* The rules that cover a name: its own, then the wildcards of each parent, nearest first. */
struct matches {
    const struct host_policy *policy;
    const char *name;
    const char *suffix;
    const struct policy_rule *next;
};

static int compare_names(const void *left, const void *right)
{
    const struct policy_rule *first = left, *second = right;

    return strcmp(first->name, second->name);
}

static const struct policy_rule *rules_named(const struct host_policy *policy, const char *name)
{
    const struct policy_rule key = {.name = name};
    struct policy_rule *const *found = tfind(&key, &policy->by_name, compare_names);

    return found ? *found : NULL;
}

static struct matches matches_of(const struct host_policy *policy, const char *name)
{
    return (struct matches){policy, name, name, rules_named(policy, name)};
}

static const struct policy_rule *next_match(struct matches *matches)
{
    for (;;) {
        const struct policy_rule *rule = matches->next;

        if (rule) {
            matches->next = rule->same_name;
            if (rule->subdomains == (matches->suffix != matches->name))
                return rule;
            continue;
        }
        const char *dot = strchr(matches->suffix, '.');
        if (!dot)
            return NULL;
        matches->suffix = dot + 1;
        matches->next = rules_named(matches->policy, matches->suffix);
    }
}

void host_policy_add(struct host_policy *policy, const struct host_rule *rule,
                     struct rule_attributes attributes)
{
    AUTO_FREE char *text = host_rule_format(rule);
    struct policy_rule *added = xcalloc(1, sizeof *added);

    *added = (struct policy_rule){
        .attributes = attributes,
        .text = xasprintf("%s%c%s", text, '\0', rule->name),
        .origin = xstrdup(attributes.origin ? attributes.origin : ""),
        .subdomains = rule->subdomains,
        .port = rule->port,
    };
    added->attributes.origin = added->origin;
    added->name = added->text + strlen(text) + 1;

    if ((policy->count & (policy->count - 1)) == 0)
        policy->rules = xreallocarray(policy->rules, 2 * policy->count + 1, sizeof(void *));
    policy->rules[policy->count++] = added;

    struct policy_rule **slot = tsearch(added, &policy->by_name, compare_names);
    if (!slot) {
        alloc_fail();
    } else if (*slot != added) {
        added->same_name = (*slot)->same_name;
        (*slot)->same_name = added;
    }
}

int host_policy_add_text(struct host_policy *policy, const char *text,
                         struct rule_attributes attributes, struct error *error)
{
    struct host_rule rule;

    if (host_rule_parse(text, &rule, error) < 0)
        return -1;
    host_policy_add(policy, &rule, attributes);
    return 0;
}

static void keep_rule(void *rule)
{
    (void)rule;
}

void host_policy_free(struct host_policy *policy)
{
    tdestroy(policy->by_name, keep_rule);
    for (size_t i = 0; i < policy->count; i++) {
        free(policy->rules[i]->text);
        free(policy->rules[i]->origin);
        free(policy->rules[i]);
    }
    free(policy->rules);
    *policy = (struct host_policy){0};
}

static bool covers_port(const struct policy_rule *rule, uint16_t port)
{
    if (rule->port)
        return rule->port == port;
    return port == PORT_HTTPS || port == PORT_HTTP || rule->attributes.kind == RULE_DENY ||
           rule->attributes.kind == RULE_PRIVATE;
}

/* The user's rules come before the list's, then the more exact rule, then `allow`. */
static size_t rank(const struct policy_rule *rule)
{
    const size_t exactness = strlen(rule->name) + (rule->attributes.listed ? 0 : HOST_NAME_SIZE);

    return exactness * 4 + (rule->port ? 2 : 0) + (rule->attributes.kind == RULE_ALLOW);
}

static const struct policy_rule *better(const struct policy_rule *one,
                                        const struct policy_rule *other)
{
    return !one || (other && rank(other) > rank(one)) ? other : one;
}

static void choose_service(struct host_decision *decision, const struct policy_rule *const *best)
{
    static const struct {
        enum policy_rule_kind kind;
        enum host_access access;
    } services[] = {
        {RULE_MODEL, ACCESS_MODEL},
        {RULE_SIGN_IN, ACCESS_SIGN_IN},
        {RULE_GIT, ACCESS_GIT},
        {RULE_CREDENTIAL, ACCESS_CREDENTIAL},
    };

    decision->credential = best[RULE_CREDENTIAL];
    for (size_t i = 0; i < ARRAY_SIZE(services) && !decision->service; i++) {
        decision->service = best[services[i].kind];
        if (decision->service)
            decision->access = services[i].access;
    }
}

struct host_decision host_policy_decide(const struct host_policy *policy, const char *name,
                                        uint16_t port)
{
    const struct policy_rule *best[RULE_KIND_COUNT] = {0};
    struct matches matches = matches_of(policy, name);
    bool known = false, brokered = false;

    for (const struct policy_rule *rule; (rule = next_match(&matches));) {
        const enum policy_rule_kind kind = rule->attributes.kind;

        known |= kind == RULE_READ || kind == RULE_ALLOW;
        brokered |= kind >= RULE_MODEL;
        if (covers_port(rule, port))
            best[kind] = better(best[kind], rule);
    }
    if (best[RULE_DENY])
        return (struct host_decision){.rule = best[RULE_DENY], .reason = "denied"};

    const struct policy_rule *rule = better(best[RULE_READ], best[RULE_ALLOW]);
    /* Even the open profile leaves no other port of a brokered host as a way round its rules. */
    if (!rule && (!policy->open || (brokered && port != PORT_HTTPS && port != PORT_HTTP)))
        return (struct host_decision){.reason = known ? "port not listed" : "not listed"};

    const bool reads = rule && rule->attributes.kind == RULE_READ;
    struct host_decision decision = {
        .access = reads && !(policy->open && rule->attributes.listed) ? ACCESS_READ : ACCESS_ALLOW,
        .rule = rule,
        .private_permitted = best[RULE_PRIVATE] != NULL,
    };
    choose_service(&decision, best);
    return decision;
}

struct host_decision host_policy_decide_name(const struct host_policy *policy, const char *name)
{
    const struct host_decision usual = host_policy_decide(policy, name, PORT_HTTPS);
    struct matches matches = matches_of(policy, name);

    if (usual.access != ACCESS_NONE)
        return usual;
    for (const struct policy_rule *rule; (rule = next_match(&matches));) {
        const struct host_decision other =
            host_policy_decide(policy, name, rule->port ? rule->port : PORT_HTTP);
        if (other.access != ACCESS_NONE)
            return other;
    }
    const struct host_decision plain = host_policy_decide(policy, name, PORT_HTTP);
    return plain.access != ACCESS_NONE ? plain : usual;
}

const char *host_access_name(enum host_access access)
{
    switch (access) {
    case ACCESS_NONE:
        return "none";
    case ACCESS_ALLOW:
        return "allow";
    case ACCESS_READ:
        return "read";
    default:
        return "brokered";
    }
}

const char *host_policy_describe(const struct host_decision *decision)
{
    static const char *const descriptions[] = {
        [ACCESS_NONE] = "blocked",
        [ACCESS_ALLOW] = "allow: any traffic",
        [ACCESS_READ] = "read: downloads only",
        [ACCESS_MODEL] = "brokered: the model API, for messages only",
        [ACCESS_SIGN_IN] = "brokered: for signing in only",
        [ACCESS_GIT] = "brokered: fetches pass, and writes go through the push gate",
        [ACCESS_CREDENTIAL] = "brokered: its secret is added; writes pass if its entry says so",
    };

    return descriptions[decision->access];
}
