#include "workspace/git/command.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "base/process.h"
#include "base/search_path.h"
#include "base/text.h"

#define SYSTEM_PATH "/usr/local/bin:/usr/bin:/bin:/run/current-system/sw/bin"
/* A few bytes of the sandbox's objects can stand for more than the machine's memory. In KiB. */
#define LIMIT_MEMORY "ulimit -d 3145728 2>/dev/null; exec \"$0\" \"$@\""

enum {
    ERRORS_MAX = 16384
};

/* The system's folders come first. project_locate() has said which ones not to trust. */
static char *find_program(const char *name)
{
    AUTO_STRV struct strv folders = {0};

    strv_split(&folders, SYSTEM_PATH, ":");
    STRV_FOREACH(folder, &folders) {
        AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
        if (access(path, X_OK) == 0)
            return TAKE(path);
    }
    char *found = search_path_find(name, &(struct strv){0});
    return found ? found : path_join("/usr/bin", name);
}

static bool is_ours_to_set(const char *variable)
{
    static const char *const names[] = {
        "PATH=",           "GIT_DIR=",       "GIT_WORK_TREE=",        "GIT_INDEX_FILE=",
        "GIT_COMMON_DIR=", "GIT_NAMESPACE=", "GIT_OBJECT_DIRECTORY=", "GIT_DEFAULT_REF_FORMAT=",
        "GIT_CONFIG=",
    };

    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (text_starts(variable, names[i]))
            return true;
    }
    return false;
}

/* Quoted, since git would split the path at a colon. */
static void add_alternate(const char *path, struct strv *env)
{
    AUTO_BUF struct buf quoted = {0};

    for (; *path; path++)
        buf_printf(&quoted, "%s%c", strchr("\"\\", *path) ? "\\" : "", *path);
    strv_printf(env, "GIT_ALTERNATE_OBJECT_DIRECTORIES=\"%s\"", buf_text(&quoted));
}

static void build_environment(const struct git_call *call, struct strv *env)
{
    const char *path = getenv("PATH");

    strv_add(env, "GIT_DEFAULT_REF_FORMAT=files");
    if (call->objects)
        strv_printf(env, "GIT_OBJECT_DIRECTORY=%s", call->objects);
    if (call->alternate)
        add_alternate(call->alternate, env);
    if (call->index)
        strv_printf(env, "GIT_INDEX_FILE=%s", call->index);
    if (call->variable)
        strv_add(env, call->variable);
    if (!call->as_user) {
        strv_add_all(env, WORDS("GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=none", "LC_ALL=C",
                                "GIT_NO_LAZY_FETCH=1", "GIT_NO_REPLACE_OBJECTS=1",
                                "GIT_LITERAL_PATHSPECS=1", "GIT_COMMITTER_NAME=claude-sandbox",
                                "GIT_COMMITTER_EMAIL=claude-sandbox@localhost"));
        strv_add(env, "PATH=" SYSTEM_PATH);
        /* Git dies of a `~/` in the repository's config if it has no home. This one has no files.
         */
        strv_add(env, "HOME=/dev/null");
        return;
    }
    strv_printf(env, "PATH=%s:%s", SYSTEM_PATH, text_is_empty(path) ? "/bin" : path);
    for (char **variable = environ; *variable; variable++) {
        if (!is_ours_to_set(*variable))
            strv_add(env, *variable);
    }
}

static void become_owner(const struct git_call *call, struct strv *argv)
{
    const char *folder = call->git_dir;
    struct stat status;

    if (geteuid() != 0 || !folder || stat(folder, &status) < 0 || status.st_uid == 0)
        return;
    strv_add_owned(argv, find_program("setpriv"));
    strv_printf(argv, "--reuid=%u", status.st_uid);
    strv_printf(argv, "--regid=%u", status.st_gid);
    strv_add(argv, "--clear-groups");
}

/* Appends to `argv` and `env`, which the result borrows. */
static struct process_options prepare(const struct git_call *call, const char *const *arguments,
                                      struct strv *argv, struct strv *env)
{
    if (call->objects)
        strv_add_all(argv, WORDS("/bin/sh", "-c", LIMIT_MEMORY));
    strv_add_owned(argv, find_program("git"));
    /* Before 2.36, git would take "false" for the name of a program to run. */
    strv_add_all(argv, WORDS("-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null"));
    if (call->git_dir)
        strv_printf(argv, "--git-dir=%s", call->git_dir);
    if (call->work_tree)
        strv_printf(argv, "--work-tree=%s", call->work_tree);
    strv_add_all(argv, arguments);
    build_environment(call, env);
    return (struct process_options){
        .argv = strv_array(argv),
        .env = strv_array(env),
        .folder = call->work_tree ? call->work_tree : "/",
    };
}

static const char *command_name(const char *const *arguments)
{
    while (text_equal(*arguments, "-c"))
        arguments += 2;
    return *arguments;
}

int git_run(const struct git_call *call, const char *const *arguments, struct error *error)
{
    AUTO_STRV struct strv argv = {0}, env = {0};
    AUTO_BUF struct buf errors = {.max = ERRORS_MAX}, lines = {0};
    const struct buf *input = call->input ? call->input : &lines;

    for (size_t i = 0; call->lines && i < call->lines->count; i++)
        buf_printf(&lines, "%s\n", call->lines->items[i]);
    if (input->overflowed)
        return error_set(error, "there is too much to hand to git");
    if (call->as_owner)
        become_owner(call, &argv);
    const struct process_options options = prepare(call, arguments, &argv, &env);
    const struct process_io io = {
        .input = input->data,
        .input_length = input->length,
        .output = call->output,
        .errors = &errors,
        .timeout_ms = call->timeout_ms ? call->timeout_ms : GIT_QUICK_MS,
    };
    const int status = process_run(&options, &io, error);
    if (status > 0) {
        const char *said = buf_text(&errors);
        error_set(error, "git %s failed: %.*s", command_name(arguments), (int)strcspn(said, "\n"),
                  said);
    }
    return status;
}

int git_run_attached(const struct git_call *call, int input, const char *const *arguments,
                     struct error *error)
{
    AUTO_STRV struct strv argv = {0}, env = {0};
    const int fds[] = {input, -1, STDERR_FILENO};

    become_owner(call, &argv);
    struct process_options options = prepare(call, arguments, &argv, &env);
    options.fds = fds;
    options.fd_count = ARRAY_SIZE(fds);
    options.foreground = call->as_user; /* it may ask for a password */
    const pid_t child = process_start(&options, error);
    if (child < 0)
        return -1;
    const int status = process_wait(child);
    if (status != 0)
        error_set(error, "git %s failed with status %d", command_name(arguments), status);
    return status;
}

bool git_is_object_name(const char *text)
{
    const size_t digits = strspn(text, "0123456789abcdef");

    return !text[digits] && (digits == 40 || digits == 64);
}
