#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/search_path.h"
#include "base/status.h"

/* Goes by way of spare numbers, so that placing one descriptor never overwrites another. */
static void plan_descriptors(posix_spawn_file_actions_t *plan,
                             const struct process_options *options)
{
    const int count = options->fd_count > 3 ? (int)options->fd_count : 3;
    int spare = count;

    for (size_t i = 0; i < options->fd_count; i++) {
        if (options->fds[i] >= spare)
            spare = options->fds[i] + 1;
    }
    for (int i = 0; i < count; i++) {
        if ((size_t)i < options->fd_count && options->fds[i] >= 0)
            posix_spawn_file_actions_adddup2(plan, options->fds[i], spare + i);
        else
            posix_spawn_file_actions_addopen(plan, spare + i, "/dev/null", O_RDWR, 0);
    }
    for (int i = 0; i < count; i++)
        posix_spawn_file_actions_adddup2(plan, spare + i, i);
    posix_spawn_file_actions_addclosefrom_np(plan, count);
}

static void plan_signals(posix_spawnattr_t *attributes, bool foreground)
{
    sigset_t signals;

    sigemptyset(&signals);
    posix_spawnattr_setsigmask(attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(attributes, &signals);
    posix_spawnattr_setflags(attributes, (short)(POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                                 (foreground ? 0 : POSIX_SPAWN_SETSID)));
}

pid_t process_start(const struct process_options *options, struct error *error)
{
    /* posix_spawn's prototype predates const; it changes neither array. */
    const union {
        const char *const *given;
        char *const *passed;
    } argv = {options->argv}, env = {options->env};
    AUTO_FREE char *program =
        search_path_resolve(options->program ? options->program : options->argv[0]);
    posix_spawn_file_actions_t plan;
    posix_spawnattr_t attributes;
    pid_t child;

    if (!program) {
        errno = ENOENT;
        return error_errno(error, "cannot run %s", options->argv[0]);
    }
    posix_spawn_file_actions_init(&plan);
    posix_spawnattr_init(&attributes);
    plan_descriptors(&plan, options);
    plan_signals(&attributes, options->foreground);
    if (options->folder)
        posix_spawn_file_actions_addchdir_np(&plan, options->folder);
    const int failure =
        /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): it cannot follow the union */
        posix_spawnp(&child, program, &plan, &attributes, argv.passed,
                     options->env ? env.passed : environ);
    posix_spawn_file_actions_destroy(&plan);
    posix_spawnattr_destroy(&attributes);
    errno = failure;
    return failure ? error_errno(error, "cannot run %s", options->argv[0]) : child;
}

int process_status(int wait_status)
{
    return WIFSIGNALED(wait_status) ? STATUS_SIGNALLED + WTERMSIG(wait_status)
                                    : WEXITSTATUS(wait_status);
}

int process_wait(pid_t child)
{
    int wait_status;

    while (waitpid(child, &wait_status, 0) < 0) {
        if (errno != EINTR)
            return STATUS_ERROR;
    }
    return process_status(wait_status);
}

int process_input(const char *bytes, size_t count)
{
    AUTO_CLOSE int fd = memfd_create("input", MFD_CLOEXEC);

    if (fd < 0 || fd_write_all(fd, bytes, count) < 0 || lseek(fd, 0, SEEK_SET) < 0)
        return -1;
    return fd_take(&fd);
}

sigset_t process_ending_set(void)
{
    sigset_t ending;

    sigemptyset(&ending);
    sigaddset(&ending, SIGINT);
    sigaddset(&ending, SIGTERM);
    sigaddset(&ending, SIGHUP);
    sigaddset(&ending, SIGQUIT);
    return ending;
}

bool process_is_ending_signal(int signal)
{
    const sigset_t ending = process_ending_set();

    return sigismember(&ending, signal) == 1;
}

int process_ending_signals(void)
{
    const sigset_t ending = process_ending_set();

    return signalfd(-1, &ending, SFD_CLOEXEC);
}

static const char interrupted[] = "was interrupted";

/* Reads both pipes to their ends. Returns NULL, or why it gave up. */
static const char *collect(int output, int errors, const struct process_io *io)
{
    AUTO_CLOSE int signals = io->interruptible ? process_ending_signals() : -1;
    struct pollfd pipes[] = {{output, POLLIN, 0}, {errors, POLLIN, 0}, {signals, POLLIN, 0}};
    struct buf *const targets[] = {io->output, io->errors};
    struct buf sink = {.overflowed = true}; /* keeps nothing */
    const int64_t deadline = clock_ms() + io->timeout_ms;

    while (pipes[0].fd >= 0 || pipes[1].fd >= 0) {
        const int64_t left = deadline - clock_ms();
        if (io->timeout_ms && left <= 0)
            return "took too long";
        if (poll(pipes, ARRAY_SIZE(pipes), io->timeout_ms ? (int)left : -1) <= 0)
            continue;
        if (pipes[2].revents)
            return interrupted;
        for (size_t i = 0; i < ARRAY_SIZE(targets); i++) {
            if (pipes[i].revents && fd_read_some(pipes[i].fd, targets[i] ? targets[i] : &sink) <= 0)
                pipes[i].fd = -1;
        }
        if (io->output && io->output->overflowed)
            return "printed too much";
    }
    return NULL;
}

static int open_pipe(int *reading, int *writing)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    *reading = ends[0];
    *writing = ends[1];
    return 0;
}

int process_run(const struct process_options *options, const struct process_io *io,
                struct error *error)
{
    AUTO_CLOSE int input = io->input ? process_input(io->input, io->input_length) : -1;
    AUTO_CLOSE int output = -1, child_output = -1, errors = -1, child_errors = -1;

    if ((io->input && input < 0) || open_pipe(&output, &child_output) < 0 ||
        open_pipe(&errors, &child_errors) < 0)
        return error_errno(error, "cannot run %s", options->argv[0]);

    const int fds[] = {input, child_output, child_errors};
    struct process_options piped = *options;
    piped.fds = fds;
    piped.fd_count = ARRAY_SIZE(fds);
    const pid_t child = process_start(&piped, error);
    if (child < 0)
        return -1;
    fd_close(&child_output);
    fd_close(&child_errors);
    if (io->memory_max)
        prlimit(child, RLIMIT_DATA, &(struct rlimit){io->memory_max, io->memory_max}, NULL);

    const char *trouble = collect(output, errors, io);
    if (trouble)
        kill(options->foreground ? child : -child, SIGKILL);
    const int status = process_wait(child);
    if (!trouble)
        return status;
    error_set(error, "%s %s", options->argv[0], trouble);
    error->code = trouble == interrupted ? EINTR : 0;
    return -1;
}
