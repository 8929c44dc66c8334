/*
 * Whoever serves the model to Claude Code, as data: where it is, how a request is authenticated,
 * and what a sandbox may ask of it. The gateway's rules for the model API are made from this.
 */
#ifndef AGENT_PROVIDER_H
#define AGENT_PROVIDER_H

#include "base/host_rule.h"

/* For the manual, whose tables are constant. Code takes them from a provider. */
#define PROVIDER_API_KEY_VARIABLE "ANTHROPIC_API_KEY"
#define PROVIDER_AUTH_TOKEN_VARIABLE "ANTHROPIC_AUTH_TOKEN"
#define PROVIDER_BASE_URL_VARIABLE "ANTHROPIC_BASE_URL"

/*
 * Claude Code asks before it uses a key, and remembers the answer by the key's last 20 characters.
 * The placeholder for the model's key ends so, and the entrypoint approves this ending.
 */
#define PROVIDER_PLACEHOLDER_ENDING "-sandbox-placeholder"

/* A variable that holds a secret, and how that secret is sent. */
struct provider_key {
    const char *variable;
    const char *header;
    const char *prefix;
    const char *noun; /* for the start-up summary */
};

enum provider_endpoint_kind {
    PROVIDER_METADATA,     /* a read that gets the key; any other read passes without it */
    PROVIDER_INFERENCE,    /* a model request, whose body is checked against `fields` */
    PROVIDER_ISSUE_TOKENS, /* OAuth's token endpoint: a new sign-in, or the refresh of one */
    PROVIDER_REVOKE_TOKEN,
    PROVIDER_CREATE_KEY, /* the last step of a sign-in that makes an API key */
    PROVIDER_TELEMETRY,  /* refused, but Claude Code's own doing and so no sign of an attack */
};

struct provider_endpoint {
    const char *method; /* "GET" covers HEAD; NULL is any */
    const char *path;   /* below the base URL */
    enum provider_endpoint_kind kind;
    bool is_prefix;
    bool own_host_only; /* at another base URL, such a path is one of an LLM gateway's own pages */
};

enum provider_field_kind {
    PROVIDER_OTHER_API,  /* the request is sent on to this address */
    PROVIDER_MCP_SERVER, /* a URL that the API exchanges data with */
    PROVIDER_TOOL_TYPE,  /* a tool that the API may run itself */
    PROVIDER_FETCHED_URL,
};

/* A member of a model request, at any depth, by which the API could reach another host. */
struct provider_field {
    const char *parent; /* the key of the object that holds it; NULL is any */
    const char *key;
    enum provider_field_kind kind;
    bool in_list; /* `parent` may also be a list of such objects */
};

/* All of it is static. Each list ends with NULL, or with an item whose `path` or `key` is. */
struct provider {
    const char *host;
    const char *base_url_variable;

    struct provider_key api_key;
    struct provider_key auth_token; /* outranks the API key */

    const char *sign_in_variable; /* holds a subscriber's token */
    const char *const *sign_in_hosts;
    const struct provider_endpoint *exchanges; /* posted there, or to the model's host */

    const struct provider_endpoint *endpoints; /* the first that matches counts */
    const struct provider_field *fields;
    /* Below these keys a request holds the user's own data, which the API does not interpret. */
    const char *const *data_keys;
    /* How the types start of tools that contact no host of the request's choosing. */
    const char *const *harmless_tools;

    /* The JSON in which its clients expect an error, for the caller to free. */
    char *(*format_error)(int status, const char *message);
};

extern const struct provider provider_table[];

/* The one in use, which today is the only one. */
const struct provider *provider_current(void);
/* The key that this environment holds, or NULL. */
const struct provider_key *provider_exported_key(const struct provider *provider);
/* The host of this environment's base URL, else the provider's own. */
struct host_rule provider_model_host(const struct provider *provider);

/* NULL if none matches. `own_host` is false at a base URL that the user gave. */
const struct provider_endpoint *provider_find_endpoint(const struct provider *provider,
                                                       const char *method, const char *path,
                                                       bool own_host);
/* The exchange that this very target is, or NULL. */
const struct provider_endpoint *provider_find_exchange(const struct provider *provider,
                                                       const char *target);

#endif
