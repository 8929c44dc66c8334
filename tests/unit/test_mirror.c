#include "mirror_lab.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/inotify.h>
#include <sys/syscall.h>

static atomic_bool has_no_watches;

int inotify_add_watch(int fd, const char *path, uint32_t mask)
{
    errno = ENOSPC;
    return has_no_watches ? -1 : (int)syscall(SYS_inotify_add_watch, fd, path, mask);
}

static void everything_crosses_both_ways(void **state)
{
    sh("for side in $O $F; do (cd $side; n=${side##*/}; mkdir -p $n/a/b/c; cd $n; echo $n >a/b/c/f;"
       " : >empty; ln -s ../nowhere link; head -c 5000000 /dev/urandom >large; chmod 750 large;"
       " head -c 200000 /dev/urandom >medium; touch -d @0 empty; touch -d @-5.25 medium;"
       " echo >'odd\nname'; chmod 555 a/b) done");
    flush();
    assert_alike();
    sh("test -f $O/far/a/b/c/f; test -f $F/ours/large");
    sh("chmod -R u+w $O/ours $F/far; rm -r $O/ours/a; echo file >$O/ours/a; rm $F/far/link;"
       " mkdir $F/far/link; mv $F/far/a $F/far/link/; chmod 700 $F/far/medium; rm $O/far/empty");
    flush();
    assert_alike();
    sh("test -f $F/ours/a; test -f $O/far/link/a/b/c/f; test ! -e $F/far/empty");
    assert_conflicts("");
    assert_int_equal(mirror_status(lab.mirror).bytes_left, 0);
}

static void changes_cross_without_a_flush(void **state)
{
    flush();
    sh("mkdir -p $O/a/b $F/c/d; echo 1 >$O/a/b/f; echo 2 >$F/c/d/f");
    PUMP_UNTIL(holds("grep -qs 1 $F/a/b/f; grep -qs 2 $O/c/d/f"));
    sh("echo 3 >$F/a/b/f; rm -r $O/c");
    PUMP_UNTIL(holds("grep -qs 3 $O/a/b/f; test ! -e $F/c"));
}

static void changes_cross_when_watches_run_out(void **state)
{
    has_no_watches = true;
    flush();
    sh("touch $O/a $F/b");
    PUMP_UNTIL(holds("test -f $F/a -a -f $O/b"));
    sh("touch $F/c");
    PUMP_UNTIL(holds("test -f $O/c"));
    has_no_watches = false;
}

static void *write_on(void *is_done)
{
    AUTO_CLOSE int fd = open("volume/far/busy", O_WRONLY | O_CREAT | O_CLOEXEC, 0644);

    for (unsigned i = 0; !*(atomic_bool *)is_done; i++) {
        if (pwrite(fd, &i, sizeof i, i % 100000 * sizeof i * 7 % 400000) > 0)
            usleep(200);
    }
    return NULL;
}

static void a_file_that_never_rests_crosses(void **state)
{
    static atomic_bool is_done;
    pthread_t writer;

    start();
    assert_int_equal(pthread_create(&writer, NULL, write_on, &is_done), 0);
    PUMP_UNTIL(access("ours/busy", F_OK) == 0);
    flush();
    is_done = true;
    pthread_join(writer, NULL);
    flush();
    assert_alike();
    assert_conflicts("");
}

static void a_batch_is_in_the_order_that_git_needs(void **state)
{
    _Alignas(struct inotify_event) char events[1 << 14];
    AUTO_CLOSE int watch = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    AUTO_BUF struct buf order = {0};

    sh("cd $O; touch loose-refs packed-refs config");
    flush();
    stop();
    sh("cd $F; rm loose-refs; echo 1 | tee packed-refs pack-1.idx config >pack-1.pack; touch -d @1 "
       "*");
    inotify_add_watch(watch, "ours", IN_CREATE | IN_MOVE);
    flush();
    const ssize_t got = read(watch, events, sizeof events);
    for (const char *at = events; at < events + got;) {
        const struct inotify_event *event = (const void *)at;
        AUTO_FREE char *word = xasprintf("%s ", event->name);

        if (*word != '.' && !strstr(word, ".lock") && !strstr(buf_text(&order), word))
            buf_add_text(&order, word);
        at += sizeof *event + event->len;
    }
    assert_string_equal(buf_text(&order), "pack-1.pack pack-1.idx config packed-refs loose-refs ");
}

static void a_loose_ref_stays_while_packed_refs_is_locked(void **state)
{
    sh("cd $O; touch loose-refs packed-refs");
    flush();
    sh("touch $O/packed-refs.lock; echo 1 >$F/packed-refs; rm $F/loose-refs");
    flush();
    sh("test -f $O/loose-refs; rm $O/packed-refs.lock");
    flush();
    assert_alike();
}

static void a_new_branch_file_does_not_hide_what_was_packed_there(void **state)
{
    sh("mkdir -p $O/refs/heads; echo old >$O/packed-refs");
    flush();
    stop();
    sh("echo mine >$O/refs/heads/main; echo theirs >$F/packed-refs");
    flush();
    assert_conflicts("refs/heads/main:mine\n");
    sh("test ! -e $F/refs/heads/main; grep -q theirs $O/packed-refs");
    sh("echo again >$O/refs/heads/main");
    flush();
    sh("grep -q again $F/refs/heads/main");
}

/* Our new version of the file is on its way, and stays so until the limit is lifted. */
static void stall_halfway_through(const char *path)
{
    AUTO_FREE char *script = xasprintf("head -c 100000 /dev/zero | tr '\\0' m >$O/%s", path);

    stop();
    sh(script);
    start();
    lab.out.limit = 50000;
    mirror_flush(lab.mirror);
    PUMP_UNTIL(lab.out.bytes == lab.out.limit);
}

static void nor_what_is_packed_while_it_is_on_its_way(void **state)
{
    sh("mkdir -p $O/refs/heads; echo old >$O/packed-refs");
    flush();
    stall_halfway_through("refs/heads/main");
    sh("echo theirs >$F/packed-refs");
    lab.out.limit = INT64_MAX;
    flush();
    assert_true(text_starts(buf_text(&lab.conflicts), "refs/heads/main:mmm"));
    sh("test ! -e $F/refs/heads/main; grep -q theirs $O/packed-refs");
}

static void a_flood_of_events_loses_nothing(void **state)
{
    sh("touch $O/a $O/b");
    flush();
    /* The link stands still, so the kernel's queue overflows. */
    sh("cd $F; yes 'a b' | head -n 12000 | xargs touch; echo last >last");
    PUMP_UNTIL(holds("test -f $O/last"));
}

static void a_flush_finds_what_inotify_does_not_tell(void **state)
{
    sh("echo 1 >$F/f; ln $F/f outside/f; touch -d @1 $F/f");
    flush();
    flush();
    sh("echo 2 >outside/f; touch -d @1 outside/f; echo new >$O/g; echo new >$F/h");
    const uint64_t ticket = mirror_catch_up(lab.mirror);
    PUMP_UNTIL(is_over(ticket));
    sh("grep -q new $F/g; grep -q new $O/h");
    flush();
    sh("grep -q 2 $O/f");
}

static void only_a_real_conflict_is_reported(void **state)
{
    sh("cd $O; for f in real same touched there gone; do echo old >$f; done");
    flush();
    stop();
    sh("echo mine >$O/real; echo far >$F/real; echo new >$O/same; echo new >$F/same;"
       " touch $O/touched $F/there; echo far >$F/touched; echo mine >$O/there; rm $O/gone $F/gone;"
       " head -c 33600000 /dev/urandom >$O/large; cp $O/large $F");
    flush();
    assert_alike();
    assert_conflicts("real:mine\n");
    sh("grep -q far $O/real; grep -q far $O/touched; grep -q mine $F/there");
}

static void a_change_at_the_last_moment_is_not_overwritten(void **state)
{
    sh("echo old >$O/f");
    flush();
    stall_halfway_through("f");
    sh("echo far >$F/f");
    lab.out.limit = INT64_MAX;
    flush();
    sh("grep -q far $F/f; grep -q far $O/f");
    assert_true(text_starts(buf_text(&lab.conflicts), "f:mmm"));
}

static void a_new_file_keeps_its_deleted_folder(void **state)
{
    sh("mkdir $O/a $O/b $O/c; touch $O/a/old $O/b/old $O/c/old");
    flush();
    stop();
    sh("rm -r $O/a $F/b $F/c; touch $F/a/new $O/b/new; echo mine >$O/c/new; touch $F/c");
    flush();
    assert_alike();
    sh("cd $O; test \"$(echo */*)\" = 'a/new b/new'; test -f c");
    assert_conflicts("c/new:mine\n");
}

static void round_trips_do_not_grow_with_the_files(void **state)
{
    sh("mkdir -p $O/a/b/c/d/e/f/g/h; (cd $O/a/b/c/d/e/f/g/h; seq 1000 | xargs touch -d @1);"
       " cd $F; seq 1000 | xargs touch -d @1");
    flush();
    /* Two, and two more if the first round began before the flush. */
    assert_in_range(lab.questions / 2, 2, 5);
    assert_true(lab.batches_begun == 1 && lab.batches_ended == 1);
    assert_alike();
    flush();
    stop();
    flush();
    assert_in_range(lab.questions / 2, 1, 2);
    assert_in_range(lab.out.bytes + lab.in.bytes, 1, 200);
}

static void a_file_that_grows_is_not_sent_whole(void **state)
{
    sh("head -c 1000000 /dev/urandom >$F/log");
    flush();
    const int64_t before = lab.in.bytes;
    sh("echo more >>$F/log");
    flush();
    assert_in_range(lab.in.bytes - before, 1, 20000);
    sh("printf x | dd of=$F/log conv=notrunc status=none; echo more >>$F/log");
    flush();
    assert_alike();
}

static void a_large_file_lets_small_ones_pass_but_not_what_names_it(void **state)
{
    sh("mkdir -p $O/pack $O/refs $O/ab; echo old >$O/refs/main; touch $O/ab/$(printf %038d 0)");
    flush();
    stop();
    sh("yes | head -c 40000000 >$F/pack/pack-1.pack; touch $F/pack/pack-1.idx; rm $F/ab/0*;"
       " echo new >$F/refs/main");
    start();
    PUMP_UNTIL(lab.in.bytes > 1000000);
    sh("echo >$F/small");
    /* The far end sends no more than is taken, and this takes little each time. */
    while (access("ours/small", F_OK) < 0) {
        assert_true(lab.in.bytes < 40000000);
        pump();
        usleep(5000);
    }
    sh("test ! -e $O/pack/pack-1.pack; test ! -e $O/pack/pack-1.idx; grep -q old $O/refs/main;"
       " test -e $O/ab/0*");
    flush();
    assert_alike();
}

static void a_lock_is_honoured_on_both_sides(void **state)
{
    sh("mkdir $O/refs; echo old | tee $O/refs/a $O/refs/b >$O/refs/c");
    flush();
    sh("touch $F/refs/a.lock $O/refs/b.lock; ln -s .claude-sandbox-draft-7ffffff0-0-0-0 "
       "$F/refs/c.lock;"
       " echo new | tee $O/refs/a $F/refs/b >$O/refs/c");
    PUMP_UNTIL(holds("grep -q new $F/refs/c"));
    flush();
    sh("grep -q old $F/refs/a; grep -q old $O/refs/b; test ! -e $O/refs/a.lock; rm $F/refs/a.lock "
       "$O/refs/b.lock");
    flush();
    assert_alike();
}

static void a_far_side_that_is_new_has_deleted_nothing(void **state)
{
    sh("mkdir $O/a; echo 1 >$O/a/f");
    flush();
    for (int i = 0; i < 4; i++) {
        stop();
        sh(WORDS("rm -r volume/*", "rm -r $F", "rm -r archive $F/a", "rm -r $O; mkdir $O")[i]);
        flush();
        sh("test -f $O/a/f; test -f $F/a/f");
    }
    stop();
    sh("rm archive; echo 2 >$O/a/f");
    flush();
    sh("grep -q 2 $F/a/f");
    assert_conflicts("");
}

static void what_was_sent_but_not_confirmed_is_no_change(void **state)
{
    flush();
    stop();
    sh("echo 1 | tee $O/a $O/b >$O/c; touch -d @1 $O/*");
    start();
    /* Once the first file has begun, nothing more comes back. */
    lab.out.limit = 100;
    PUMP_UNTIL(lab.out.bytes == lab.out.limit);
    lab.in.limit = lab.in.bytes;
    lab.out.limit = INT64_MAX;
    PUMP_UNTIL(holds("test -f $F/a -a -f $F/b -a -f $F/c"));
    sh("cp archive killed");
    stop();
    sh("mv killed archive; echo 2 >$O/a; echo 2 >$F/b; rm $F/c");
    flush();
    assert_alike();
    sh("grep -q 2 $F/a; grep -q 2 $O/b; test ! -e $O/c");
    assert_conflicts("");
}

static void flow_decides_what_crosses(void **state)
{
    sh("mkdir -p $O/given $F/given $O/p/node_modules $F/p/node_modules $F/venv/lib; touch $O/.env"
       " $O/given/a $F/given/b $O/p/node_modules/mine $F/venv/CACHEDIR.TAG $F/venv/f $F/venv/lib/f;"
       " cd $F/p/node_modules; seq 1000 | xargs touch");
    flush();
    assert_in_range(lab.in.bytes, 1, 3000);
    sh("test -f $F/given/a -a -f $F/given/b; test ! -e $F/.env -a ! -e $F/p/node_modules/mine; cd "
       "$O;"
       " test \"$(echo given/* p/*/* venv/*)\" = 'given/a p/node_modules/mine venv/CACHEDIR.TAG'");
    sh("rm -r $F/p $F/given/a; touch $F/venv/g");
    flush();
    flush();
    sh("test -f $O/p/node_modules/mine -a ! -e $F/p -a -f $F/given/a -a ! -e $O/venv/g");
}

static void one_name_can_be_mirrored_in_place(void **state)
{
    AUTO_STRV struct strv in_place = {0};

    strv_add(&in_place, "f");
    lab.options.only = "f";
    lab.options.in_place = &in_place;
    sh("echo a long one >$O/f; touch $O/other $F/planted");
    flush();
    sh("ln $F/f mounted; echo 2 >$O/f");
    flush();
    sh("cmp mounted $O/f; test ! -e $F/other -a ! -e $O/planted");
}

static void special_files_and_links_lead_nowhere(void **state)
{
    sh("mkdir $O/d; echo 1 | tee $O/f >$O/d/f; echo secret >outside/f");
    flush();
    stop();
    sh("rm -r $F/f $F/d; mkfifo $F/f $F/new; ln -s ../../outside $F/d; echo 2 >$O/d/g");
    flush();
    sh("grep -q 1 $O/f; test ! -e $O/new -a -L $O/d -a ! -e outside/g; grep -q secret outside/f");
    sh("echo 2 >$O/f");
    flush();
    sh("test -f $F/f");
}

static void what_was_made_unreadable_crosses(void **state)
{
    sh("mkdir -p $F/a/b; echo 1 >$F/a/b/f; chmod 0 $F/a/b/f $F/a/b $F/a");
    flush();
    sh("grep -q 1 $O/a/b/f");
}

static void the_far_side_cannot_fill_our_disk(void **state)
{
    lab.options.inward_max = 3 * MIB;
    sh("truncate -s 100G $F/sparse; echo end >>$F/sparse");
    for (int i = 0; i < 4; i++) {
        sh("head -c 2000000 /dev/urandom >new; mv new $F/f");
        flush();
    }
    sh("touch $F/sparse; chmod 600 $F/sparse");
    flush();
    sh("cmp $O/f $F/f; test $(stat -c %b $O/sparse) -lt 100; tail -c 4 $O/sparse | grep -q end");
    sh("ln $F/f $F/g");
    assert_non_null(strstr(try_flush(), "has added over 3"));
    sh("test ! -e $O/g");
}

static void *serve_second(void *socket)
{
    AUTO_CLOSE int parent = open(".", O_PATH | O_CLOEXEC);

    mirror_serve(parent, "second", *(int *)socket, NULL);
    return NULL;
}

static void two_mirrors_share_our_folder(void **state)
{
    struct mirror_options options = lab.options;
    struct error error;
    pthread_t server;
    static int ends[2];

    flush();
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    options.socket = ends[0];
    options.archive = NULL;
    struct mirror *second = mirror_start(&options, &error);
    assert_int_equal(pthread_create(&server, NULL, serve_second, &ends[1]), 0);
    sh("echo 1 >$F/a; echo 1 >$F/b");
    PUMP_UNTIL(holds("grep -qs 1 second/a; grep -qs 1 second/b"));
    sh("echo 2 >second/a; rm second/b");
    PUMP_UNTIL(holds("grep -qs 2 $F/a; test ! -e $F/b"));
    mirror_free(second);
    pthread_join(server, NULL);
    close(ends[1]);
    assert_conflicts("");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(everything_crosses_both_ways),
        TEST(changes_cross_without_a_flush),
        TEST(changes_cross_when_watches_run_out),
        TEST(a_file_that_never_rests_crosses),
        TEST(a_batch_is_in_the_order_that_git_needs),
        TEST(a_loose_ref_stays_while_packed_refs_is_locked),
        TEST(a_new_branch_file_does_not_hide_what_was_packed_there),
        TEST(nor_what_is_packed_while_it_is_on_its_way),
        TEST(a_flood_of_events_loses_nothing),
        TEST(a_flush_finds_what_inotify_does_not_tell),
        TEST(only_a_real_conflict_is_reported),
        TEST(a_change_at_the_last_moment_is_not_overwritten),
        TEST(a_new_file_keeps_its_deleted_folder),
        TEST(round_trips_do_not_grow_with_the_files),
        TEST(a_file_that_grows_is_not_sent_whole),
        TEST(a_large_file_lets_small_ones_pass_but_not_what_names_it),
        TEST(a_lock_is_honoured_on_both_sides),
        TEST(a_far_side_that_is_new_has_deleted_nothing),
        TEST(what_was_sent_but_not_confirmed_is_no_change),
        TEST(flow_decides_what_crosses),
        TEST(one_name_can_be_mirrored_in_place),
        TEST(special_files_and_links_lead_nowhere),
        TEST(what_was_made_unreadable_crosses),
        TEST(the_far_side_cannot_fill_our_disk),
        TEST(two_mirrors_share_our_folder),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
