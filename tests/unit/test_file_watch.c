/* The host's watch on sensitive files, against a folder that changes under it. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/fanotify.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "probe/file_watch.h"
#include "probe/probe.h"

static char *folder;
static struct event_base *loop;
static struct probe *watch;
static struct strv seen;
static struct error error;
static int watches_left;
static bool has_fanotify;

/* Stands before libc's, since the kernel's own limit is the whole machine's. */
int inotify_add_watch(int fd, const char *path, uint32_t mask)
{
    errno = ENOSPC;
    return watches_left-- > 0 ? (int)syscall(SYS_inotify_add_watch, fd, path, mask) : -1;
}

/* Before Linux 5.13 it takes privilege. */
int fanotify_init(unsigned flags, unsigned file_flags)
{
    errno = EPERM;
    return has_fanotify ? (int)syscall(SYS_fanotify_init, flags, file_flags) : -1;
}

static void collect(void *context, const struct file_event *event)
{
    static const char *const actions[FILE_ACTION_COUNT] = {"read", "change", "executable",
                                                           "dropped", "dropped"};

    strv_printf(&seen, "%s %s", actions[event->action], event->path ? event->path : "");
}

static int begin(void **state)
{
    static const struct strv no_mounts;

    watches_left = INT32_MAX;
    has_fanotify = true;
    folder = xstrdup("/tmp/file-watch-XXXXXX");
    loop = event_base_new();
    watch = probe_new_local(loop, 0);
    probe_start_watching(watch, &no_mounts, (struct file_sink){collect, NULL}, &error);
    return mkdtemp(folder) && chdir(folder) == 0 && mkdir("area", 0700) == 0 ? 0 : -1;
}

static int end(void **state)
{
    probe_free(watch);
    event_base_free(loop);
    strv_free(&seen);
    file_remove_tree(AT_FDCWD, folder);
    free(folder);
    return 0;
}

static void start(enum watch_root_kind kind)
{
    assert_int_equal(probe_watch(watch, kind, "area", "/in", &error), 0);
}

static void put(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT, 0600);

    assert_int_equal(write(fd, "x", 1), 1);
}

static int get_ourselves(const char *path)
{
    AUTO_BUF struct buf text = {0};

    return file_read(path, &text, &error);
}

static void get(const char *path)
{
    const pid_t reader = fork();

    if (reader == 0)
        _exit(get_ourselves(path));
    assert_int_equal(process_wait(reader), 0);
}

static int is_timer(const struct event_base *base, const struct event *event, void *context)
{
    return event_get_fd(event) < 0;
}

static void expect(const char *events)
{
    event_base_loop(loop, EVLOOP_NONBLOCK);
    /* After a flood the watch rests. */
    while (event_base_foreach_event(loop, is_timer, NULL)) {
        event_base_loop(loop, EVLOOP_ONCE);
        event_base_loop(loop, EVLOOP_NONBLOCK);
    }

    AUTO_FREE char *text = strv_join(&seen, ", ");
    assert_string_equal(text, events);
    strv_free(&seen);
}

static void only_sensitive_files_are_reported(void **state)
{
    mkdir("area/api", 0700);
    mkdir("area/node_modules", 0700);
    for (const char *const *path =
             WORDS("area/api/.env", "area/.env.example", "area/a.env", "area/node_modules/.env");
         *path; path++)
        put(*path);
    start(ROOT_WORKSPACE);
    expect("");
    for (const char *const *path =
             WORDS("area/api/.env", "area/.env.example", "area/a.env", "area/node_modules/.env");
         *path; path++)
        get(*path);
    expect("read /in/api/.env");
}

static void a_new_file_is_watched_from_then_on(void **state)
{
    start(ROOT_WORKSPACE);
    put("area/draft");
    rename("area/draft", "area/.env");
    expect("change /in/.env");
    get("area/.env");
    expect("read /in/.env");
}

static void our_own_reads_of_the_workspace_are_left_out(void **state)
{
    put("area/.env");
    put("area/.env.local");
    start(ROOT_WORKSPACE);
    get_ourselves("area/.env");
    get("area/.env.local");
    unlink("area/.env.local");
    expect("read /in/.env.local, change /in/.env.local");
}

static void without_fanotify_every_read_is_reported(void **state)
{
    has_fanotify = false;
    put("area/.env");
    start(ROOT_WORKSPACE);
    get_ourselves("area/.env");
    expect("read /in/.env");
}

static void a_mirrors_read_is_no_cover_for_anothers(void **state)
{
    struct file_watch *beside_mirror =
        file_watch_new(&(struct strv){0}, false, (struct file_sink){collect, NULL}, &error);
    AUTO_CLOSE int top = open("area", O_PATH);

    put("area/.env");
    assert_int_equal(file_watch_add(beside_mirror, ROOT_WORKSPACE, "area", "/in", &error), 0);
    for (int others = 0; others < 2; others++) {
        int reader = open("area/.env", O_RDONLY);
        char byte = 0;

        file_watch_claim(beside_mirror, top, ".env", reader);
        assert_true(read(reader, &byte, 1) == 1 && byte == 'x');
        if (others)
            get("area/.env");
        fd_close(&reader);
        file_watch_release(beside_mirror);
        file_watch_drain(beside_mirror);
        expect(others ? "read /in/.env" : "");
    }
    file_watch_free(beside_mirror);
}

static void a_program_in_a_temporary_folder_is_reported_however_it_comes(void **state)
{
    start(ROOT_TEMPORARY);
    put("area/notes");
    put("area/tool");
    mkdir("area/folder", 0700);
    assert_int_equal(symlink("/bin/sh", "area/link"), 0);
    expect("");

    chmod("area/tool", 0700);
    close(creat("area/folder/made", 0700));
    mkdir("area/.new", 0700);
    close(creat("area/.new/early", 0700));
    expect("executable /in/tool, executable /in/folder/made, executable /in/.new/early");
}

static void links_are_not_followed(void **state)
{
    mkdir("outside", 0700);
    put("outside/key");
    assert_int_equal(symlink("../outside/key", "area/.env"), 0);
    start(ROOT_HOME);
    /* By the time that the new folder is looked at, it has become a link. */
    mkdir("area/.ssh", 0700);
    rmdir("area/.ssh");
    assert_int_equal(symlink("../outside", "area/.ssh"), 0);
    expect("");
    get("outside/key");
    expect("");
}

static void replacing_a_folder_does_not_use_up_the_watches(void **state)
{
    start(ROOT_HOME);
    for (int i = 0; i < 300; i++) {
        AUTO_FREE char *name = xasprintf("area/%d", i);

        mkdir("area/.ssh", 0700);
        expect("");
        rename("area/.ssh", name);
    }
    mkdir("area/.ssh", 0700);
    put("area/.ssh/id");
    expect("change /in/.ssh/id");
}

static void an_overflow_is_said_and_survived(void **state)
{
    AUTO_BUF struct buf limit = {0};

    file_read("/proc/sys/fs/inotify/max_queued_events", &limit, &error);
    if (atol(buf_text(&limit)) > 100000)
        skip();
    put("area/a");
    start(ROOT_WORKSPACE);
    for (long i = 0; i <= atol(buf_text(&limit)) / 2; i++)
        rename(i % 2 ? "area/b" : "area/a", i % 2 ? "area/a" : "area/b");
    put("area/.env");
    expect("dropped ");
    get("area/.env");
    expect("read /in/.env");
}

static void too_few_watches_stop_the_start(void **state)
{
    put("area/.env");
    watches_left = 1;
    assert_int_equal(probe_watch(watch, ROOT_WORKSPACE, "area", "/in", &error), -1);
    assert_true(text_ends(error.text, "raise fs.inotify.max_user_watches"));
}

static void running_out_of_watches_later_is_said_once(void **state)
{
    watches_left = 1;
    start(ROOT_WORKSPACE);
    mkdir("area/first", 0700);
    expect("dropped ");
    mkdir("area/second", 0700);
    expect("");
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, begin, end)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(only_sensitive_files_are_reported),
        TEST(a_new_file_is_watched_from_then_on),
        TEST(our_own_reads_of_the_workspace_are_left_out),
        TEST(without_fanotify_every_read_is_reported),
        TEST(a_program_in_a_temporary_folder_is_reported_however_it_comes),
        TEST(a_mirrors_read_is_no_cover_for_anothers),
        TEST(links_are_not_followed),
        TEST(replacing_a_folder_does_not_use_up_the_watches),
        TEST(an_overflow_is_said_and_survived),
        TEST(too_few_watches_stop_the_start),
        TEST(running_out_of_watches_later_is_said_once),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
