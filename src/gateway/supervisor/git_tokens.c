#include "gateway/supervisor/git_tokens.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "config/git_scope.h"
#include "config/git_variables.h"
#include "protocol/git_remote.h"

/* One host's read token, or its write token. */
struct git_token_slot {
    struct git_token_slot *next;
    struct gateway_state *gateway;
    struct host_rule host;
    enum git_token token;
    struct secret *general; /* the state's; NULL if it is known to be another host's */
    struct secret *own;     /* from its service's variable, or NULL */
    secret_handler *handler;
};

static bool has_entry(const struct config *config, const char *host, enum git_token token)
{
    for (size_t i = 0; i < config->credentials.count; i++) {
        const struct credential *entry = &config->credentials.items[i];

        if (text_equal(entry->host, host) && (token == GIT_TOKEN_READ || entry->writes))
            return true;
    }
    return false;
}

/* The hosts named by the user that a general token of this service, or of none, may be for. */
static void list_candidates(const struct git_token_slot *slot, const struct git_service *service,
                            struct strv *candidates)
{
    const struct config *config = slot->gateway->session->config;
    struct git_scope named;

    git_scope_init(&named, config, NULL);
    STRV_FOREACH(host, &named.hosts) {
        const struct git_service *public = git_service_of_host(host);

        if (!git_host_is_github(host) && !has_entry(config, host, slot->token) &&
            (!service || (service->guesses_server && (!public || public == service))))
            strv_add(candidates, host);
    }
    git_scope_free(&named);
}

static bool is_made_for(const struct git_token_slot *slot, const char *value)
{
    const struct git_service *service = git_service_of_token(value);
    AUTO_STRV struct strv candidates = {0};

    if (service && git_variables_server(service))
        return git_scope_rule_covers(git_variables_server(service), slot->host.name,
                                     slot->host.port);
    list_candidates(slot, service, &candidates);
    if (candidates.count == 0)
        return slot->host.port == PORT_HTTPS &&
               git_service_of_host(slot->host.name) ==
                   (service ? service : git_service_of_host(GITHUB_HOST));
    return candidates.count == 1 &&
           git_scope_rule_covers(candidates.items[0], slot->host.name, slot->host.port);
}

static struct git_token_slot *find_slot(const struct gateway_state *gateway, const char *host,
                                        uint16_t port, enum git_token token)
{
    const char *name = git_host_is_github(host) ? GITHUB_HOST : host;
    struct git_token_slot *slot = gateway->git_tokens;

    while (slot &&
           !(slot->token == token && slot->host.port == port && text_equal(slot->host.name, name)))
        slot = slot->next;
    return slot;
}

/* `value` is the general token's if that is in a variable, and otherwise NULL. */
static int add_slot(struct gateway_state *gateway, const char *repository, enum git_token token,
                    const char *value, struct error *error)
{
    AUTO_FREE char *authority = xstrndup(repository, strcspn(repository, "/"));
    struct host_rule host;

    if (host_rule_parse(authority, &host, error) < 0)
        return -1;
    host.port = host.port ? host.port : PORT_HTTPS;
    if (find_slot(gateway, host.name, host.port, token))
        return 0;
    struct git_token_slot *slot = xcalloc(1, sizeof *slot);
    const char *variable = git_variables_of_host(&host);

    *slot = (struct git_token_slot){
        .next = gateway->git_tokens, .gateway = gateway, .host = host, .token = token};
    gateway->git_tokens = slot;
    if (!value || is_made_for(slot, value))
        slot->general = token == GIT_TOKEN_WRITE ? gateway->git_write : gateway->git_read;
    if (variable)
        slot->own = secret_of_variable(gateway->session, variable, error);
    return variable && !slot->own ? -1 : 0;
}

static int add_slots(struct gateway_state *gateway, enum git_token token, struct error *error)
{
    const struct config *config = gateway->session->config;
    const bool writes = token == GIT_TOKEN_WRITE;
    const struct secret_source *source =
        writes ? &config->git.write_token : &config->git.read_token;
    struct secret **general = writes ? &gateway->git_write : &gateway->git_read;
    const bool has_source = source->env || source->file || source->command.count;
    const char *variable = has_source ? source->env : git_variables_general(token);

    if (has_source || variable) {
        *general = has_source ? secret_new(gateway->session, source, error)
                              : secret_of_variable(gateway->session, variable, error);
        if (!*general)
            return -1;
    }
    AUTO_FREE char *copy = variable ? xstrdup(getenv(variable)) : NULL;
    const char *value = copy ? text_trim(copy) : NULL;

    STRV_FOREACH(repository, &gateway->config.git.repositories) {
        if (add_slot(gateway, repository, token, value, error) < 0)
            return -1;
    }
    /* Its GraphQL is asked for no repository in particular. */
    return add_slot(gateway, GITHUB_HOST, token, value, error);
}

static void note_missing(const struct gateway_state *gateway)
{
    for (const struct git_token_slot *slot = gateway->git_tokens; slot; slot = slot->next) {
        const struct host_rule *host = &slot->host;
        AUTO_FREE char *authority = git_remote_authority(host->name, host->port);
        AUTO_FREE char *prefix = xasprintf("%s/", authority);
        bool is_used = false;

        STRV_FOREACH(repository, &gateway->config.git.repositories)
            is_used |= text_starts(repository, prefix);
        if (is_used && slot->token == GIT_TOKEN_READ && !slot->general && !slot->own &&
            !git_tokens_has(gateway, host->name, host->port, GIT_TOKEN_WRITE) &&
            !host_policy_decide(&gateway->policy, host->name, host->port).credential)
            session_note(gateway->session, "git token", "none for %s; %s", authority,
                         git_service_token_hint(host->name));
    }
}

int git_tokens_open(struct gateway_state *gateway, struct error *error)
{
    if (add_slots(gateway, GIT_TOKEN_READ, error) < 0 ||
        add_slots(gateway, GIT_TOKEN_WRITE, error) < 0)
        return error_prefix(error, "git token");
    note_missing(gateway);
    return 0;
}

void git_tokens_close(struct gateway_state *gateway)
{
    secret_free(gateway->git_read);
    secret_free(gateway->git_write);
    for (struct git_token_slot *slot; (slot = gateway->git_tokens);) {
        gateway->git_tokens = slot->next;
        secret_free(slot->own);
        free(slot);
    }
}

bool git_tokens_has(const struct gateway_state *gateway, const char *host, uint16_t port,
                    enum git_token token)
{
    const struct git_token_slot *slot = find_slot(gateway, host, port, token);

    return slot && (slot->general || slot->own);
}

/*
 * Each time, since a file or a command may give another token than before. If it gives none, no
 * other stands in: that one might be another account's, or have more rights.
 */
static void on_general(void *context, uint32_t ticket, bool flag, int failure, const char *text)
{
    const struct git_token_slot *slot = context;

    if (failure || (text && is_made_for(slot, text)))
        slot->handler(slot->gateway, ticket, flag, failure, text);
    else if (slot->own)
        secret_get(slot->own, slot->handler, slot->gateway, ticket, flag);
    else
        slot->handler(slot->gateway, ticket, flag, 0, "");
}

void git_tokens_get(struct gateway_state *gateway, const char *host, uint16_t port,
                    enum git_token token, secret_handler *handler, uint32_t ticket, bool flag)
{
    struct git_token_slot *slot = find_slot(gateway, host, port, token);

    if (!slot) {
        handler(gateway, ticket, flag, 0, "");
        return;
    }
    slot->handler = handler;
    if (slot->general)
        secret_get(slot->general, on_general, slot, ticket, flag);
    else
        on_general(slot, ticket, flag, 0, NULL);
}
