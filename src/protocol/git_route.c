#include "protocol/git_route.h"

#include <string.h>

#include "base/percent.h"
#include "base/text.h"
#include "protocol/git_endpoint.h"
#include "protocol/github_search.h"

void git_scope_free(struct git_scope *scope)
{
    strv_free(&scope->hosts);
    strv_free(&scope->repositories);
}

bool git_scope_rule_covers(const char *text, const char *host, uint16_t port)
{
    struct host_rule rule;
    struct error ignored;

    return host_rule_parse(text, &rule, &ignored) == 0 && host_rule_covers(&rule, host) &&
           port == (rule.port ? rule.port : PORT_HTTPS);
}

bool git_scope_has_host(const struct git_scope *scope, const char *host, uint16_t port)
{
    STRV_FOREACH(text, &scope->hosts) {
        if (git_scope_rule_covers(text, host, port))
            return true;
    }
    return false;
}

bool git_scope_owns(const struct git_scope *scope, const char *repository)
{
    return repository && strv_contains(&scope->repositories, repository);
}

bool git_host_is_github(const char *host)
{
    return text_in(host, github_hosts);
}

static struct git_route refusal(const char *reason, const char *finding)
{
    return (struct git_route){.action = GIT_REFUSE, .reason = reason, .finding = finding};
}

/* Of a URL's query; NULL if it holds a NUL. */
static char *decode(const char *value)
{
    AUTO_FREE char *spaced = xstrdup(value);

    for (char *plus = spaced; (plus = strchr(plus, '+'));)
        *plus = ' ';
    return percent_decode(spaced);
}

static bool searches_own_issues(const struct git_scope *scope, const char *query)
{
    AUTO_STRV struct strv pairs = {0};
    size_t searches = 0;

    strv_split(&pairs, query, "&");
    STRV_FOREACH(pair, &pairs) {
        AUTO_FREE char *name = NULL;
        const char *value = text_cut(pair, '=', &name);
        AUTO_FREE char *text = value ? decode(value) : NULL;

        if (text && text_equal(name, "q") && github_search_is_within(text, &scope->repositories))
            searches++;
        else if (!text_in(name, WORDS("page", "per_page", "sort", "order", "advanced_search")))
            return false;
    }
    return searches == 1 && !strchr(query, ';');
}

/* The API's root tells `gh auth status` the token's scopes, and `gh search` has no path of ours. */
static bool reads_nothing_foreign(const struct git_scope *scope, const char *host, uint16_t port,
                                  const char *target)
{
    const char *query = text_after(target, "/search/issues?");

    return text_equal(host, GITHUB_API_HOST) && port == PORT_HTTPS &&
           (query ? searches_own_issues(scope, query) : text_in(target, WORDS("/", "/rate_limit")));
}

struct git_route git_route_request(const struct git_scope *scope, const char *method,
                                   const char *host, uint16_t port, const char *target)
{
    AUTO_ENDPOINT struct git_endpoint endpoint = git_endpoint_classify(method, host, port, target);
    const bool own = git_scope_owns(scope, endpoint.repository);
    struct git_route route = {
        .action = GIT_AUTHORIZE,
        .bearer = git_host_is_github(host) && !text_equal(host, GITHUB_HOST),
    };

    switch (endpoint.kind) {
    case ENDPOINT_PAGE:
        route.action = GIT_FORWARD;
        return route;
    case ENDPOINT_FETCH:
    case ENDPOINT_API_READ:
        route.action = GIT_FORWARD;
        route.token = own || reads_nothing_foreign(scope, host, port, target) ? GIT_TOKEN_READ
                                                                              : GIT_TOKEN_NONE;
        return route;
    /* The push gate gets it even if foreign, so git hears the refusal in its own protocol. */
    case ENDPOINT_PUSH_REFS:
    case ENDPOINT_PUSH:
    case ENDPOINT_LFS_BATCH:
        return route;
    case ENDPOINT_LFS_TRANSFER:
        route.signed_url = git_endpoint_is_github_storage(host);
        return route;
    case ENDPOINT_API_WRITE:
        return own ? route
                   : refusal("API calls may write only to this session's repositories; to add "
                             "one, list it under git.repositories",
                             GIT_FINDING_FOREIGN);
    case ENDPOINT_GRAPHQL:
        return route;
    case ENDPOINT_UNKNOWN_WRITE:
        break;
    }
    return refusal("a git host takes only fetches, pushes and LFS transfers", NULL);
}
