#include "supervisor/host_programs.h"

#include <string.h>

#include "base/search_path.h"
#include "base/text.h"
#include "session/reach.h"

void host_programs_list_writable(const struct launch *launch, struct strv *folders)
{
    reach_list(&launch->spec, launch->project, REACH_WRITE, folders);
    /* The engine is reached before these are in the spec. */
    config_list_writable_mounts(launch->config, folders);
}

/* Commands run in "/", so only an absolute word can name such a file, or a link that is on PATH. */
static int check_command(const struct strv *writable, const struct strv *command, const char *key,
                         struct error *error)
{
    const bool is_bare = command->count > 0 && !strchr(command->items[0], '/');
    AUTO_FREE char *found = is_bare ? search_path_find_any(command->items[0]) : NULL;

    STRV_FOREACH(given, command) {
        const char *word = found && given == command->items[0] ? found : given;

        if (*word == '/' && !search_path_is_trusted(word, writable))
            return error_set(error,
                             "%s would run on the host with %s, which the sandbox can change; "
                             "move it out of the workspace and of writable mounts",
                             key, word);
    }
    return 0;
}

int host_programs_secure(const struct launch *launch, struct error *error)
{
    const struct config *config = launch->config;
    AUTO_STRV struct strv writable = {0};

    host_programs_list_writable(launch, &writable);
    search_path_trim(&writable);
    for (size_t i = 0; i < config->credentials.count; i++) {
        if (check_command(&writable, &config->credentials.items[i].source.command, "credentials",
                          error) < 0)
            return -1;
    }
    if (check_command(&writable, &config->git.read_token.command, "git.read_token", error) < 0 ||
        check_command(&writable, &config->git.write_token.command, "git.write_token", error) < 0)
        return -1;
    return check_command(&writable, &config->monitor.command, "monitor.command", error);
}
