#include "gateway/supervisor/secret_selection.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/digest.h"
#include "base/text.h"
#include "gateway/supervisor/git_tokens.h"
#include "gateway/supervisor/secret_cloud.h"
#include "gateway/supervisor/user_tokens.h"
#include "protocol/git_service.h"

/* With its digits it has 40 characters and no dash, which is what clients that check one expect. */
#define PLACEHOLDER_START "sandbox_placeholder_"

enum {
    PLACEHOLDER_DIGITS = 20
};

/* The value that the user chose to hand in with -e, or NULL. The last one counts. */
static const char *passed_in(const struct config *config, const char *name)
{
    const char *found = NULL;

    STRV_FOREACH(entry, &config->env) {
        AUTO_FREE char *entry_name = NULL;
        const char *value = config_variable(entry, &entry_name);

        if (value && text_equal(entry_name, name))
            found = *value ? value : NULL;
    }
    return found;
}

static void offer_placeholder(const struct gateway_state *gateway, const char *name,
                              const char *ending)
{
    AUTO_FREE char *value = xasprintf("%s%s", gateway->config.placeholder, ending);

    if (name && !passed_in(gateway->session->config, name))
        spec_set_env(&gateway->session->spec, name, value);
}

static int keep_secret(struct gateway_state *gateway, struct secret *secret)
{
    if (!secret)
        return -1;
    gateway->secrets = xreallocarray(gateway->secrets, gateway->secret_count + 1, sizeof(void *));
    gateway->secrets[gateway->secret_count++] = secret;
    return 0;
}

/* Takes the secret, which is NULL if it could not be had. */
static int bind_model_key(struct gateway_state *gateway, const struct host_rule *host,
                          const struct provider_key *key, struct secret *secret)
{
    const struct rule_attributes attributes = {
        .kind = RULE_CREDENTIAL,
        .binding =
            gateway_config_add_binding(&gateway->config, key->header, key->prefix, NULL, false),
        .origin = key->variable,
    };

    host_policy_add(&gateway->policy, host, attributes);
    offer_placeholder(gateway, key->variable, PROVIDER_PLACEHOLDER_ENDING);
    return keep_secret(gateway, secret);
}

/* Whichever of them Claude Code prefers, it is the user's. */
static void admit_passed_in(struct gateway_state *gateway)
{
    const struct config *config = gateway->session->config;
    const struct provider *provider = gateway->config.provider;
    const char *const names[] = {provider->api_key.variable, provider->auth_token.variable,
                                 provider->sign_in_variable};
    const char *token = passed_in(config, provider->sign_in_variable);
    AUTO_TOKENS struct tokens tokens = {.of[TOKEN_ACCESS] = token ? xstrdup(token) : NULL};

    gateway->config.passthrough = PASSTHROUGH_USERS;
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (passed_in(config, names[i]))
            user_tokens_add_given(gateway, passed_in(config, names[i]));
    }
    user_tokens_watch(gateway, &tokens);
}

/* Claude Code must hold a sign-in's tokens itself, so they cannot be brokered as a key is. */
static int keep_sign_in_here(struct gateway_state *gateway, struct error *error)
{
    struct session *session = gateway->session;

    if (user_tokens_session_signs_in(session) || agent_is_command(&session->spec.command))
        return error_set(error,
                         "a sign-in's tokens would be readable on the engine's machine; export "
                         "%s, which stays on this one, or permit that with --send-sign-in or "
                         "engine.send_sign_in",
                         gateway->config.provider->api_key.variable);
    session_note(session, "model", "no key is exported, and a sign-in needs --send-sign-in here");
    return user_tokens_withhold_sign_in(gateway, error);
}

static int use_sign_in(struct gateway_state *gateway, const struct stored_sign_in *stored,
                       const char *route, struct error *error)
{
    struct session *session = gateway->session;
    const char *value;

    if (session->sign_in_folder && !session_may_send_sign_in(session))
        return keep_sign_in_here(gateway, error);
    if (!tokens_are_empty(&stored->subscription) || !tokens_are_empty(&stored->profile) ||
        !tokens_are_empty(&stored->project_profile) || !tokens_are_empty(&stored->project_key))
        session_note(
            session, "model", "your sign-in, readable inside%s%s", route,
            provider_choice_key(&gateway->choice, &value) ? "; the exported key is not used" : "");
    else if (session->brokered)
        session_note(session, "model", "no key is exported; sign in with /login");
    if (!session->sign_in_folder) {
        gateway->config.passthrough = PASSTHROUGH_ANY;
        return 0;
    }
    gateway->config.passthrough = PASSTHROUGH_USERS;
    /* It would also fetch its release notes, from a host that is closed without the defaults. */
    if (session->config->network.defaults)
        agent_permit_account_queries(&session->spec);
    return user_tokens_use_sign_in(gateway, stored, error);
}

static struct host_rule host_of(const struct provider_route *route)
{
    struct host_rule host = {.port = route->port ? route->port : PORT_HTTPS};

    snprintf(host.name, sizeof host.name, "%s", route->host);
    return host;
}

static struct host_decision decide_route(const struct gateway_state *gateway,
                                         const struct provider_route *route)
{
    return host_policy_decide(&gateway->policy, route->host, host_of(route).port);
}

/* For the summary: ", for HOST" at a base URL, else "". The caller frees it. */
static char *describe_route(const struct provider_choice *choice)
{
    const struct provider_route *route = choice->scope.routes;

    if (!route->port)
        return xstrdup("");
    return xasprintf(", for %s",
                     text_equal(route->host, PROVIDER_ALIAS) ? choice->alias_origin : route->host);
}

static bool key_is_passed_in(const struct gateway_state *gateway)
{
    const struct provider *provider = gateway->config.provider;

    return passed_in(gateway->session->config, provider->api_key.variable) ||
           passed_in(gateway->session->config, provider->auth_token.variable);
}

/* A host that has an entry under `credentials` keeps that. */
static int bind_cloud_credential(struct gateway_state *gateway, struct error *error)
{
    const struct provider_scope *scope = &gateway->choice.scope;
    struct session *session = gateway->session;
    struct secret *secret =
        secret_cloud_new(session, &gateway->choice, &gateway->cloud_credential, error);

    if (keep_secret(gateway, secret) < 0)
        return -1;
    const struct rule_attributes attributes = {
        .kind = RULE_CREDENTIAL,
        .binding = gateway_config_add_binding(&gateway->config, "Authorization", "", NULL, false),
        .origin = gateway->cloud_credential.origin,
    };

    gateway->config.bindings[attributes.binding].is_cloud = true;
    for (size_t i = 0; i < scope->route_count; i++) {
        const struct host_rule host = host_of(&scope->routes[i]);

        if (!decide_route(gateway, &scope->routes[i]).credential)
            host_policy_add(&gateway->policy, &host, attributes);
    }
    /* The tool takes up to a second, which passes while the container and Claude Code start. */
    if (agent_is_command(&session->spec.command) && !session->config->network.offline)
        secret_prefetch(secret);
    return 0;
}

static int choose_cloud_credential(struct gateway_state *gateway, struct error *error)
{
    struct session *session = gateway->session;
    const struct provider_choice *choice = &gateway->choice;
    AUTO_FREE char *route = describe_route(choice);
    const char *name = choice->title;

    if (key_is_passed_in(gateway)) {
        admit_passed_in(gateway);
        session_note(session, "model", "%s: the key given with -e, readable inside%s", name, route);
        return 0;
    }
    /* Without one, Claude Code would search for a credential, as far as the metadata service. */
    offer_placeholder(gateway, choice->provider->api_key.variable, "");
    if (decide_route(gateway, choice->scope.routes).credential) {
        session_note(session, "model", "%s: the secret under credentials, kept on the host%s", name,
                     route);
    } else if (bind_cloud_credential(gateway, error) == 0) {
        session_note(session, "model", "%s: %s%s%s", name, gateway->cloud_credential.origin,
                     gateway->cloud_credential.form == PROVIDER_FORM_NONE ? ""
                                                                          : ", kept on the host",
                     route);
    } else if (agent_is_command(&session->spec.command)) {
        return -1;
    } else {
        session_note(session, "warning", "%s", error->text);
    }
    return 0;
}

static int choose_anthropic_credential(struct gateway_state *gateway,
                                       const struct stored_sign_in *stored, struct error *error)
{
    struct session *session = gateway->session;
    const struct provider *provider = gateway->config.provider;
    const struct provider_route *first = gateway->choice.scope.routes;
    const char *value;
    const struct provider_key *key = provider_choice_key(&gateway->choice, &value);
    const char *console_key = stored->key.of[TOKEN_API_KEY];
    const struct host_rule host = host_of(first);
    AUTO_FREE char *route = describe_route(&gateway->choice);
    /* A key that comes with an LLM gateway's address is meant for it; a sign-in is not. */
    const bool subscribes = !tokens_are_empty(&stored->subscription) && !(key && first->port) &&
                            session_may_send_sign_in(session);
    int result = 0;

    if (key_is_passed_in(gateway)) {
        admit_passed_in(gateway);
        session_note(session, "model", "the key given with -e, readable inside%s", route);
    } else if (decide_route(gateway, first).credential) {
        offer_placeholder(gateway, provider->api_key.variable, PROVIDER_PLACEHOLDER_ENDING);
        session_note(session, "model", "the secret under credentials, kept on the host%s", route);
    } else if (passed_in(session->config, provider->sign_in_variable)) {
        admit_passed_in(gateway);
        session_note(session, "model", "the sign-in given with -e, readable inside%s", route);
    } else if (subscribes || (!key && !console_key)) {
        return use_sign_in(gateway, stored, route, error);
    } else if (key) {
        session_note(session, "model", "%s (%s), kept on the host%s", key->noun, key->variable,
                     route);
        result = bind_model_key(gateway, &host, key,
                                secret_of_value(session, value, key->variable, error));
    } else {
        session_note(session, "model", "the API key of your sign-in, kept on the host%s", route);
        result = bind_model_key(gateway, &host, &provider->api_key,
                                secret_of_value(session, console_key, "your sign-in", error));
    }
    return result < 0 ? -1 : user_tokens_withhold_sign_in(gateway, error);
}

static int choose_model_credential(struct gateway_state *gateway,
                                   const struct stored_sign_in *stored, struct error *error)
{
    struct session *session = gateway->session;
    const struct provider_choice *choice = &gateway->choice;
    const struct host_decision decision = decide_route(gateway, choice->scope.routes);

    JSON_FOREACH(variable, choice->inside)
        spec_set_env(&session->spec, variable->string, variable->valuestring);
    gateway->custom_headers = secret_cloud_custom_headers(session, choice);
    provider_scope_admit_arguments(&gateway->config.scope, &session->spec.command);
    if (decision.access == ACCESS_NONE && session->brokered)
        session_note(session, "warning", "%s is %s, so " AGENT_NAME " cannot work",
                     choice->scope.routes->host, decision.reason);
    if (choice->by_hand)
        session_note(session, "warning",
                     "%s is given with -e, so its hosts and credential are yours to let in; only "
                     "export it, and the credential stays on the host",
                     choice->by_hand);
    if (!choice->provider->is_cloud)
        return choose_anthropic_credential(gateway, stored, error);
    return choose_cloud_credential(gateway, error) < 0
               ? -1
               : user_tokens_withhold_sign_in(gateway, error);
}

/* Once a repository says lfs.URL.access=basic, git-lfs asks for a password before any request. */
static void offer_git_password(const struct gateway_state *gateway)
{
    AUTO_FREE char *helper =
        xasprintf("!printf 'username=sandbox\\npassword=%s\\n' #", gateway->config.placeholder);

    STRV_FOREACH(host, &gateway->config.git.hosts) {
        AUTO_FREE char *key = xasprintf("credential.https://%s.helper", host);
        session_git_config(gateway->session, key, helper);
    }
}

static int choose_git_secrets(struct gateway_state *gateway, struct error *error)
{
    if (git_tokens_open(gateway, error) < 0)
        return -1;
    offer_git_password(gateway);
    if (git_tokens_has(gateway, GITHUB_HOST, PORT_HTTPS, GIT_TOKEN_READ) ||
        git_tokens_has(gateway, GITHUB_HOST, PORT_HTTPS, GIT_TOKEN_WRITE))
        offer_placeholder(gateway, "GH_TOKEN", "");
    return 0;
}

int secret_selection_open(struct gateway_state *gateway, struct error *error)
{
    struct session *session = gateway->session;
    const struct credential_list *list = &session->config->credentials;
    AUTO_STORED struct stored_sign_in stored = {0};

    gateway->config.placeholder =
        xasprintf(PLACEHOLDER_START "%s", digest_random(PLACEHOLDER_DIGITS).hex);
    for (size_t i = 0; session->brokered && i < list->count; i++) {
        if (keep_secret(gateway, secret_new(session, &list->items[i].source, error)) < 0)
            return error_prefix(error, "credentials for %s", list->items[i].host);
        if (list->items[i].variable)
            offer_placeholder(gateway, list->items[i].variable, "");
    }
    if (stored_sign_in_load(&stored, session, error) < 0)
        return -1;
    /* The project's home is in view whichever credential the session uses. */
    user_tokens_watch(gateway, &stored.project_profile);
    user_tokens_watch(gateway, &stored.project_key);
    if (choose_model_credential(gateway, &stored, error) < 0)
        return -1;
    return session->brokered ? choose_git_secrets(gateway, error) : 0;
}

struct secret *secret_selection_find(const struct gateway_state *gateway, const char *host,
                                     uint16_t port, enum git_token token)
{
    const struct host_decision decision = host_policy_decide(&gateway->policy, host, port);
    const bool git = decision.access == ACCESS_GIT;

    if (git && token == GIT_TOKEN_NONE)
        return NULL;
    if (decision.credential) {
        const uint16_t index = decision.credential->attributes.binding;
        if (!git || token == GIT_TOKEN_READ || gateway->config.bindings[index].writes)
            return gateway->secrets[index];
    }
    return NULL;
}

void secret_selection_close(struct gateway_state *gateway)
{
    for (size_t i = 0; i < gateway->secret_count; i++)
        secret_free(gateway->secrets[i]);
    free(gateway->secrets);
    git_tokens_close(gateway);
    provider_credential_free(&gateway->cloud_credential);
    alloc_free(gateway->custom_headers);
}
