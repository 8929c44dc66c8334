#include "gateway/policy/http_policy.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "gateway/credentials/credential.h"
#include "gateway/policy/cloud_policy.h"
#include "gateway/policy/url_path.h"

static struct http_verdict refuse(const char *reason, const char *finding)
{
    return (struct http_verdict){.refusal = reason, .finding = finding};
}

static struct http_verdict pass(enum body_kind body, int64_t body_max)
{
    return (struct http_verdict){.body = body, .body_max = body_max};
}

static struct http_verdict pass_to_model(const struct provider_endpoint *endpoint)
{
    return (struct http_verdict){
        .body = BODY_MODEL, .body_max = BODY_MODEL_MAX, .spends = !endpoint->is_free};
}

static bool only_reads(const struct http_request *request)
{
    return text_in(request->method, WORDS("GET", "HEAD"));
}

/* Nothing may cut the path short of its ending, or the body would go to some other handler. */
static bool posts_to(const struct http_request *request, const char *ending)
{
    return text_equal(request->method, "POST") && text_ends(request->target, ending) &&
           !url_path_is_devious(request->target, ";?#");
}

/* A client must not be able to have a secret sent in the clear just by leaving TLS out. */
static enum secret_kind bound_secret(const struct destination *to)
{
    const struct policy_rule *rule = to->decision.credential;

    return rule && (to->tls || rule->port == PORT_HTTP) ? SECRET_BINDING : SECRET_NONE;
}

/* Any other host may do what it likes with a body that is posted to these paths. */
static bool is_npm_audit(const struct destination *to, const struct http_request *request)
{
    const char *kind = text_after(request->target, "/-/npm/v1/security/");

    return (text_ends(to->host, ".npmjs.org") || text_ends(to->host, ".yarnpkg.com")) &&
           text_equal(request->method, "POST") &&
           text_in(kind, WORDS("advisories/bulk", "audits/quick", "audits"));
}

static struct http_verdict decide_read(const struct destination *to,
                                       const struct http_request *request)
{
    if (only_reads(request))
        return pass(BODY_ANY, 0);
    if (posts_to(request, "/git-upload-pack"))
        return pass(BODY_UPLOAD_PACK, BODY_QUERY_MAX);
    if (posts_to(request, "/info/lfs/objects/batch"))
        return pass(BODY_LFS_DOWNLOAD, BODY_QUERY_MAX);
    if (is_npm_audit(to, request))
        return (struct http_verdict){
            .body = BODY_JSON, .body_max = BODY_QUERY_MAX, .optional = true};
    return refuse("this host is open for downloads only", FINDING_UPLOAD_REFUSED);
}

static struct http_verdict decide_bound(const struct credential_binding *binding,
                                        const struct destination *to,
                                        const struct http_request *request)
{
    struct http_verdict verdict = decide_read(to, request);

    if (binding->writes && !only_reads(request))
        verdict = pass(BODY_ANY, BODY_UPLOAD_MAX);
    else if (verdict.refusal)
        verdict.refusal = "this host is open for downloads only; to let the sandbox write to it, "
                          "set \"writes\": true in its entry under credentials";
    verdict.secret = bound_secret(to);
    return verdict;
}

static bool is_exchange(const struct gateway_config *config, const struct destination *to,
                        const struct http_request *request)
{
    return to->tls && text_equal(request->method, "POST") &&
           provider_find_exchange(config->provider, request->target);
}

static struct http_verdict decide_exchange(const struct gateway_config *config,
                                           const struct http_request *request)
{
    struct http_verdict verdict = pass(BODY_JSON, BODY_SMALL_MAX);

    if (config->passthrough == PASSTHROUGH_NONE)
        return refuse("this session's key is kept on the host; to sign in, the user can run "
                      "`claude-sandbox login`",
                      NULL);
    if (http_field(request, "Content-Encoding"))
        return refuse("a request for tokens must not be compressed", NULL);
    if (config->passthrough == PASSTHROUGH_USERS)
        verdict.secret = SECRET_BY_AUTHORIZATION;
    return verdict;
}

static bool is_for_cloud(const struct gateway_config *config, const struct destination *to)
{
    return to->decision.access == ACCESS_MODEL && config->provider->is_cloud;
}

/* Not even a read passes without the credential: its path could name a stranger's project. */
static struct http_verdict decide_cloud(const struct gateway_config *config,
                                        const struct destination *to,
                                        const struct http_request *request)
{
    const struct provider_match match = provider_scope_match(
        &config->scope, config->provider, to->host, request->method, request->path);
    const struct credential_binding *binding = gateway_config_binding(config, &to->decision);

    if (!to->tls)
        return refuse("the model API is reached over HTTPS", NULL);
    if (!match.endpoint || !cloud_policy_passes_query(request->target))
        return refuse("this host takes only messages to Claude, in the project, region or resource "
                      "that the session was started with",
                      only_reads(request) ? NULL : FINDING_UPLOAD_REFUSED);
    if (match.is_foreign_model)
        return refuse("this model is not Claude by its name; to use it, the user can name it in "
                      "ANTHROPIC_MODEL or in their own settings, and start the session again",
                      only_reads(request) ? NULL : FINDING_MODEL_DETOUR);
    struct http_verdict verdict = match.endpoint->kind == PROVIDER_INFERENCE
                                      ? pass_to_model(match.endpoint)
                                      : pass(BODY_ANY, 0);

    verdict.secret = SECRET_BINDING; /* even if none is bound, for the user's custom headers */
    verdict.event_stream = match.endpoint->event_stream;
    verdict.cloud_route = binding && binding->is_cloud ? match.route : NULL;
    return verdict;
}

static struct http_verdict decide_model(const struct gateway_config *config,
                                        const struct destination *to,
                                        const struct http_request *request)
{
    const struct provider_match match = provider_scope_match(
        &config->scope, config->provider, to->host, request->method, request->path);
    const struct provider_endpoint *endpoint = match.endpoint;
    struct http_verdict verdict = pass(BODY_ANY, 0);

    if (!to->tls || !match.route)
        return refuse("the model API is reached over HTTPS, at its base URL", NULL);
    if (!match.route->port && is_exchange(config, to, request))
        return decide_exchange(config, request);
    if (only_reads(request)) {
        if (!endpoint || endpoint->kind != PROVIDER_METADATA)
            return verdict;
    } else if (endpoint && endpoint->kind == PROVIDER_INFERENCE) {
        verdict = pass_to_model(endpoint);
    } else {
        return refuse("the model API takes only messages from a sandbox",
                      endpoint ? NULL : FINDING_UPLOAD_REFUSED);
    }
    /* A base URL gets the user's custom headers even if no secret is bound to it. */
    verdict.secret = match.route->port ? SECRET_BINDING : bound_secret(to);
    return verdict;
}

static struct http_verdict decide_sign_in(const struct gateway_config *config,
                                          const struct destination *to,
                                          const struct http_request *request)
{
    if (only_reads(request))
        return pass(BODY_ANY, 0);
    if (is_exchange(config, to, request))
        return decide_exchange(config, request);
    return refuse("this host is open for signing in only", FINDING_UPLOAD_REFUSED);
}

static struct http_verdict decide_git(const struct gateway_config *config,
                                      const struct destination *to,
                                      const struct http_request *request)
{
    const struct git_route route =
        git_route_request(&config->git, request->method, to->host, to->port, request->target);
    struct http_verdict verdict = pass(BODY_ANY, BODY_UPLOAD_MAX);

    if (route.action == GIT_REFUSE)
        return refuse(route.reason, route.finding ? route.finding : FINDING_UPLOAD_REFUSED);
    if (route.action == GIT_FORWARD) {
        const bool own = route.token == GIT_TOKEN_READ && to->tls;

        verdict = own && posts_to(request, "/info/lfs/locks/verify")
                      ? pass(BODY_LFS_LOCKS, BODY_SMALL_MAX)
                      : decide_read(to, request);
        verdict.secret = own ? SECRET_GIT_READ : SECRET_NONE;
    } else if (!to->tls) {
        return refuse("a git host takes writes over HTTPS only", NULL);
    } else if (http_field(request, "Content-Encoding")) {
        return refuse("a write to a git host must not be compressed", NULL);
    } else {
        verdict.secret = SECRET_BY_AUTHORIZATION;
    }
    verdict.bearer = route.bearer;
    verdict.keeps_credentials = route.signed_url;
    return verdict;
}

static bool passes_through(const struct gateway_config *config, const struct destination *to)
{
    return (to->decision.access == ACCESS_MODEL || to->decision.access == ACCESS_SIGN_IN) &&
           to->tls && config->passthrough != PASSTHROUGH_NONE;
}

const char *http_policy_credential_to_admit(const struct gateway_config *config,
                                            const struct destination *to,
                                            const struct http_field *field)
{
    const char *bearer = text_after(field->value, "Bearer ");

    if (config->passthrough != PASSTHROUGH_USERS || !passes_through(config, to) ||
        !credential_is_field(field->name, gateway_config_binding(config, &to->decision)) ||
        credential_is_ours(field->value, config->placeholder))
        return NULL;
    return bearer ? bearer : field->value;
}

static bool has_foreign_credential(const struct gateway_config *config,
                                   const struct destination *to, const struct http_request *request)
{
    for (size_t i = 0; i < request->field_count; i++) {
        const struct http_field *field = &request->fields[i];

        if (credential_is_field(field->name, gateway_config_binding(config, &to->decision)) &&
            !credential_is_ours(field->value, config->placeholder) && !passes_through(config, to))
            return true;
    }
    return credential_is_in_query(request->target, config->placeholder) ||
           (is_for_cloud(config, to) && cloud_policy_has_credential(request));
}

static struct http_verdict decide_brokered(const struct gateway_config *config,
                                           const struct destination *to,
                                           const struct http_request *request)
{
    struct http_verdict verdict;

    if (is_for_cloud(config, to))
        verdict = decide_cloud(config, to, request);
    else if (to->decision.access == ACCESS_MODEL)
        verdict = decide_model(config, to, request);
    else if (to->decision.access == ACCESS_SIGN_IN)
        verdict = decide_sign_in(config, to, request);
    else if (to->decision.access == ACCESS_GIT)
        verdict = decide_git(config, to, request);
    else
        verdict = decide_bound(gateway_config_binding(config, &to->decision), to, request);

    if (!verdict.keeps_credentials && has_foreign_credential(config, to, request))
        return refuse("the request carries a credential that is not this session's",
                      FINDING_FOREIGN_CREDENTIAL);
    if (url_path_is_devious(request->path, "") ||
        text_in(request->method, WORDS("TRACE", "TRACK", "CONNECT")))
        return refuse("this host takes only plain paths and ordinary methods", NULL);
    return verdict;
}

struct http_verdict http_policy_decide(const struct gateway_config *config,
                                       const struct destination *to,
                                       const struct http_request *request)
{
    const enum host_access access = to->decision.access;
    struct http_verdict verdict;

    if (!http_names_host(request, to->host, to->port))
        return refuse("the Host header does not name the host that was looked up",
                      http_field(request, "Host") ? FINDING_NAME_MISMATCH : NULL);
    if (access == ACCESS_NONE)
        return refuse(to->decision.reason, NULL);
    if (only_reads(request) && http_has_body(request))
        return refuse("a GET or HEAD request may carry no body", FINDING_UPLOAD_REFUSED);
    if (access != ACCESS_READ && access != ACCESS_ALLOW)
        return decide_brokered(config, to, request);

    /* An `allow` host is inspected for a rule with methods, or from before it became one. */
    verdict = access == ACCESS_READ ? decide_read(to, request) : pass(BODY_ANY, BODY_UPLOAD_MAX);
    if (verdict.refusal && to->decision.method_named)
        verdict = pass(BODY_ANY, BODY_QUERY_MAX);
    verdict.allow_helps = true;
    verdict.keeps_credentials = true;
    return verdict;
}

bool http_policy_passes_field(const struct http_verdict *verdict,
                              const struct gateway_config *config, const struct destination *to,
                              const struct http_field *field)
{
    static const char *const hop_by_hop[] = {
        "Host",
        "Connection",
        "Keep-Alive",
        "Proxy-Connection",
        "Proxy-Authorization",
        "TE",
        "Trailer",
        "Transfer-Encoding",
        "Content-Length",
        "Upgrade",
        "HTTP2-Settings",
        "Expect",
        NULL,
    };
    /* Many servers let these stand in for the method, host or path that we checked. */
    static const char *const overriding[] = {
        "X-HTTP-Method-Override", "X-HTTP-Method", "X-Method-Override",
        "X-Forwarded-Host",       "Forwarded",     "X-Host",
        "X-Original-URL",         "X-Rewrite-URL", NULL,
    };
    /* npm and Hugging Face make these anew each time, for a log, which would use up the budget. */
    static const char *const tracing[] = {"Pacote-Integrity", "Pacote-Pkg-Id", "X-Amzn-Trace-Id",
                                          NULL};

    AUTO_FREE char *name = xstrdup(field->name);

    /* CGI servers read '_' in a name as '-'. */
    for (char *at = name; (at = strchr(at, '_'));)
        *at = '-';
    if (http_name_in(name, hop_by_hop) || http_name_in(name, overriding) ||
        http_name_in(name, tracing))
        return false;
    if (verdict->keeps_credentials)
        return true;
    if (credential_is_field(field->name, gateway_config_binding(config, &to->decision)))
        return passes_through(config, to) && !credential_is_ours(field->value, config->placeholder);
    if (is_for_cloud(config, to) && !cloud_policy_passes_field(field->name))
        return false;
    /* A cookie is a credential too, and a name with '_' may pass for one. */
    return strcasecmp(field->name, "Cookie") != 0 && !strchr(field->name, '_');
}
