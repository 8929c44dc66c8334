#include "workspace/history/consent.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

#include "base/path.h"
#include "base/process.h"
#include "base/text.h"

/* A signal is a no, and ends nothing: after `run`, the exit status is the command's. */
static bool await_answer(void)
{
    const sigset_t ending = process_ending_set();
    sigset_t before;
    struct signalfd_siginfo signal;
    char line[64] = "";

    pthread_sigmask(SIG_BLOCK, &ending, &before);
    AUTO_CLOSE int signals = signalfd(-1, &ending, SFD_CLOEXEC | SFD_NONBLOCK);
    struct pollfd waits[] = {{STDIN_FILENO, POLLIN, 0}, {signals, POLLIN, 0}};
    const bool answered = signals >= 0 && poll(waits, ARRAY_SIZE(waits), -1) > 0 &&
                          read(signals, &signal, sizeof signal) < 0 &&
                          read(STDIN_FILENO, line, sizeof line - 1) > 0 && strchr(line, '\n');

    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!answered)
        (void)fputc('\n', stderr);
    text_lower(line);
    return answered && text_in(text_trim(line), WORDS("y", "yes"));
}

int consent_obtain(const struct selection *selection, struct diff_style style, const char *question,
                   struct error *error)
{
    const struct history_options *session = &selection->head->options;

    if (path_below(session->root, session->state))
        return error_set(error,
                         "session %s worked on a URL, not on a folder of yours; in a checkout, run "
                         "`claude-sandbox diff %s | git apply`",
                         session->id, session->id);
    if (selection->request->yes)
        return 1;
    if (!isatty(STDIN_FILENO) || !isatty(fileno(style.out)))
        return error_set(error,
                         "there is no terminal to ask on; read `claude-sandbox diff %s`, then add "
                         "--yes",
                         session->id);
    if (diff_print(selection, style, error) < 0)
        return -1;
    /* Input that waits was typed blind, or by a terminal that the sandbox had asked to. */
    tcflush(STDIN_FILENO, TCIFLUSH);
    (void)fprintf(style.out, "%s [y/N] ", question);
    return await_answer();
}
