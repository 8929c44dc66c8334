#include "agent/paths.h"

#include "base/text.h"

/* Images keep a project's own files here, so a dev container's workspace may be linked there. */
static bool is_project_folder(const char *path)
{
    for (const char *const *folder =
             WORDS("/usr/src/", "/usr/app/", "/usr/local/src/", "/usr/local/app/");
         *folder; folder++) {
        if (text_starts(path, *folder))
            return true;
    }
    return false;
}

/* "..", "//" or "/./", in one pass: a review asks this of every exec. */
static bool has_detour(const char *path)
{
    for (const char *at = path; *at; at++) {
        if (*at == '/' ? at[1] == '/' || (at[1] == '.' && at[2] == '/')
                       : *at == '.' && at[1] == '.')
            return true;
    }
    return false;
}

/* A sandbox without a project has no shims, so its entrypoint writes the hook itself. */
bool agent_is_git_hook(const char *path)
{
    return text_in(path, WORDS("/run/claude-sandbox/tools/git/git", (INSIDE_AGENT_POLICY "/git")));
}

bool agent_is_system_path(const char *path)
{
    if (text_starts(path, "/usr/") || text_starts(path, "/bin/") || text_starts(path, "/sbin/"))
        return !has_detour(path) && !is_project_folder(path);
    return agent_is_git_hook(path);
}
