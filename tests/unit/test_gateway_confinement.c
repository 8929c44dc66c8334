#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/confine.h"
#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "gateway/confinement.h"

enum {
    REFUSED = 10,
    DONE = 0, /* as `true` exits */
};

static char *spool;
static char *journal;
static struct sockaddr_un engine = {.sun_family = AF_UNIX};

static int run_program(void)
{
    return execl("/bin/true", "true", (char *)NULL);
}

static int write_journal(void)
{
    return open(journal, O_WRONLY | O_APPEND);
}

static int read_journal(void)
{
    return open(journal, O_RDONLY);
}

static int remove_journal(void)
{
    return unlink(journal);
}

static int reach_engine(void)
{
    const int fd = socket(AF_UNIX, SOCK_STREAM, 0);

    return fd < 0 ? fd : connect(fd, (struct sockaddr *)&engine, sizeof engine);
}

static int signal_supervisor(void)
{
    return kill(getppid(), 0);
}

static int do_its_work(void)
{
    return socket(AF_INET, SOCK_STREAM, 0) | open("/etc/passwd", O_RDONLY) |
           open(spool, O_TMPFILE | O_EXCL | O_RDWR, 0600);
}

static int attempt(int (*act)(void), bool confined)
{
    const pid_t child = fork();
    struct error error;

    if (child != 0)
        return process_wait(child);
    if (confined && confinement_enter(spool, &error) < 0)
        _exit(1);
    _exit(act() >= 0 || errno == EOPNOTSUPP ? DONE : REFUSED);
}

static void the_gateway_reaches_no_program_journal_or_engine(void **state)
{
    int (*const acts[])(void) = {run_program, write_journal, reach_engine, signal_supervisor,
                                 remove_journal};
    char folder[] = "/tmp/spool-XXXXXX";
    struct error error;

    assert_non_null(mkdtemp(folder));
    spool = path_join(folder, "spool");
    journal = path_join(folder, "events.jsonl");
    snprintf(engine.sun_path, sizeof engine.sun_path, "%s/engine.sock", folder);
    AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    assert_int_equal(bind(listener, (struct sockaddr *)&engine, sizeof engine), 0);
    assert_int_equal(listen(listener, 4), 0);
    assert_int_equal(file_make_folders(spool, 0700, &error), 0);
    assert_int_equal(file_write(journal, "", 0, 0600, &error), 0);

    assert_int_equal(attempt(do_its_work, true), DONE);
    assert_int_equal(attempt(read_journal, true), confine_has_landlock() ? REFUSED : DONE);
    for (size_t i = 0; i < ARRAY_SIZE(acts); i++) {
        assert_int_equal(attempt(acts[i], true), REFUSED);
        assert_int_equal(attempt(acts[i], false), DONE);
    }
    file_remove_tree(AT_FDCWD, folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_gateway_reaches_no_program_journal_or_engine),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
