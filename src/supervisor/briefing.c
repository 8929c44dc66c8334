#include "supervisor/briefing.h"

#include <string.h>

static void add_point(struct buf *text, const char *point)
{
    buf_printf(text, "- %s\n", point);
}

static bool is_pod(const struct session *session)
{
    return session->remote && !session_engine(session);
}

static void describe_network(struct buf *text, const struct session *session)
{
    const struct config *config = session->config;

    if (config->network.offline) {
        add_point(text, "There is no network, and none can be opened.");
        return;
    }
    buf_printf(text,
               "- The network reaches %s. A name that does not resolve, or a 403 from "
               "claude-sandbox, is a decision and not a fault: do not retry or look for a way "
               "round. If a message from claude-sandbox says that the user is being asked, the "
               "answer will follow; meanwhile do other work. Otherwise ask the user to run "
               "`claude-sandbox allow --read%s HOST` for downloads, or `claude-sandbox allow HOST` "
               "if you must send something.\n",
               config->profile == PROFILE_OPEN
                   ? "public hosts by name, unless the user has closed them"
                   : "only hosts that the user allowed, most of them for downloads only",
               session->project ? " --project" : "");
    if (!session->brokered)
        return;
    add_point(text, "The user's API key and git tokens are added to your requests outside. What "
                    "you see of them is a placeholder.");
    add_point(text, config->git.push == PUSH_DENY
                        ? "`git push` is refused. Leave your commits for the user to push."
                        : "`git push` and `gh` may wait while the user is asked, so give them your "
                          "longest timeout. If one is rejected, pass the reason on and stop.");
}

static void describe_workspace(struct buf *text, const struct session *session)
{
    const struct config *config = session->config;

    if (session->project->url || config->workspace.clone) {
        add_point(text, "The workspace is a clone of your own, and nothing crosses to or from the "
                        "user while you work. Commit your work: at the end the user gets your "
                        "commits as a branch under `sandbox/`.");
    } else {
        add_point(text, "The workspace is a private copy of the user's folder. Edits and commits "
                        "cross both ways as they happen. Git's config and hooks, and folders such "
                        "as `node_modules` or a venv, stay here.");
        add_point(text, "A change that the user's tools would run unasked (editor, agent or hook "
                        "manager settings, an `.envrc`) works here, but is held until the user "
                        "accepts it, when asked or with `claude-sandbox apply`. So is a commit "
                        "that has one, and a mass deletion. Say so when you make one.");
    }
    if (session->remote)
        add_point(text, "The user's very large ignored files and folders were not sent here. If "
                        "you need one, ask the user to start the sandbox with `--include PATH`.");
}

static void describe_tools(struct buf *text, const struct session *session)
{
    add_point(text, "The root file system is read-only, and `sudo` runs a command as you. "
                    "`apt-get install` works all the same: it unpacks into your home, where "
                    "programs, headers and libraries are found at once. It starts no service, and "
                    "`dpkg -L` shows where the files are. Install anything else into a venv, "
                    "`node_modules` or `~/.local`.");
    add_point(text,
              is_pod(session)
                  ? "This is a Kubernetes pod, so what you install goes when the session ends."
                  : "What you install in your home is there in this project's next session.");
    add_point(text, "`node` and `python` follow an `.nvmrc` or `.python-version` that the project "
                    "had at the start. The usual image has pnpm, yarn, uv and cmake.");
}

/* Under the alias there is no private copy, and none of the shims. */
static void describe_container(struct buf *text, const struct session *session)
{
    add_point(text, "A folder that is mounted from the host is the user's own. Your changes to it "
                    "take effect at once, and nothing keeps the earlier versions.");
    if (!session->spec.writable_root)
        add_point(text, "The root file system is read-only, so `apt-get install` fails unless the "
                        "user starts the sandbox with `--as-root`.");
}

/* Kubernetes has no such option, whatever the spec asks for. */
static bool has_noexec_tmp(const struct session *session)
{
    const struct mount *mount = spec_mount_at(&session->spec, "/tmp");

    return !is_pod(session) && mount && mount->kind == MOUNT_TMPFS && mount->source &&
           strstr(mount->source, "noexec");
}

char *briefing_compose(const struct session *session)
{
    struct buf text = {0};

    buf_add_text(&text, "# You are in a sandbox\n\n");
    describe_network(&text, session);
    if (session->project) {
        describe_workspace(&text, session);
        describe_tools(&text, session);
    } else {
        describe_container(&text, session);
    }
    if (has_noexec_tmp(session))
        buf_printf(&text, "- Programs cannot run from `/tmp`. Use %s.\n",
                   session->project ? "`$TMPDIR`" : "your home");
    add_point(&text, "Commands, lookups and connections are recorded for the user.");
    buf_add_text(&text, buf_text(&session->briefing));
    return buf_take(&text);
}
