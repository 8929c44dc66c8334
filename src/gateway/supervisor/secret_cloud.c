#include "gateway/supervisor/secret_cloud.h"

#include <string.h>
#include <time.h>

#include "base/text.h"
#include "gateway/credentials/aws_signature.h"
#include "gateway/credentials/cloud_credential.h"
#include "session/reach.h"

enum {
    LIFETIME_MAX = 24 * 3600
};

static char *decode(struct session *session, const void *context, const char *output,
                    int64_t *lifetime, struct error *error)
{
    const struct provider_credential *source = context;
    AUTO_CLOUD_CREDENTIAL struct cloud_credential credential = {0};

    if (cloud_credential_parse(&credential, source, output, error) < 0)
        return NULL;
    STRV_FOREACH(secret, &credential.secrets)
        session_add_secret(session, secret);
    *lifetime = credential.expires ? credential.expires - time(NULL) : source->lifetime;
    *lifetime = *lifetime < LIFETIME_MAX ? *lifetime : LIFETIME_MAX;
    return cloud_credential_to_grant(&credential);
}

static bool names_a_writable_path(const struct session *session, const char *variable)
{
    AUTO_STRV struct strv paths = {0};

    strv_split(&paths, strchr(variable, '=') + 1, ":");
    provider_paths_in(strchr(variable, '=') + 1, &paths);
    STRV_FOREACH(path, &paths) {
        if (*path == '/' && reach_includes(session, path, REACH_WRITE))
            return true;
    }
    return false;
}

/*
 * These tools run what their settings name, and load code from PYTHONPATH and the like, which
 * direnv often points into a project. The sandbox must be able to write to none of that.
 */
static int keep_out_of_reach(const struct session *session, struct provider_credential *credential,
                             struct error *error)
{
    STRV_FOREACH(path, &credential->files) {
        if (reach_includes(session, path, REACH_WRITE))
            return error_set(error,
                             "the sandbox could change %s, by which the host gets the model's "
                             "credential; keep it outside the workspace and its mounts",
                             path);
    }
    for (size_t i = credential->environment.count; i-- > 0;) {
        if (names_a_writable_path(session, credential->environment.items[i]))
            strv_remove_at(&credential->environment, i);
    }
    return 0;
}

struct secret *secret_cloud_new(struct session *session, const struct provider_choice *choice,
                                struct provider_credential *credential, struct error *error)
{
    if (provider_credential_find(choice, credential, error) < 0 ||
        (credential->form == PROVIDER_FORM_AWS_KEYS && aws_signature_check_library(error) < 0) ||
        keep_out_of_reach(session, credential, error) < 0)
        return NULL;
    const struct secret_tool tool = {
        .command = &credential->command,
        .environment = &credential->environment,
        .advice = credential->advice,
        .decode = decode,
        .context = credential,
    };

    if (credential->command.count)
        return secret_of_tool(session, &tool);
    int64_t unused;
    AUTO_FREE char *grant =
        decode(session, credential, credential->value ? credential->value : "", &unused, error);

    return grant ? secret_of_value(session, grant, credential->origin, error) : NULL;
}

char *secret_cloud_custom_headers(struct session *session, const struct provider_choice *choice)
{
    const struct provider_credential source = {.headers = choice->custom_headers};
    struct error impossible; /* there is no credential to be wrong */
    int64_t unused;

    return source.headers.count ? decode(session, &source, "", &unused, &impossible) : NULL;
}
