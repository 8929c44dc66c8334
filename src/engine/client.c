#include "engine/client.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "base/process.h"
#include "base/search_path.h"
#include "base/text.h"

static bool is_another_program(const char *path)
{
    AUTO_FREE char *real = realpath(path, NULL);
    struct stat it, ours;

    if (!real || stat(real, &it) < 0 || !S_ISREG(it.st_mode) || access(real, X_OK) < 0 ||
        text_equal(path_name(real), "claude-sandbox"))
        return false;
    return stat("/proc/self/exe", &ours) < 0 || it.st_dev != ours.st_dev ||
           it.st_ino != ours.st_ino;
}

/* The first item says whose list it is: the real docker's plugins must start afresh. */
void engine_client_tried(struct strv *tried)
{
    const char *list = getenv(ENGINE_CLIENT_TRIED);
    AUTO_FREE char *ours = xasprintf("%d", getpid());
    AUTO_FREE char *parents = xasprintf("%d", getppid());

    strv_split(tried, list ? list : "", ":");
    if (!text_in(strv_array(tried)[0], WORDS(ours, parents)))
        strv_free(tried);
    if (tried->count == 0)
        strv_add(tried, ours);
    else
        alloc_replace(&tried->items[0], ours);
}

char *engine_client_find(void)
{
    const char *search = getenv("PATH");
    AUTO_STRV struct strv folders = {0};
    AUTO_STRV struct strv tried = {0};

    engine_client_tried(&tried);
    strv_split(&folders, search ? search : "/usr/local/bin:/usr/bin:/bin", ":");
    STRV_FOREACH(folder, &folders) {
        AUTO_FREE char *path = path_join(folder, "docker");
        if (!strv_contains(&tried, path) && is_another_program(path) && !search_path_avoids(path))
            return TAKE(path);
    }
    return NULL;
}

bool engine_client_command(const struct engine *engine, const char *subcommand, struct strv *argv)
{
    char *client = engine_client_find();

    if (!client)
        return false;
    strv_add_owned(argv, client);
    strv_add(argv, "--host");
    strv_printf(argv, "unix://%s", engine->socket_path);
    strv_add(argv, subcommand);
    return true;
}

void engine_client_drop_tls(struct strv *env)
{
    for (size_t i = env->count; i-- > 0;) {
        if (text_starts(env->items[i], "DOCKER_TLS=") ||
            text_starts(env->items[i], "DOCKER_TLS_VERIFY="))
            strv_remove_at(env, i);
    }
}

pid_t engine_client_start(const struct strv *argv, const struct strv *env, const int streams[3],
                          struct error *error)
{
    AUTO_STRV struct strv variables = {0};

    strv_add_all(&variables, env ? strv_array(env) : (const char *const *)environ);
    engine_client_drop_tls(&variables);
    const struct process_options options = {.argv = strv_array(argv),
                                            .env = strv_array(&variables),
                                            .folder = "/",
                                            .fds = streams,
                                            .fd_count = 3,
                                            .foreground = true};

    return process_start(&options, error);
}
