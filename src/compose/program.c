#include "compose/program.h"

#include <errno.h>
#include <seccomp.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/confine.h"
#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "base/search_path.h"
#include "base/text.h"
#include "base/thread.h"

#define PROGRAM_NAME "docker-compose"
#define ALTERNATIVE "or write the services under `services` in your config"

enum {
    TIMEOUT_MS = 20000,
    MEMORY_MAX = 512 << 20, /* a few lines of YAML's aliases can expand to any size */
};

struct confined_call {
    const struct compose_call *call;
    struct error *error;
    int status;
};

/* Where Docker's client looks for plugins, in its order. Run directly, one needs no client. */
static void list_folders(struct strv *folders)
{
    const char *own = getenv("DOCKER_CONFIG"), *search = getenv("PATH");

    if (text_is_empty(own))
        strv_printf(folders, "%s/.docker/cli-plugins", path_home());
    else
        strv_printf(folders, "%s/cli-plugins", own);
    strv_add_all(folders,
                 WORDS("/usr/local/lib/docker/cli-plugins", "/usr/local/libexec/docker/cli-plugins",
                       "/usr/lib/docker/cli-plugins", "/usr/libexec/docker/cli-plugins"));
    strv_split(folders, search ? search : "", ":");
}

char *compose_program_find(const struct strv *untrusted, struct error *error)
{
    AUTO_STRV struct strv folders = {0};

    list_folders(&folders);
    STRV_FOREACH(folder, &folders) {
        AUTO_FREE char *path = path_join(folder, PROGRAM_NAME);
        AUTO_FREE char *real = realpath(path, NULL);

        if (real && search_path_is_trusted(path, untrusted) && !file_is_folder(real) &&
            access(real, X_OK) == 0)
            return TAKE(real);
    }
    error_set(
        error,
        "Docker Compose is not installed; install its plugin (version 2 or later), " ALTERNATIVE);
    return NULL;
}

static int refuse_sockets(struct error *error)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    int failure =
        filter ? seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(socket), 0) : -ENOMEM;

    if (!failure)
        failure = seccomp_load(filter);
    seccomp_release(filter);
    errno = -failure;
    return failure ? error_errno(error, "cannot keep Compose off the network") : 0;
}

static int confine(const struct compose_call *call, struct error *error)
{
    const struct confine_paths paths = {
        .readable = WORDS(call->folder, "/etc/ld.so.cache"),
        .runnable = WORDS(call->program, "/lib", "/lib64", "/usr/lib", "/usr/lib64", "/nix/store"),
        .writable = WORDS("/dev/null"),
    };
    const int confined = confine_files(&paths, error);

    if (confined == 0)
        return error_set(error, "this kernel has no Landlock, which keeps a Compose file from your "
                                "other files; turn it on (Linux 5.13), " ALTERNATIVE);
    return confined < 0 ? -1 : refuse_sockets(error);
}

/* Both restrictions hold for the thread that asks for them, and for its children. */
static void *run_confined(void *context)
{
    struct confined_call *confined = context;
    const struct compose_call *call = confined->call;
    AUTO_STRV struct strv argv = {0};

    strv_add(&argv, PROGRAM_NAME);
    strv_add_all(&argv, strv_array(call->arguments));
    const struct process_options options = {.argv = strv_array(&argv),
                                            .program = call->program,
                                            .env = strv_array(call->env),
                                            .folder = call->folder};
    const struct process_io io = {.output = call->output,
                                  .errors = call->errors,
                                  .timeout_ms = TIMEOUT_MS,
                                  .memory_max = MEMORY_MAX};

    if (confine(call, confined->error) == 0)
        confined->status = process_run(&options, &io, confined->error);
    return NULL;
}

int compose_program_run(const struct compose_call *call, struct error *error)
{
    struct confined_call confined = {call, error, -1};
    pthread_t thread;

    if (thread_start(&thread, run_confined, &confined) < 0)
        return error_errno(error, "cannot run %s", call->program);
    pthread_join(thread, NULL);
    return confined.status;
}
