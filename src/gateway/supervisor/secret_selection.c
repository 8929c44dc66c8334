#include "gateway/supervisor/secret_selection.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/digest.h"
#include "base/path.h"
#include "base/text.h"
#include "config/credentials.h"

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

static void offer_placeholder(const struct gateway_state *gateway, const char *name)
{
    if (!is_passed_in(gateway->session->config, name))
        spec_set_env(&gateway->session->spec, name, gateway->config.placeholder);
}

static int keep_secret(struct gateway_state *gateway, struct secret *secret)
{
    if (!secret)
        return -1;
    gateway->secrets = xreallocarray(gateway->secrets, gateway->secret_count + 1, sizeof(void *));
    gateway->secrets[gateway->secret_count++] = secret;
    return 0;
}

/* A session with a key has no use for the sign-in, and could steal it or plant a stranger's. */
static void hide_sign_in(struct session *session)
{
    const struct mount *mount = spec_mount_at(&session->spec, INSIDE_SIGN_IN);

    if (mount && text_equal(mount->source, session->sign_in_folder))
        spec_mount(&session->spec, MOUNT_TMPFS, "size=1m,mode=1777", INSIDE_SIGN_IN, false);
}

static int bind_model_key(struct gateway_state *gateway, const struct host_rule *host,
                          const struct provider_key *key, struct error *error)
{
    const struct rule_attributes attributes = {
        .kind = RULE_CREDENTIAL,
        .binding =
            gateway_config_add_binding(&gateway->config, key->header, key->prefix, NULL, false),
        .origin = key->variable,
    };

    host_policy_add(&gateway->policy, host, attributes);
    offer_placeholder(gateway, key->variable);
    return keep_secret(gateway, secret_of_variable(gateway->session, key->variable, error));
}

static int choose_model_credential(struct gateway_state *gateway, struct error *error)
{
    struct session *session = gateway->session;
    struct gateway_config *gateway_config = &gateway->config;
    struct host_rule host = {.port = gateway_config->base_url_host ? gateway_config->base_url_port
                                                                   : PORT_HTTPS};
    const struct provider *provider = gateway_config->provider;
    const struct provider_key *key = session->brokered ? provider_exported_key(provider) : NULL;

    snprintf(host.name, sizeof host.name, "%s",
             gateway_config->base_url_host ? gateway_config->base_url_host : provider->host);
    const struct host_decision decision =
        host_policy_decide(&gateway->policy, host.name, host.port);
    AUTO_FREE char *route = gateway_config->base_url_host
                                ? xasprintf(", for %s", gateway_config->base_url_origin
                                                            ? gateway_config->base_url_origin
                                                            : host.name)
                                : xstrdup("");
    /* A key that comes with an LLM gateway's address is meant for it; a sign-in is not. */
    const bool key_is_for_base_url = key && gateway_config->base_url_host;

    if (decision.access == ACCESS_NONE && session->brokered)
        session_note(session, "warning", "%s is %s, so " AGENT_NAME " cannot work", host.name,
                     decision.reason);
    if (is_passed_in(session->config, provider->api_key.variable) ||
        is_passed_in(session->config, provider->auth_token.variable)) {
        gateway_config->passthrough = PASSTHROUGH_ANY;
        session_note(session, "model", "the key given with -e, readable inside%s", route);
    } else if (decision.credential) {
        offer_placeholder(gateway, provider->api_key.variable);
        session_note(session, "model", "the secret under credentials, kept on the host%s", route);
    } else if (is_passed_in(session->config, provider->sign_in_variable) ||
               (agent_is_signed_in(session->sign_in_folder) && !key_is_for_base_url)) {
        gateway_config->passthrough = PASSTHROUGH_BEARER;
        session_note(session, "model", "your sign-in, readable inside%s%s", route,
                     key ? "; the exported key is not used" : "");
    } else if (key) {
        session_note(session, "model", "%s (%s), kept on the host%s", key->noun, key->variable,
                     route);
        return bind_model_key(gateway, &host, key, error);
    } else {
        gateway_config->passthrough = PASSTHROUGH_ANY;
        if (session->brokered)
            session_note(session, "model", "no key is exported; sign in when " AGENT_NAME " asks");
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

static int choose_git_secrets(struct gateway_state *gateway, struct error *error)
{
    struct session *session = gateway->session;
    const struct config *config = session->config;

    if (choose_git_secret(session, &config->git.read_token, "GIT_KEY_SANDBOX_READ",
                          &gateway->git_read, error) < 0 ||
        choose_git_secret(session, &config->git.write_token, "GIT_KEY_SANDBOX_WRITE",
                          &gateway->git_write, error) < 0)
        return -1;
    if (gateway->git_read.secret || gateway->git_write.secret)
        offer_placeholder(gateway, "GH_TOKEN");
    else if (gateway->config.git.repositories.count > 0 && config->credentials.count == 0)
        session_note(session, "git token",
                     "none; to push: export GIT_KEY_SANDBOX=$(gh auth token)");
    return 0;
}

int secret_selection_open(struct gateway_state *gateway, struct error *error)
{
    struct session *session = gateway->session;
    const struct credential_list *list = &session->config->credentials;

    gateway->config.placeholder =
        xasprintf("%s" PROVIDER_PLACEHOLDER_ENDING, digest_random(24).hex);
    if (gateway->base_url)
        spec_set_env(&session->spec, gateway->config.provider->base_url_variable,
                     gateway->base_url);
    for (size_t i = 0; session->brokered && i < list->count; i++) {
        if (keep_secret(gateway, secret_new(session, &list->items[i].source, error)) < 0)
            return error_prefix(error, "credentials for %s", list->items[i].host);
        if (list->items[i].variable)
            offer_placeholder(gateway, list->items[i].variable);
    }
    if (choose_model_credential(gateway, error) < 0)
        return -1;
    if (gateway->config.passthrough == PASSTHROUGH_NONE)
        hide_sign_in(session);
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
    const struct git_secret *choice =
        token == GIT_TOKEN_WRITE ? &gateway->git_write : &gateway->git_read;
    return git && (!choice->github_only || git_host_is_github(host)) ? choice->secret : NULL;
}

void secret_selection_close(struct gateway_state *gateway)
{
    for (size_t i = 0; i < gateway->secret_count; i++)
        secret_free(gateway->secrets[i]);
    free(gateway->secrets);
    secret_free(gateway->git_read.secret);
    secret_free(gateway->git_write.secret);
}
