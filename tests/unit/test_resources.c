#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/disk_usage.h"
#include "base/file.h"
#include "base/path.h"
#include "probe/cgroup.h"
#include "resources/gpu_load.h"
#include "resources/saturation.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define SCOPE "system.slice/docker-" ID ".scope"

static char root[32];

static int set_up(void **state)
{
    strcpy(root, "/tmp/test_usage.XXXXXX");
    return mkdtemp(root) ? chdir(root) : -1;
}

static int tear_down(void **state)
{
    return file_remove_tree(AT_FDCWD, root);
}

static void put(const char *name, const char *text)
{
    AUTO_FREE char *folder = path_parent(name);
    struct error error;

    assert_int_equal(file_make_folders(folder, 0700, &error), 0);
    assert_int_equal(file_write(name, text, strlen(text), 0700, &error), 0);
}

static struct cgroup_sample sample(const char *membership)
{
    struct cgroup cgroup;

    cgroup_locate(&cgroup, root, membership);
    const struct cgroup_sample result = cgroup_read(&cgroup);
    cgroup_free(&cgroup);
    return result;
}

static void version_2_is_read(void **state)
{
    put(SCOPE "/memory.events", "max 40\noom 5\noom_kill 2\noom_group_kill 0\n");
    put(SCOPE "/memory.stat", "anon 100\nfile 900\nshmem 20\nanon_thp 50\n");
    put(SCOPE "/memory.peak", "2000\n");
    put(SCOPE "/pids.current", "7\n");
    put(SCOPE "/pids.events", "max 3\n");
    put(SCOPE "/cpu.stat", "usage_usec 5000\nuser_usec 4000\n");
    const struct cgroup_sample found = sample("0::/" SCOPE "\n");
    assert_memory_equal(&found, (&(struct cgroup_sample){120, 2000, 2, 7, 3, 5000}), sizeof found);
}

static void version_1_is_read(void **state)
{
    put("memory/" ID "/memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 2\n");
    put("memory/" ID "/memory.stat", "cache 900\nrss 100\nshmem 20\ntotal_rss 100\n");
    put("memory/" ID "/memory.max_usage_in_bytes", "2000\n");
    put("pids/" ID "/pids.peak", "7\n");
    put("pids/" ID "/pids.events", "max 3\n");
    put("cpu,cpuacct/" ID "/cpuacct.usage", "5000000\n");
    const struct cgroup_sample found =
        sample("0::/" ID "\n3:memory:/" ID "\n2:cpu,cpuacct:/" ID "\n1:pids:/" ID "\n");
    assert_memory_equal(&found, (&(struct cgroup_sample){120, 2000, 2, 7, 3, 5000}), sizeof found);
}

static void a_shared_cgroup_is_not_the_sandboxes(void **state)
{
    put("user.slice/memory.events", "oom_kill 2\n");
    assert_int_equal(sample("0::/user.slice\n").oom_kills, 0);
}

static struct disk_usage walk(time_t since)
{
    AUTO_STRV struct strv roots = {0};
    struct disk_usage totals;

    strv_add(&roots, "tree");
    struct disk_usage_walk *running =
        disk_usage_start(&roots, (struct timespec){.tv_sec = since}, USAGE_OF_ALL);
    poll(&(struct pollfd){.fd = disk_usage_descriptor(running), .events = POLLIN}, 1, -1);
    assert_true(disk_usage_result(running, &totals));
    disk_usage_free(running);
    return totals;
}

static void a_walk_counts_blocks_once_and_follows_no_link(void **state)
{
    AUTO_FREE char *megabyte = memset(xcalloc(MIB + 1, 1), 'x', MIB);

    put("tree/a/file", megabyte);
    put("outside/file", megabyte);
    put("tree/sparse", "");
    assert_int_equal(truncate("tree/sparse", GIB), 0);
    assert_int_equal(link("tree/a/file", "tree/twin"), 0);
    assert_int_equal(symlink("../outside", "tree/link"), 0);
    assert_int_equal(symlink("../outside/file", "tree/file-link"), 0);

    const struct disk_usage recent = walk(time(NULL) - 100);
    assert_in_range(recent.born + recent.changed, MIB, MIB + MIB / 2);
    assert_false(recent.untouched || recent.blind);
    assert_in_range(walk(time(NULL) + 100).untouched, MIB, MIB + MIB / 2);
}

static void a_walk_admits_what_was_too_deep(void **state)
{
    AUTO_BUF struct buf path = {0};

    buf_add_text(&path, "tree/");
    for (int i = 0; i < WALK_DEPTH_MAX; i++)
        buf_add_text(&path, "d/");
    buf_add_text(&path, "file");
    put(path.data, "");
    assert_true(walk(0).blind);
}

/* The filter binds only this thread, and the walk's, which it starts. */
static void *walk_without_listing(void *totals)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

    if (seccomp_rule_add(filter, SCMP_ACT_ERRNO(EIO), SCMP_SYS(getdents64), 0) == 0 &&
        seccomp_load(filter) == 0)
        *(struct disk_usage *)totals = walk(0);
    seccomp_release(filter);
    return NULL;
}

static void a_walk_admits_a_listing_that_failed(void **state)
{
    struct disk_usage totals = {0};
    pthread_t thread;

    put("tree/file", "");
    assert_false(walk(0).blind);
    assert_int_equal(pthread_create(&thread, NULL, walk_without_listing, &totals), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    assert_true(totals.blind);
}

static void only_long_saturation_is_reported(void **state)
{
    struct busy_period period = {0};

    assert_int_equal(busy_period_add(&period, 100, SATURATION_MS - 1), 0);
    assert_int_equal(busy_period_add(&period, SATURATION_PERCENT - 1, SATURATION_BREAK_MS), 0);
    assert_int_equal(busy_period_add(&period, 100, SATURATION_MS - 1), 0);
    assert_int_equal(busy_period_add(&period, 0, SATURATION_BREAK_MS - 1), 0);
    assert_int_equal(busy_period_add(&period, 100, 1), SATURATION_MS);
    assert_int_equal(busy_period_add(&period, 100, SATURATION_MS), 0);
    assert_int_equal(busy_period_end(&period), 2 * SATURATION_MS);
}

#define CARDS                                                                                      \
    "0, GPU-aa, 3, 100, 1000\n"                                                                    \
    "1, GPU-bb, 97, 20, 2000\n"                                                                    \
    "2, GPU-cc, [N/A], [Not Supported], [N/A]\n"

static struct gpu_load load_of(const char *gpus, const char *cdi_device)
{
    AUTO_FREE char *wanted = gpus ? xstrdup(gpus) : NULL;
    AUTO_STRV struct strv devices = {0};

    if (cdi_device)
        strv_add(&devices, cdi_device);
    return gpu_load_parse(CARDS, &(struct spec){.gpus = wanted, .cdi_devices = devices});
}

static void only_the_sandboxes_gpus_count(void **state)
{
    assert_int_equal(load_of("all", NULL).memory, 120 * MIB);
    assert_int_equal(load_of("all", NULL).memory_max, 3000 * MIB);
    assert_int_equal(load_of("1", NULL).percent, 3);
    assert_int_equal(load_of("device=1,2", NULL).memory, 20 * MIB);
    assert_int_equal(load_of("device=GPU-aa", NULL).memory, 100 * MIB);
    assert_int_equal(load_of("device=2", NULL).percent, -1);
    assert_int_equal(load_of("device=2", NULL).memory, -1);
    assert_int_equal(load_of(NULL, "nvidia.com/gpu=0").percent, 3);
    assert_int_equal(load_of(NULL, "nvidia.com/gpu=all").percent, 97);
}

static void the_busiest_gpu_counts(void **state)
{
    const struct spec spec = {.gpus = (char[]){"all"}};
    struct gpu_probe probe = {0};
    struct gpu_load load = GPU_LOAD_UNKNOWN;

    setenv("PATH", root, true);
    gpu_probe_ask(&probe);
    assert_false(gpu_probe_collect(&probe, &spec, &load));
    put("nvidia-smi", "#!/bin/sh\necho '" CARDS "'\n");
    gpu_probe_ask(&probe);
    for (int i = 0; i < 3000 && !gpu_probe_collect(&probe, &spec, &load); i++)
        poll(NULL, 0, 10);
    gpu_probe_stop(&probe);
    assert_int_equal(load.percent, 97);
}

#define WITH_FOLDER(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_FOLDER(version_2_is_read),
        WITH_FOLDER(version_1_is_read),
        WITH_FOLDER(a_shared_cgroup_is_not_the_sandboxes),
        WITH_FOLDER(a_walk_counts_blocks_once_and_follows_no_link),
        WITH_FOLDER(a_walk_admits_what_was_too_deep),
        WITH_FOLDER(a_walk_admits_a_listing_that_failed),
        cmocka_unit_test(only_long_saturation_is_reported),
        cmocka_unit_test(only_the_sandboxes_gpus_count),
        WITH_FOLDER(the_busiest_gpu_counts),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
