#include "config/git_scope.h"

#include "protocol/git_endpoint.h"

static void add_repository(struct git_scope *scope, const char *url)
{
    AUTO_FREE char *spelling = git_remote_spelling_of_url(url);

    if (spelling)
        strv_add_unique(&scope->repositories, spelling);
}

/* Any public service is, unless the user has opened it in a way that brokering would undo. */
static bool is_ours_to_broker(const struct config *config, const struct git_remote *remote)
{
    STRV_FOREACH(rule, &config->network.allow) {
        if (git_scope_rule_covers(rule, remote->host, PORT_HTTPS))
            return false;
    }
    for (size_t i = 0; i < config->credentials.count; i++) {
        if (git_scope_rule_covers(config->credentials.items[i].host, remote->host, PORT_HTTPS))
            return false;
    }
    return config->profile != PROFILE_OPEN && git_service_of_host(remote->host) &&
           remote->port == PORT_HTTPS;
}

void git_scope_init(struct git_scope *scope, const struct config *config,
                    const struct strv *remotes)
{
    struct git_remote remote;

    *scope = (struct git_scope){0};
    strv_add_all(&scope->hosts, github_hosts);
    STRV_FOREACH(host, &config->git.hosts)
        strv_add_unique(&scope->hosts, host);

    STRV_FOREACH(url, &config->git.repositories) {
        if (!git_remote_parse(url, &remote))
            continue;
        if (!git_scope_has_host(scope, remote.host, remote.port))
            strv_add_owned(&scope->hosts, git_remote_authority(remote.host, remote.port));
        add_repository(scope, url);
    }
    if (!remotes)
        return;
    STRV_FOREACH(url, remotes) {
        if (!git_remote_parse(url, &remote))
            continue;
        if (!git_scope_has_host(scope, remote.host, remote.port) &&
            is_ours_to_broker(config, &remote))
            strv_add(&scope->hosts, remote.host);
        if (git_scope_has_host(scope, remote.host, remote.port))
            add_repository(scope, url);
    }
}
