#include "engine/bridge.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "base/socket.h"
#include "base/text.h"
#include "engine/switchboard.h"

#define SOCKET_NAME "docker.sock"
#define FOLDER_PATTERN "XXXXXX"

enum {
    /* A socket's path has 107 bytes, of which its name and ssh's temporary suffix take 27. */
    FOLDER_MAX = 80,
    LISTENER = STDERR_FILENO + 1,
    LIFELINE,
};

/* ssh expands % and $ in a path. */
static bool suits_sockets(const char *parent)
{
    return *parent == '/' && strlen(parent) + strlen("/" FOLDER_PATTERN) <= FOLDER_MAX &&
           !strpbrk(parent, "%$");
}

char *bridge_parent_folder(void)
{
    AUTO_FREE char *usual = path_state("bridges");
    const char *runtime = getenv("XDG_RUNTIME_DIR");

    if (suits_sockets(usual))
        return TAKE(usual);
    AUTO_FREE char *spare = text_is_empty(runtime) ? NULL : path_join(runtime, "claude-sandbox");
    return spare && suits_sockets(spare) ? TAKE(spare) : NULL;
}

static char *make_folder(struct error *error)
{
    AUTO_FREE char *parent = bridge_parent_folder();

    if (!parent) {
        AUTO_FREE char *state = path_state(NULL);
        error_set(error,
                  "the path of %s is too long for a socket, or has %% or $ in it; set "
                  "XDG_RUNTIME_DIR to a private folder with a short path",
                  state);
        return NULL;
    }
    AUTO_FREE char *folder = path_join(parent, FOLDER_PATTERN);
    if (file_make_folders(parent, 0700, error) < 0)
        return NULL;
    if (mkdtemp(folder))
        return TAKE(folder);
    error_errno(error, "cannot make a folder in %s", parent);
    return NULL;
}

/* It must hold none of its maker's pipes, locks and folders, nor another bridge's lifeline. */
static void leave_maker(int listener, int lifeline)
{
    const int moved[] = {fcntl(listener, F_DUPFD, LIFELINE + 1),
                         fcntl(lifeline, F_DUPFD, LIFELINE + 1)};
    const int nothing = open("/dev/null", O_RDWR);
    sigset_t all;

    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(nothing, fd);
    dup2(moved[0], LISTENER);
    dup2(moved[1], LIFELINE);
    closefrom(LIFELINE + 1);
    /* A signal for all of the user's processes leaves the supervisor a way to end its sandbox. */
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_NAME, "engine-bridge");
    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
    if (chdir("/") < 0)
        _exit(EXIT_FAILURE);
}

static _Noreturn void serve(const struct dialer *dialer, const char *address, const char *folder)
{
    struct switchboard *switchboard = switchboard_new(dialer, address);
    struct pollfd watched[] = {{.fd = LISTENER, .events = POLLIN}, {.fd = LIFELINE}};

    while (!watched[1].revents) {
        poll(watched, ARRAY_SIZE(watched), switchboard_tidy(switchboard));
        const int client = watched[0].revents ? socket_accept(LISTENER) : -1;
        if (client >= 0)
            switchboard_serve(switchboard, client);
    }
    close(LISTENER);
    switchboard_drain(switchboard);
    if (dialer->hang_up)
        dialer->hang_up(dialer);
    file_remove_tree(AT_FDCWD, folder);
    _exit(0);
}

/* By way of a child that ends at once, so that nobody has to wait for the bridge. */
static int start(const struct dialer *dialer, const char *address, const char *folder,
                 struct error *error)
{
    AUTO_CLOSE int place = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int listener = place < 0 ? -1 : socket_listen_in(place, SOCKET_NAME);
    int ends[2];

    if (listener < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(error, "cannot make a socket in %s", folder);
    AUTO_CLOSE int theirs = ends[0];
    AUTO_CLOSE int lifeline = ends[1];
    const pid_t child = fork();
    if (child == 0) {
        setsid();
        const pid_t bridge = fork();
        if (bridge != 0)
            _exit(bridge < 0);
        leave_maker(listener, theirs);
        serve(dialer, address, folder);
    }
    if (child < 0 || process_wait(child) != 0)
        return error_set(error, "cannot start a process");
    return fd_take(&lifeline);
}

int bridge_open(const struct engine_endpoint *endpoint, const struct strv *untrusted,
                char **socket_path, struct error *error)
{
    AUTO_FREE char *address = engine_endpoint_address(endpoint);
    AUTO_FREE char *folder = make_folder(error);

    if (!folder)
        return -1;
    struct dialer *dialer = endpoint->kind == ENDPOINT_SSH
                                ? dialer_ssh(endpoint, folder, untrusted, error)
                                : dialer_tcp(endpoint, error);
    /* Before the sign-in, so that an interrupted one leaves nothing either. */
    AUTO_CLOSE int lifeline = dialer ? start(dialer, address, folder, error) : -1;
    if (lifeline < 0)
        file_remove_tree(AT_FDCWD, folder);
    else if (dialer->sign_in && dialer->sign_in(dialer, error) < 0)
        fd_close(&lifeline);
    if (dialer)
        dialer->free(dialer);
    if (lifeline < 0)
        return error_prefix(error, "cannot reach the engine at %s", address);
    *socket_path = path_join(folder, SOCKET_NAME);
    return fd_take(&lifeline);
}
