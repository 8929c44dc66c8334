#include "supervisor/container_files.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/entrypoint.h"
#include "agent/sign_in.h"
#include "agent/user_setup.h"
#include "base/asset.h"
#include "base/digest.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "remote/remote.h"
#include "supervisor/briefing.h"
#include "supervisor/container_locale.h"
#include "supervisor/init_channel.h"
#include "supervisor/registry.h"

static int share_text(struct session *session, const char *name, const char *text,
                      struct error *error)
{
    return session_share_file(session, name, text, strlen(text), 0644, error);
}

/* Shares a text, and mounts it over the image's /etc/NAME unless the user mounted their own. */
static int replace_in_etc(struct session *session, const char *name, const char *text,
                          struct error *error)
{
    AUTO_FREE char *source = path_join(session->shared_folder, name);
    AUTO_FREE char *target = path_join("/etc", name);

    if (!spec_mount_at(&session->spec, target))
        spec_mount(&session->spec, MOUNT_BIND, source, target, true);
    return share_text(session, name, text, error);
}

/*
 * An image's links and volumes can lead any path that it knows to a program of its own, so the
 * container starts init by a second name, which no image can have a file for.
 */
static int share_init(struct session *session, struct error *error)
{
    const struct asset *init = asset_init(NULL);
    AUTO_FREE char *name = xasprintf("init-%s", digest_random(16).hex);
    AUTO_FREE char *usual = path_join(session->shared_folder, "init");
    AUTO_FREE char *unforeseen = path_join(session->shared_folder, name);
    AUTO_FREE char *proof = path_join(session->folder, INIT_SOCKET_FOLDER "/" WIRE_SOCKET_PROOF);

    strv_add_owned(&session->spec.entrypoint, path_join(INSIDE_SHARED, name));
    if (session->remote) {
        for (const char *const *path = WORDS(usual, proof, unforeseen); *path; path++)
            remote_link_init(session->remote, *path);
        return 0;
    }
    if (session_share_file(session, "init", init->data, init->size, 0755, error) < 0)
        return -1;
    if (link(usual, proof) < 0)
        return error_errno(error, "cannot create %s", proof);
    /* Not a symbolic link, which a mount at the usual name would cover too. */
    return link(usual, unforeseen) < 0 ? error_errno(error, "cannot create %s", unforeseen) : 0;
}

static int provide_init(struct session *session, struct error *error)
{
    AUTO_FREE char *link = path_join(session->folder, INIT_SOCKET_FOLDER);
    AUTO_FREE char *state = path_state(NULL);
    struct spec *spec = &session->spec;

    /* Init may be any user. Only the container can reach this, as the folder above is private. */
    if (mkdir(link, 0700) < 0 || chmod(link, 0777) < 0)
        return error_errno(error, "cannot create %s", link);
    if (session->remote) {
        remote_share(session->remote, &(struct remote_share){.source = link, .empty_mode = 0777});
        remote_share(session->remote, &(struct remote_share){.source = session->shared_folder});
    }
    spec_mount(spec, MOUNT_BIND, link, WIRE_SOCKET_FOLDER, false);
    spec_mount(spec, MOUNT_BIND, session->shared_folder, INSIDE_SHARED, true);
    strv_printf(&spec->labels, REGISTRY_SESSION_LABEL "=%s", session->id);
    strv_printf(&spec->labels, REGISTRY_STATE_LABEL "=%s", state);
    spec->seccomp_file = path_join(session->shared_folder, "seccomp.json");
    if (share_text(session, "seccomp.json", spec->seccomp, error) < 0)
        return -1;
    return share_init(session, error);
}

static int provide_names(struct session *session, const char *more_hosts, struct error *error)
{
    struct spec *spec = &session->spec;

    if (!spec->hostname)
        spec->hostname = xstrdup("sandbox");
    /* Node's reports look up the name of each socket's peer, which is the gateway. */
    AUTO_FREE char *hosts =
        xasprintf("127.0.0.1 localhost %s\n::1 localhost\n127.77.0.0 claude-sandbox\n%s",
                  spec->hostname, more_hosts);
    if (replace_in_etc(session, "hosts", hosts, error) < 0)
        return -1;
    return replace_in_etc(session, "resolv.conf", "nameserver " WIRE_RESOLVER "\n", error);
}

static int provide_user(struct session *session, struct error *error)
{
    const char *ids = session->spec.user;
    /* First, so that the name is the agent's even where the id is root's. */
    AUTO_FREE char *users =
        xasprintf(AGENT_USER ":x:%s:" AGENT_FULL_NAME ":" INSIDE_HOME ":/bin/bash\n"
                             "root:x:0:0:root:/root:/bin/sh\n"
                             "nobody:x:65534:65534:nobody:/nonexistent:/bin/false\n",
                  ids);
    AUTO_FREE char *groups = xasprintf(AGENT_USER ":x:%s:\nroot:x:0:\ntty:x:5:\nnogroup:x:65534:\n",
                                       strchr(ids, ':') + 1);

    if (replace_in_etc(session, "passwd", users, error) < 0)
        return -1;
    return replace_in_etc(session, "group", groups, error);
}

/* A folder in the state folder, private above and the sandbox's user's own. */
static int make_owned(const struct session *session, const char *path, struct error *error)
{
    if (file_make_folders(path, 0700, error) < 0)
        return -1;
    if (getuid() == 0 && chown(path, session->owner.uid, session->owner.gid) < 0)
        return error_errno(error, "cannot hand %s to the workspace's owner", path);
    return 0;
}

static int provide_home(struct session *session, struct error *error)
{
    const struct project *project = session->project;
    AUTO_FREE char *temporary = path_join(INSIDE_TMPDIR, session->id);

    session->sign_in_folder = agent_sign_in_folder(session->config, project->state);
    agent_mount_sign_in(&session->spec, session->sign_in_folder);
    spec_set_env(&session->spec, "TMPDIR", temporary);
    if (make_owned(session, project->home, error) < 0 ||
        make_owned(session, session->sign_in_folder, error) < 0 ||
        file_make_folders_beneath(project->home, path_below(INSIDE_AGENT_CONFIG, INSIDE_HOME),
                                  session->owner, error) < 0)
        return -1;
    return file_make_folders_beneath(project->home, path_below(temporary, INSIDE_HOME),
                                     session->owner, error);
}

/* Its home is one that no agent has ever been in. */
static int provide_sign_in_home(struct session *session, struct error *error)
{
    AUTO_FREE char *home = sign_in_home(session->sign_in_folder);

    agent_mount_sign_in(&session->spec, session->sign_in_folder);
    spec_mount(&session->spec, MOUNT_BIND, home, INSIDE_HOME, false);
    if (make_owned(session, home, error) < 0 ||
        make_owned(session, session->sign_in_folder, error) < 0 ||
        file_make_folders_beneath(home, path_below(INSIDE_AGENT_CONFIG, INSIDE_HOME),
                                  session->owner, error) < 0)
        return -1;
    return provide_user(session, error);
}

static bool is_present_beneath(const char *root, const char *path)
{
    AUTO_CLOSE int folder = open(root, O_PATH | O_CLOEXEC);
    AUTO_CLOSE int found = file_open_beneath(folder, path, O_PATH, 0);

    return found >= 0;
}

/* Left to the engine, a missing mount point would be root's, and a link would be followed. */
static int make_mount_point_in_home(const struct session *session, const struct mount *mount,
                                    struct error *error)
{
    const char *home = session->project->home;
    const char *path = path_below(mount->target, INSIDE_HOME);

    if (!path || is_present_beneath(home, path))
        return 0;
    if (!spec_mount_is_file(mount))
        return file_make_folders_beneath(home, path, session->owner, error);

    AUTO_FREE char *parent = path_parent(path);
    if (file_make_folders_beneath(home, parent, session->owner, error) < 0)
        return -1;
    AUTO_CLOSE int root = open(home, O_PATH | O_CLOEXEC);
    AUTO_CLOSE int file = file_open_beneath(root, path, O_RDONLY | O_CREAT, 0644);
    if (file >= 0 && fd_give(file, session->owner) == 0)
        return 0;
    return error_errno(error, "cannot make the mount point %s/%s", home, path);
}

static const char *remark_on(const struct mount *mount)
{
    if (!mount->on_engine)
        return mount->read_only ? " (read-only)" : "";
    return mount->read_only ? " (the engine's, read-only)" : " (the engine's)";
}

/* At this point the spec has the user's mounts, and none of the features'. */
static int prepare_mounts(struct session *session, struct error *error)
{
    const struct project *project = session->project;

    for (size_t i = 0; i < session->spec.mount_count; i++) {
        const struct mount *mount = &session->spec.mounts[i];

        if (mount->kind == MOUNT_BIND && mount->read_only &&
            !path_below(mount->target, INSIDE_AGENT_CONFIG))
            strv_add(&session->exposed, mount->source);
        if (mount->kind != MOUNT_TMPFS && (!project || !text_equal(mount->target, INSIDE_HOME)))
            session_note(session, "mounts", "%s at %s%s",
                         mount->source ? mount->source : "a volume", mount->target,
                         remark_on(mount));
        if (project && make_mount_point_in_home(session, mount, error) < 0)
            return -1;
    }
    return 0;
}

static void note_user_variables(struct session *session)
{
    STRV_FOREACH(variable, &session->config->env) {
        AUTO_FREE char *name = NULL;
        const char *value = config_variable(variable, &name);
        session_note(session, "env", "%s%s", name, value ? "" : " (not set on the host)");
    }
}

static void add_user_variables(struct session *session)
{
    STRV_FOREACH(variable, &session->config->env) {
        AUTO_FREE char *name = NULL;
        const char *value = config_variable(variable, &name);

        if (value)
            spec_set_env(&session->spec, name, value);
    }
}

int container_files_prepare(struct session *session, const struct launch *launch,
                            struct error *error)
{
    note_user_variables(session);
    if (session->project && make_owned(session, session->project->home, error) < 0)
        return -1;
    if (prepare_mounts(session, error) < 0 || provide_init(session, error) < 0 ||
        provide_names(session, buf_text(&launch->extras.hosts), error) < 0)
        return -1;
    if (session->project && (provide_user(session, error) < 0 || provide_home(session, error) < 0))
        return -1;
    if (!session->project && session->sign_in_folder && provide_sign_in_home(session, error) < 0)
        return -1;
    session_git_config(session, "include.path", "/etc/gitconfig");
    add_user_variables(session);
    return session->project ? container_locale_provide(session, error) : 0;
}

static int install_user_setup(struct session *session, struct user_setup *setup,
                              const char *const *folders, struct error *error)
{
    AUTO_FREE char *first_state = entrypoint_claude_state(folders);
    const struct user_setup_report *report =
        user_setup_install(setup, &session->spec, first_state, error);

    if (!report)
        return -1;
    AUTO_FREE char *brought = strv_join(&report->brought, ", ");
    AUTO_STRV struct strv left_out = {0};
    if (*brought) {
        session_note(session, "set-up", "%s", brought);
        session_brief(session,
                      "The user's own files in ~/.claude are copies, without secrets. A "
                      "change to one does not reach the user, and lasts until the next start.");
    }
    STRV_FOREACH(item, &report->left_out)
        strv_add_unique(&left_out, item);
    STRV_FOREACH(item, &left_out)
        session_note(session, "left out", "%s", item);
    if (report->may_sign_in)
        agent_keep_mcp_sign_ins(&session->spec);
    return 0;
}

int container_files_complete(struct session *session, const struct launch *launch,
                             struct error *error)
{
    const struct project *project = session->project;
    const struct launch_extras *extras = &launch->extras;
    struct spec *spec = &session->spec;

    if (project)
        alloc_replace(&spec->workdir, project->inside_workdir);
    if (project || session->brokered)
        spec_set_env(spec, "GIT_CONFIG_SYSTEM", INSIDE_SHARED "/gitconfig");
    /* Once more, since the user's word outranks a feature's. */
    add_user_variables(session);
    if (share_text(session, "gitconfig", buf_text(&session->git_config), error) < 0 ||
        (extras->passwd.data &&
         replace_in_etc(session, "passwd", extras->passwd.data, error) < 0) ||
        (extras->group.data && replace_in_etc(session, "group", extras->group.data, error) < 0))
        return -1;
    if (!launch->entrypoint)
        return 0;

    const char *const *folders =
        WORDS(spec->workdir ? spec->workdir : "/workspace", project ? project->inside_root : NULL);
    if (launch->user_setup && install_user_setup(session, launch->user_setup, folders, error) < 0)
        return -1;
    AUTO_FREE char *briefing = briefing_compose(session);
    AUTO_FREE char *script = entrypoint_generate(folders, briefing);
    /* The runtime copies the mode of the image's folder, so it is the owner that lets hooks in. */
    const bool numbered = spec->user && isdigit((unsigned char)*spec->user);
    AUTO_FREE char *options = xasprintf("rw,exec,nosuid,nodev,mode=1777,size=1m,uid=%lu",
                                        numbered ? strtoul(spec->user, NULL, 10) : AGENT_IMAGE_UID);
    spec_mount(spec, MOUNT_TMPFS, options, INSIDE_AGENT_POLICY, false);
    return share_text(session, path_name(WIRE_ENTRYPOINT_PATH), script, error);
}

/* Each session has its own TMPDIR. Those of sessions that died go now too. */
void container_files_remove(const struct session *session)
{
    AUTO_CLOSE int home = session->project ? open(session->project->home, O_PATH | O_CLOEXEC) : -1;
    AUTO_CLOSE int all =
        file_open_beneath(home, path_below(INSIDE_TMPDIR, INSIDE_HOME), O_RDONLY | O_DIRECTORY, 0);
    AUTO_STRV struct strv ids = {0};

    if (session->folder)
        file_remove_tree(AT_FDCWD, session->shared_folder);
    if (all < 0 || fd_list(all, &ids) < 0)
        return;
    STRV_FOREACH(id, &ids) {
        if (text_equal(id, session->id) || !registry_is_live(id))
            file_remove_tree(all, id);
    }
}
