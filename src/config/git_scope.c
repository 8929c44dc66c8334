#include "config/git_scope.h"

#include "protocol/git_endpoint.h"

static void add_repository(struct git_scope *scope, const char *url)
{
    AUTO_FREE char *spelling = git_remote_spelling_of_url(url);

    if (spelling)
        strv_add_unique(&scope->repositories, spelling);
}

void git_scope_init(struct git_scope *scope, const struct config *config,
                    const struct strv *remotes)
{
    struct git_remote remote;

    *scope = (struct git_scope){.graphql = config->git.graphql};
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
        if (git_remote_parse(url, &remote) && git_scope_has_host(scope, remote.host, remote.port))
            add_repository(scope, url);
    }
}
