#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/path.h"
#include "base/say.h"
#include "base/text.h"
#include "probe/probe.h"
#include "supervisor/features.h"
#include "supervisor/init_messages.h"
#include "supervisor/lifecycle.h"
#include "supervisor/operations.h"
#include "supervisor/registry.h"
#include "terminal/console.h"

static char folder[40];

static int make_folder(void **state)
{
    return mkdtemp(strcpy(folder, "/tmp/test_supervisor.XXXXXX"))
               ? setenv("XDG_STATE_HOME", folder, 1)
               : -1;
}

static int remove_folder(void **state)
{
    return file_remove_tree(AT_FDCWD, folder);
}

/* A supervisor with no container and no feature. */
static struct supervisor supervisor_in(enum session_state state)
{
    static const struct config config;
    struct supervisor supervisor = {
        .session = {.config = &config, .supervisor = &supervisor_operations},
        .features = features_new()};

    lifecycle_advance(&supervisor, state);
    return supervisor;
}

static void supervisor_free(struct supervisor *supervisor)
{
    features_finish(supervisor->features, &(struct session_result){0});
    free(supervisor->end.reason);
}

/* Whether a well-formed message of this type is taken. */
static bool is_taken(enum session_state state, int type)
{
    struct supervisor supervisor = supervisor_in(state);
    const struct async_channel_handlers handlers = init_messages_handlers(&supervisor);
    AUTO_BUF struct buf payload = {0};
    int fd = socket(AF_INET, SOCK_STREAM, 0);

    bind(fd,
         (const void *)&(struct sockaddr_in){.sin_family = AF_INET,
                                             .sin_addr.s_addr = htonl(INADDR_LOOPBACK)},
         sizeof(struct sockaddr_in));
    listen(fd, 1);
    if (type == WIRE_SETUP_SOCKET)
        buf_add_u32(&payload, LISTENER_DNS_TCP);
    if (type == WIRE_EXEC)
        buf_add(&payload, (const char[20]){0}, 20);
    if (type == WIRE_FAILED || type == WIRE_FOLDER || type == WIRE_EXEC)
        buf_add_string(&payload, "/tmp");

    supervisor.freezer.consents_due = 1;
    struct event_base *loop = event_base_new();
    supervisor.session.probe = probe_new_local(loop, 0);

    struct channel_message message = {type, buf_text(&payload), payload.length, fd};
    const bool taken = handlers.on_message(handlers.context, &message);
    fd_close(&message.fd);
    probe_free(supervisor.session.probe);
    event_base_free(loop);
    supervisor_free(&supervisor);
    return taken;
}

static void each_message_is_taken_only_in_its_states(void **state)
{
    /* A letter for each of: preparing, starting, ready, running, finishing, ending, exited, closed.
     */
    static const struct {
        int type;
        const char *taken;
    } cases[] = {
        {WIRE_FAILED, "-y------"},    {WIRE_SETUP_SOCKET, "-y------"}, {WIRE_FOLDER, "-y------"},
        {WIRE_LISTENER, "-y-yy---"},  {WIRE_EXEC, "---yy---"},         {WIRE_PAUSED, "---yy---"},
        {WIRE_DISMISSED, "---yy---"}, {WIRE_IDLE, "---yy---"},         {0, "--------"},
        {WIRE_VERDICT, "--------"},   {WIRE_SHELL_EXIT, "--------"},   {UINT16_MAX, "--------"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        char taken[SESSION_CLOSED + 2] = "";
        for (enum session_state each = SESSION_PREPARING; each <= SESSION_CLOSED; each++)
            taken[each] = is_taken(each, cases[i].type) ? 'y' : '-';
        assert_string_equal(taken, cases[i].taken);
    }
}

static void a_session_never_goes_back_and_keeps_its_first_reason(void **state)
{
    struct supervisor supervisor = supervisor_in(SESSION_RUNNING);

    lifecycle_stop(&supervisor, 1, "first");
    lifecycle_stop(&supervisor, 2, "second");
    lifecycle_set_cause(&supervisor, END_COMPLETED);
    lifecycle_advance(&supervisor, SESSION_FINISHING);
    assert_int_equal(supervisor.state, SESSION_ENDING);
    assert_int_equal(supervisor.reached, SESSION_RUNNING);
    assert_int_equal(supervisor.end.status, 1);
    assert_string_equal(supervisor.end.reason, "first");
    assert_false(lifecycle_record(&supervisor, record_new("exec", "exec")));
    supervisor_free(&supervisor);
}

/* Among 65,536 endings, this many draws would meet 17 times by chance. */
enum {
    CLAIMS = 1500
};

enum claimants {
    ALL_LIVE,
    EACH_LEFT_A_LOG,
    EACH_ANOTHER_USER, /* with one --log-dir */
};

static void assert_ids_differ(enum claimants claimants)
{
    AUTO_FREE char *logs = path_join(folder, "shared-logs");
    const struct config config = {.monitor.log_dir = claimants == EACH_ANOTHER_USER ? logs : NULL};
    AUTO_STRV struct strv ids = {0};
    struct error error;

    for (int i = 0; i < CLAIMS; i++) {
        AUTO_FREE char *state = xasprintf("%s/%d", folder, claimants == EACH_ANOTHER_USER ? i : 0);
        struct session session = {.config = &config};
        int lock = -1;

        setenv("XDG_STATE_HOME", state, 1);
        assert_int_equal(registry_claim(&session, 0, &lock, &error), 0);
        assert_true(registry_is_live(session.id));
        assert_false(strv_contains(&ids, session.id));
        strv_add(&ids, session.id);
        if (claimants != ALL_LIVE)
            free(TAKE(session.log_folder));
        registry_release(&session, &lock, claimants != ALL_LIVE);
    }
}

static void sessions_of_one_second_get_ids_of_their_own(void **state)
{
    assert_ids_differ(ALL_LIVE);
}

static void no_id_is_that_of_a_log(void **state)
{
    assert_ids_differ(EACH_LEFT_A_LOG);
}

static void users_who_share_a_log_folder_share_no_id(void **state)
{
    assert_ids_differ(EACH_ANOTHER_USER);
}

/* Says so many lines while nobody reads stderr, and returns what a reader then gets. */
static char *say_unread(int count)
{
    AUTO_CLOSE int saved = dup(STDERR_FILENO);
    struct buf shown = {0};
    struct error error;
    int ends[2];

    assert_int_equal(pipe2(ends, O_NONBLOCK), 0);
    dup2(ends[1], STDERR_FILENO);
    console_open(&error);
    for (int i = 1; i <= count; i++)
        say("line %d %100s", i, "");
    while (poll(&(struct pollfd){.fd = console_drained_fd(), .events = POLLIN}, 1, 1) == 0)
        fd_read_all(ends[0], &shown);
    console_close();
    dup2(saved, STDERR_FILENO);
    close(ends[1]);
    fd_read_all(ends[0], &shown);
    close(ends[0]);
    return buf_take(&shown);
}

static void unread_lines_wait_and_past_the_cap_the_oldest_go(void **state)
{
    AUTO_FREE char *few = say_unread(5000), *many = say_unread(50000);

    assert_non_null(strstr(few, "line 1000 "));
    assert_null(strstr(few, "dropped"));
    assert_non_null(strstr(many, "line 45000 "));
    assert_non_null(strstr(many, "earlier lines went unread"));
    assert_non_null(strstr(many, "line 50000 "));
    assert_true(strlen(many) < 2 * CONSOLE_BACKLOG_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_message_is_taken_only_in_its_states),
        cmocka_unit_test(a_session_never_goes_back_and_keeps_its_first_reason),
        cmocka_unit_test_setup_teardown(sessions_of_one_second_get_ids_of_their_own, make_folder,
                                        remove_folder),
        cmocka_unit_test_setup_teardown(no_id_is_that_of_a_log, make_folder, remove_folder),
        cmocka_unit_test_setup_teardown(users_who_share_a_log_folder_share_no_id, make_folder,
                                        remove_folder),
        cmocka_unit_test(unread_lines_wait_and_past_the_cap_the_oldest_go),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
