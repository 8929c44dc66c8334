#include "client/client.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/process.h"
#include "base/say.h"
#include "base/status.h"
#include "client/attendance.h"
#include "terminal/terminal.h"

/* The controlling one hangs up on a job too, wherever its streams lead. */
static bool has_terminal(void)
{
    AUTO_CLOSE int controlling = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    return controlling >= 0 || isatty(STDIN_FILENO) || isatty(STDOUT_FILENO) ||
           isatty(STDERR_FILENO);
}

/* All that we have opened ourselves would close on exec, and so none that we were given would. */
static void list_inherited(struct strv *inherited)
{
    AUTO_CLOSE int folder = open("/proc/self/fd", O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRV struct strv numbers = {0};

    fd_list(folder, &numbers);
    STRV_FOREACH(number, &numbers) {
        const int fd = (int)strtol(number, NULL, 10);

        if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0)
            strv_add(inherited, number);
    }
}

/* Until the command starts and the relay takes over, the launcher's death is the supervisor's. */
static int supervise(struct launch *launch, pid_t launcher, int socket, struct error *error)
{
    AUTO_STRV struct strv inherited = {0};

    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != launcher)
        _exit(STATUS_ERROR);
    launch->has_client = true;
    launch->client = socket;
    list_inherited(&inherited);
    launch->inherited = &inherited;
    const int status = launch_run(launch, error);
    launch->inherited = NULL;
    return status;
}

/* Its exit status is the session's, and once it has one, nothing of the session is left. */
static int await_supervisor(const struct attendance *attendance, struct error *error)
{
    int status;

    while (waitpid(attendance->supervisor, &status, 0) < 0) {
        if (errno != EINTR)
            return attendance->outcome == ATTENDANCE_OVER
                       ? attendance->status
                       : error_errno(error, "cannot wait for the supervisor");
    }
    /* Early in a launch such a signal ends it at once, and whoever sent one needs no telling. */
    if (WIFSIGNALED(status) && (attendance->started || !process_is_ending_signal(WTERMSIG(status))))
        say("the supervisor died of SIG%s, and the sandbox with it",
            sigabbrev_np(WTERMSIG(status)));
    return process_status(status);
}

static int attend(struct attendance *attendance, const struct launch *launch, struct error *error)
{
    if (attendance_run(attendance, error) < 0)
        return -1;
    if (attendance->outcome != ATTENDANCE_LEFT) {
        const int status = await_supervisor(attendance, error);
        return attendance_final_status(attendance, status, error);
    }
    if (!attendance->background || attendance->status != 0)
        return attendance->status;
    if (!launch->quiet)
        say("it runs in the background; to see it: claude-sandbox attach %s",
            attendance->end.session);
    puts(attendance->end.session);
    return 0;
}

int client_launch(struct launch *launch, struct client_end *end, struct error *error)
{
    const pid_t launcher = getpid();
    int ends[2];

    if (!launch->background && !has_terminal())
        return launch_run(launch, error);
    if (!launch->background)
        terminal_await_foreground();
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(error, "cannot make a socket");
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    const pid_t supervisor = fork();
    if (supervisor < 0)
        return error_errno(error, "cannot start a supervisor");
    fd_close(supervisor ? &theirs : &ours);
    if (supervisor == 0)
        return supervise(launch, launcher, fd_take(&theirs), error);

    struct attendance attendance = {
        .socket = fd_take(&ours), .supervisor = supervisor, .background = launch->background};
    const int status = attend(&attendance, launch, error);
    *end = attendance.end;
    return status;
}
