#include "terminal/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "base/alloc.h"

/* There is one terminal, so there is one of these. */
static struct {
    bool raw;
    struct termios saved;
    pid_t keeper;
    int lifeline; /* the keeper acts when this closes */
} state;

bool terminal_is_present(void)
{
    return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
}

bool terminal_hangup_is_ignored(void)
{
    struct sigaction action;

    return sigaction(SIGHUP, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

int terminal_catch_signals(const int *numbers)
{
    sigset_t set;

    sigemptyset(&set);
    for (; *numbers; numbers++) {
        if (*numbers != SIGHUP || !terminal_hangup_is_ignored())
            sigaddset(&set, *numbers);
    }
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    return signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
}

struct winsize terminal_size(void)
{
    struct winsize size;

    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0 || !size.ws_row || !size.ws_col)
        return (struct winsize){.ws_row = 24, .ws_col = 80};
    return size;
}

void terminal_await_foreground(void)
{
    /* The one call that draws SIGTTOU and changes nothing. */
    if (terminal_is_present())
        tcdrain(STDIN_FILENO);
}

/* A small child that puts the modes back if we die with no chance to, even by SIGKILL. */
_Noreturn static void keep(int lifeline)
{
    struct termios now;
    char byte;

    setsid();
    dup2(lifeline, STDOUT_FILENO);
    closefrom(STDERR_FILENO);
    /* Unless the user's shell has been quicker, and set modes of its own. */
    if (read(STDOUT_FILENO, &byte, 1) == 0 && tcgetattr(STDIN_FILENO, &now) == 0 &&
        !(now.c_lflag & ISIG))
        tcsetattr(STDIN_FILENO, TCSAFLUSH, &state.saved);
    _exit(0);
}

static void set_raw(bool output_too)
{
    int ends[2];

    if (state.raw || tcgetattr(STDIN_FILENO, &state.saved) < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return;
    state.keeper = fork();
    if (state.keeper == 0)
        keep(ends[0]);
    close(ends[0]);
    state.lifeline = ends[1];

    struct termios modes = state.saved;
    cfmakeraw(&modes);
    if (!output_too)
        modes.c_oflag = state.saved.c_oflag;
    state.raw = true;
    tcsetattr(STDIN_FILENO, TCSANOW, &modes);
}

void terminal_make_raw(void)
{
    set_raw(true);
}

void terminal_take_keys(void)
{
    set_raw(false);
}

void terminal_restore(void)
{
    if (!state.raw)
        return;
    state.raw = false;
    /* Unread input goes: it may be answers that the sandbox asked the terminal to type. */
    tcflush(STDIN_FILENO, TCIFLUSH);
    /* Not TCSAFLUSH, which waits for output that a stalled terminal does not take. */
    tcsetattr(STDIN_FILENO, TCSANOW, &state.saved);
    fd_close(&state.lifeline);
    if (state.keeper > 0)
        waitpid(state.keeper, NULL, 0);
}

bool terminal_is_raw(void)
{
    return state.raw;
}

void terminal_ring(void)
{
    /* A descriptor of our own, which can be non-blocking: a stalled terminal misses the bell. */
    AUTO_CLOSE int terminal = open("/dev/tty", O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

    if (terminal >= 0 && write(terminal, "\a", 1) < 0)
        errno = 0;
}
