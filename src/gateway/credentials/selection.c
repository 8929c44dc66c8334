/* Which secrets a session has, which host gets which, and what stands for them inside. */
#include "gateway/state.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/digest.h"
#include "base/path.h"
#include "base/text.h"
#include "config/credentials.h"

#define API_KEY "ANTHROPIC_API_KEY"
#define AUTH_TOKEN "ANTHROPIC_AUTH_TOKEN"

/* Whether the user chose to hand a variable in with -e. */
static bool is_passed_in(const struct config *config, const char *name)
{
    STRV_FOREACH(entry, &config->env) {
        const char *rest = text_after(entry, name);
        if (rest && (*rest == '=' || (*rest == '\0' && getenv(name))))
            return true;
    }
    return false;
}

static void offer_placeholder(const struct network *network, const char *name)
{
    if (!is_passed_in(network->session->config, name))
        spec_set_env(&network->session->spec, name, network->broker.placeholder);
}

static int keep_secret(struct network *network, struct secret *secret)
{
    if (!secret)
        return -1;
    network->secrets = xreallocarray(network->secrets, network->secret_count + 1, sizeof(void *));
    network->secrets[network->secret_count++] = secret;
    return 0;
}

/* A session with a key has no use for the sign-in, and could steal it or plant a stranger's. */
static void hide_sign_in(struct session *session)
{
    const struct mount *mount = spec_mount_at(&session->spec, INSIDE_SIGN_IN);

    if (mount && text_equal(mount->source, session->sign_in_folder))
        spec_mount(&session->spec, MOUNT_TMPFS, "size=1m,mode=1777", INSIDE_SIGN_IN, false);
}

static int bind_model_key(struct network *network, const struct host_rule *host,
                          const char *variable, struct error *error)
{
    const bool bearer = text_equal(variable, AUTH_TOKEN);
    const struct rule_terms terms = {
        .kind = RULE_CREDENTIAL,
        .binding = broker_add_binding(&network->broker, bearer ? "Authorization" : "x-api-key",
                                      bearer ? "Bearer " : "", NULL, false),
        .origin = variable,
    };

    policy_add(&network->policy, host, terms);
    offer_placeholder(network, variable);
    return keep_secret(network, secret_of_variable(network->session, variable, error));
}

static int choose_model_credential(struct network *network, struct error *error)
{
    struct session *session = network->session;
    struct broker *broker = &network->broker;
    struct host_rule host = {.port = broker->relay_host ? broker->relay_port : PORT_HTTPS};
    const char *variable = session->brokered ? credentials_model_variable() : NULL;

    snprintf(host.name, sizeof host.name, "%s",
             broker->relay_host ? broker->relay_host : MODEL_HOST);
    const struct decision decision = policy_decide(&network->policy, host.name, host.port);
    AUTO_FREE char *route =
        broker->relay_host
            ? xasprintf(", for %s", broker->relay_origin ? broker->relay_origin : host.name)
            : xstrdup("");
    /* A key that comes with an LLM gateway's address is meant for it; a sign-in is not. */
    const bool key_is_for_relay = variable && broker->relay_host;

    if (decision.access == ACCESS_NONE && session->brokered)
        session_note(session, "warning", "%s is %s, so Claude Code cannot work", host.name,
                     decision.reason);
    if (is_passed_in(session->config, API_KEY) || is_passed_in(session->config, AUTH_TOKEN)) {
        broker->guest = GUEST_ANY;
        session_note(session, "model", "the key given with -e, readable inside%s", route);
    } else if (decision.credential) {
        offer_placeholder(network, API_KEY);
        session_note(session, "model", "the secret under credentials, kept on the host%s", route);
    } else if (is_passed_in(session->config, "CLAUDE_CODE_OAUTH_TOKEN") ||
               (agent_is_signed_in(session->sign_in_folder) && !key_is_for_relay)) {
        broker->guest = GUEST_BEARER;
        session_note(session, "model", "your sign-in, readable inside%s%s", route,
                     variable ? "; the exported key is not used" : "");
    } else if (variable) {
        session_note(session, "model", "%s (%s), kept on the host%s",
                     text_equal(variable, API_KEY) ? "API key" : "token", variable, route);
        return bind_model_key(network, &host, variable, error);
    } else {
        broker->guest = GUEST_ANY;
        if (session->brokered)
            session_note(session, "model", "no key is exported; sign in when Claude Code asks");
    }
    return 0;
}

static int choose_git_secret(struct session *session, const struct secret_source *source,
                             const char *own_variable, struct git_secret *out, struct error *error)
{
    const char *variable = credentials_git_variable(own_variable);

    if (source->env || source->file || source->command.count) {
        out->secret = secret_new(session, source, error);
    } else if (variable) {
        out->secret = secret_of_variable(session, variable, error);
        out->github_only = !text_starts(variable, "GIT_KEY_SANDBOX");
    } else {
        return 0;
    }
    return out->secret ? 0 : error_prefix(error, "git token");
}

static int choose_git_secrets(struct network *network, struct error *error)
{
    struct session *session = network->session;
    const struct config *config = session->config;

    if (choose_git_secret(session, &config->git.read_token, "GIT_KEY_SANDBOX_READ",
                          &network->git_read, error) < 0 ||
        choose_git_secret(session, &config->git.write_token, "GIT_KEY_SANDBOX_WRITE",
                          &network->git_write, error) < 0)
        return -1;
    if (network->git_read.secret || network->git_write.secret)
        offer_placeholder(network, "GH_TOKEN");
    else if (network->broker.git.repositories.count > 0 && config->credentials.count == 0)
        session_note(session, "git token",
                     "none; to push: export GIT_KEY_SANDBOX=$(gh auth token)");
    return 0;
}

int network_credentials_open(struct network *network, struct error *error)
{
    struct session *session = network->session;
    const struct credential_list *list = &session->config->credentials;

    /* The entrypoint has Claude Code approve a key that ends so. */
    network->broker.placeholder = xasprintf("%s-sandbox-placeholder", digest_random(24).hex);
    if (network->base_url)
        spec_set_env(&session->spec, "ANTHROPIC_BASE_URL", network->base_url);
    for (size_t i = 0; session->brokered && i < list->count; i++) {
        if (keep_secret(network, secret_new(session, &list->items[i].source, error)) < 0)
            return error_prefix(error, "credentials for %s", list->items[i].host);
        if (list->items[i].variable)
            offer_placeholder(network, list->items[i].variable);
    }
    if (choose_model_credential(network, error) < 0)
        return -1;
    if (network->broker.guest == GUEST_NONE)
        hide_sign_in(session);
    return session->brokered ? choose_git_secrets(network, error) : 0;
}

struct secret *network_credentials_find(const struct network *network, const char *host,
                                        uint16_t port, enum git_token token)
{
    const struct decision decision = policy_decide(&network->policy, host, port);
    const bool git = decision.access == ACCESS_GIT;

    if (git && token == GIT_TOKEN_NONE)
        return NULL;
    if (decision.credential) {
        const uint16_t index = decision.credential->terms.binding;
        if (!git || token == GIT_TOKEN_READ || network->broker.bindings[index].writes)
            return network->secrets[index];
    }
    const struct git_secret *choice =
        token == GIT_TOKEN_WRITE ? &network->git_write : &network->git_read;
    return git && (!choice->github_only || git_host_is_github(host)) ? choice->secret : NULL;
}

void network_credentials_close(struct network *network)
{
    for (size_t i = 0; i < network->secret_count; i++)
        secret_free(network->secrets[i]);
    free(network->secrets);
    secret_free(network->git_read.secret);
    secret_free(network->git_write.secret);
}
