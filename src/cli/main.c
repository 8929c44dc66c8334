#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/path.h"
#include "base/say.h"
#include "base/status.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/help.h"

/* Otherwise a file that we open could become stdout, and receive the sandbox's output. */
static int fill_standard_descriptors(struct error *error)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            return error_errno(error, "cannot open /dev/null");
    }
    return 0;
}

static const struct command *find_command(const char *name, struct error *error)
{
    AUTO_STRV struct strv names = {0};

    for (const struct command *const *command = command_table; *command; command++) {
        if (text_equal((*command)->name, name))
            return *command;
        if ((*command)->group != GROUP_INTERNAL)
            strv_add(&names, (*command)->name);
    }
    const char *near = text_closest(name, strv_array(&names));
    if (*name == '-')
        error_set(error, "the command comes first, as in `claude-sandbox run %s`", name);
    else if (near)
        error_set(error, "unknown command \"%s\" (did you mean \"%s\"?)", name, near);
    else
        error_set(error, "unknown command \"%s\" (see `claude-sandbox --help`)", name);
    return NULL;
}

static int run_command(const char *name, const char *const *arguments, struct error *error)
{
    __attribute__((cleanup(invocation_free))) struct invocation call = {0};
    const struct command *command = find_command(name, error);

    if (!command || invocation_parse(&call, command, arguments, error) < 0)
        return -1;
    if (!invocation_has(&call, option_help.name))
        return command->run(&call, error);
    help_print_command(command);
    return 0;
}

static int run_help(const char *name, struct error *error)
{
    if (!name || text_in(name, WORDS("help", "--help", "-h", "version"))) {
        help_print_overview();
        return 0;
    }
    const struct command *command = find_command(name, error);
    if (!command)
        return -1;
    help_print_command(command);
    return 0;
}

static int dispatch(const char *const *argv, struct error *error)
{
    if (text_equal(path_name(argv[0]), "docker"))
        return run_command("docker", argv + 1, error);
    if (!argv[1]) {
        help_print_overview();
        return STATUS_ERROR;
    }
    if (text_in(argv[1], WORDS("help", "--help", "-h")))
        return run_help(argv[2], error);
    if (text_in(argv[1], WORDS("version", "--version"))) {
        puts("claude-sandbox " VERSION);
        return 0;
    }
    return run_command(argv[1], argv + 2, error);
}

int main(int argc, char **argv)
{
    struct error error = {0};

    if (argc < 1)
        return STATUS_ERROR;
    json_init();
    int status = fill_standard_descriptors(&error);
    if (status == 0)
        status = dispatch((const char *const *)argv, &error);
    if (status == 0 && (fflush(stdout) != 0 || ferror(stdout)))
        status = error_errno(&error, "cannot write the output");
    if (status >= 0)
        return status;
    say("%s", error.text);
    return STATUS_ERROR;
}
