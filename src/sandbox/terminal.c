#include "sandbox/terminal.h"

#include <signal.h>
#include <stdlib.h>
#include <termios.h>
#include <unistd.h>

#include "base/file.h"

/* There is one terminal, and a signal handler must find its modes. */
static struct termios saved;
static volatile sig_atomic_t raw;

bool terminal_is_present(void)
{
    return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
}

struct winsize terminal_size(void)
{
    struct winsize size;

    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0 || !size.ws_row || !size.ws_col)
        return (struct winsize){.ws_row = 24, .ws_col = 80};
    return size;
}

void terminal_restore(void)
{
    /* Unread input goes: it may be answers that the sandbox asked the terminal to type. */
    if (raw)
        tcsetattr(STDIN_FILENO, TCSAFLUSH, &saved);
    raw = false;
}

static void on_crash(int signal)
{
    terminal_restore();
    raise(signal);
}

void terminal_make_raw(void)
{
    static const int fatal[] = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL};
    const struct sigaction once = {.sa_handler = on_crash, .sa_flags = (int)SA_RESETHAND};

    if (raw || tcgetattr(STDIN_FILENO, &saved) < 0)
        return;
    for (size_t i = 0; i < ARRAY_SIZE(fatal); i++)
        sigaction(fatal[i], &once, NULL);
    atexit(terminal_restore);

    struct termios modes = saved;
    cfmakeraw(&modes);
    raw = true;
    tcsetattr(STDIN_FILENO, TCSANOW, &modes);
}

bool terminal_is_raw(void)
{
    return raw;
}

void terminal_reset_screen(void)
{
    /* Any open sequence; the other screen, mouse, focus and paste modes; keys, colour, cursor. */
    static const char reset[] = "\030\033[?2026l\033[?1047l\033[?1000;1002;1003;1004;1006;2004l"
                                "\033[<u\033[>4m\033[m\033[?25h\r\n";

    fd_write_all(STDOUT_FILENO, reset, sizeof reset - 1);
}
