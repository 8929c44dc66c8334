#include "gateway/policy/leak_search.h"

static const struct leak leaks[LEAK_KIND_COUNT] = {
    [LEAK_DECOY] = {"the request carries a decoy credential", FINDING_DECOY},
    [LEAK_SIGN_IN] = {"the request carries the user's sign-in", FINDING_SIGN_IN_LEAK},
    [LEAK_SECRET_FILE] = {"the request carries a value from a secret file", FINDING_SECRET_LEAK},
};

struct leak_search leak_search_start(const struct gateway_config *config)
{
    return (struct leak_search){{
        [LEAK_DECOY] = {.needles = &config->decoy_needles},
        [LEAK_SIGN_IN] = {.needles = &config->sign_in_needles},
        [LEAK_SECRET_FILE] = {.needles = &config->secret_file_needles},
    }};
}

/* The services' own writes do not count: those hosts are open whether or not the user said so. */
static bool user_opened_for_writing(const struct gateway_config *config,
                                    const struct destination *to,
                                    const struct http_verdict *verdict)
{
    if (to->decision.access == ACCESS_CREDENTIAL)
        return gateway_config_binding(config, &to->decision)->writes;
    /* With no rule, the `open` profile has opened it. */
    if (to->decision.per_request)
        return !to->decision.rule || to->decision.rule->attributes.kind == RULE_ALLOW;
    /* A host list's `read` rule names a method only for a query that changes nothing. */
    const bool opened = to->decision.access == ACCESS_READ ? !to->decision.rule->attributes.listed
                                                           : to->decision.access == ACCESS_ALLOW;
    return opened && !verdict->refusal && verdict->body == BODY_ANY && verdict->body_max > 0;
}

struct leak_search leak_search_for_request(const struct gateway_config *config,
                                           const struct destination *to,
                                           const struct http_verdict *verdict)
{
    struct leak_search search = leak_search_start(config);

    /* Whatever the agent has read goes to the model in the normal course of work. */
    if (to->decision.access == ACCESS_MODEL)
        return (struct leak_search){0};
    if (to->decision.access == ACCESS_SIGN_IN && to->tls)
        search.of[LEAK_SIGN_IN].needles = NULL;
    if (user_opened_for_writing(config, to, verdict))
        search.of[LEAK_SECRET_FILE].needles = NULL;
    return search;
}

void leak_search_feed(struct leak_search *search, const void *bytes, size_t count)
{
    for (enum leak_kind kind = 0; kind < LEAK_KIND_COUNT; kind++) {
        if (search->of[kind].needles)
            decoy_search_feed(&search->of[kind], bytes, count);
    }
}

const struct leak *leak_search_result(const struct leak_search *search)
{
    for (enum leak_kind kind = 0; kind < LEAK_KIND_COUNT; kind++) {
        if (search->of[kind].found)
            return &leaks[kind];
    }
    return NULL;
}

const struct leak *leak_search_through(struct leak_search search, const void *bytes, size_t count)
{
    leak_search_feed(&search, bytes, count);
    return leak_search_result(&search);
}
