#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <openssl/crypto.h>
#include <seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "base/units.h"
#include "gateway/libraries.h"
#include "protocol/channel.h"

static void a_buffer_stops_at_its_cap_and_a_reader_at_its_end(void **state)
{
    AUTO_BUF struct buf buf = {.max = 4};

    buf_add_text(&buf, "abc");
    buf_add_text(&buf, "de");
    buf_add_text(&buf, "f");
    assert_true(buf.overflowed);
    assert_string_equal(buf_text(&buf), "abc");

    struct reader reader = reader_over(buf.data, buf.length);
    assert_int_equal(reader_u16(&reader), 0x6162);
    assert_string_equal(reader_string(&reader), "");
    assert_true(reader.failed);
    assert_int_equal(reader_u8(&reader), 0);
}

/* Through the kernel, since the sanitizers would stop a read of what was freed. */
static bool memory_holds(uintptr_t address, size_t size, const char *text)
{
    static char copy[4 << 20];
    AUTO_CLOSE int memory = open("/proc/self/mem", O_RDONLY);

    assert_true(memory >= 0 && size <= sizeof copy);
    const ssize_t got = pread(memory, copy, size, (off_t)address); /* none, if it was unmapped */
    return got > 0 && memmem(copy, (size_t)got, text, strlen(text));
}

#define SECRET "a-made-up-secret"
/* The allocator itself overwrites the start of a free block. */
#define PADDED "................................" SECRET

static void a_buffer_wipes_what_it_leaves(void **state)
{
    AUTO_BUF struct buf buf = {0};

    buf_add_text(&buf, PADDED);
    const uintptr_t first = (uintptr_t)buf.data;
    assert_true(memory_holds(first, sizeof PADDED, SECRET));
    buf_truncate(&buf, 1);
    assert_false(memory_holds(first, sizeof PADDED, SECRET));

    buf_add_text(&buf, PADDED "kept");
    buf_drop(&buf, sizeof PADDED);
    assert_string_equal(buf.data, "kept");
    assert_false(memory_holds(first, buf.capacity, SECRET));

    buf_add_text(&buf, PADDED);
    buf_reserve(&buf, 500);
    const uintptr_t second = (uintptr_t)buf.data;
    assert_true(second != first && memory_holds(second, 100, SECRET));
    assert_false(memory_holds(first, 100, SECRET));
    buf_free(&buf);
    assert_false(memory_holds(second, 100, SECRET));
}

static void so_do_a_list_a_json_value_and_a_large_block(void **state)
{
    const size_t large = (2 << 20) + 100;
    struct strv list = {0};

    json_init();
    mallopt(M_MMAP_MAX, 0); /* or freeing the large block would unmap it */
    mallopt(M_TRIM_THRESHOLD, -1);
    strv_add(&list, PADDED);
    cJSON *value = cJSON_CreateString(PADDED);
    char *block = xcalloc(large, 1);
    for (size_t at = 0; at + sizeof SECRET <= large; at += sizeof SECRET)
        strcpy(block + at, SECRET);
    const struct {
        uintptr_t address;
        size_t size;
    } places[] = {{(uintptr_t)list.items[0], sizeof PADDED},
                  {(uintptr_t)value->valuestring, sizeof PADDED},
                  {(uintptr_t)block, large}};

    for (size_t i = 0; i < ARRAY_SIZE(places); i++)
        assert_true(memory_holds(places[i].address, places[i].size, SECRET));
    strv_free(&list);
    cJSON_Delete(value);
    alloc_free(block);
    for (size_t i = 0; i < ARRAY_SIZE(places); i++)
        assert_false(memory_holds(places[i].address, places[i].size, SECRET));
}

static void so_does_openssl_in_the_gateway(void **state)
{
    assert_true(libraries_start());
    char *block = OPENSSL_strdup(PADDED);
    const uintptr_t first = (uintptr_t)block;
    void *neighbour = OPENSSL_malloc(sizeof PADDED); /* so that it cannot grow in place */

    block = OPENSSL_realloc(block, 5000);
    const uintptr_t second = (uintptr_t)block;
    assert_true(memory_holds(second, sizeof PADDED, SECRET));
    assert_false(memory_holds(first, sizeof PADDED, SECRET));
    OPENSSL_free(block);
    assert_false(memory_holds(second, sizeof PADDED, SECRET));
    OPENSSL_free(neighbour);
}

static void formatting_leaves_nothing_on_the_stack(void **state)
{
    const size_t depth = 8 << 10;
    const uintptr_t below = (uintptr_t)__builtin_frame_address(0) - depth;

    for (int padding = 1; padding < 1100; padding += 50) {
        alloc_free(xasprintf("%*s%s", padding, "", SECRET SECRET));
        assert_false(memory_holds(below, depth, SECRET));
    }
}

static void formatted_text_is_whole_at_every_length(void **state)
{
    for (int length = 1; length < 1100; length++) {
        AUTO_FREE char *text = xasprintf("%*d", length, 7);
        assert_true(strlen(text) == (size_t)length && text[length - 1] == '7');
    }
}

static void sizes_and_durations_read_as_people_write_them(void **state)
{
    int64_t value;

    for (const char *const *text = WORDS("8g", "8G", "8GB", "8 GiB", " 8192m ", "8589934592");
         *text; text++) {
        assert_true(units_parse_size(*text, &value));
        assert_int_equal(value, 8 * GIB);
    }
    for (const char *const *text = WORDS("", "g", "-1", "1e3", "0x10", "1,5g", "8gg", "99999p");
         *text; text++)
        assert_false(units_parse_size(*text, &value));
    for (const char *const *text = WORDS("5400", "90m", "1.5h", "1h30m", "1 hour 30 min"); *text;
         text++) {
        assert_true(units_parse_duration(*text, &value));
        assert_int_equal(value, 5400);
    }
    for (const char *const *text = WORDS("", "1h30", "5ms", "soon"); *text; text++)
        assert_false(units_parse_duration(*text, &value));
    assert_false(units_parse_count("99999999999999999999", INT64_MAX, &value));
}

static void escaped_text_cannot_steer_a_terminal(void **state)
{
    AUTO_FREE char *text = text_escaped("a\033[2J\n\xff\xc2\x9b\xe2\x80\xae\xc0\xaf é");

    assert_string_equal(text, "a\\x1b[2J\\n\\xff\\u009b\\u202e\\xc0\\xaf é");
}

static void a_real_shell_reads_random_quoted_words_back(void **state)
{
    static const char awkward[] = "'\"\\$`!*?[]{}()<>|&;#~= \t\n-a%";
    AUTO_BUF struct buf script = {0}, expected = {0}, output = {0};
    unsigned seed = 1;
    struct error error;

    buf_add_text(&script, "printf '%s\\0'");
    for (int i = 0; i < 2000; i++) {
        char word[12] = {0};
        for (int at = rand_r(&seed) % (int)sizeof word; at-- > 0;)
            word[at] = (char)(rand_r(&seed) % 4 ? awkward[rand_r(&seed) % strlen(awkward)]
                                                : 1 + rand_r(&seed) % 255);
        buf_add_char(&script, ' ');
        text_shell_quote(&script, word);
        buf_add_string(&expected, word);
    }
    for (const char *const *shell = WORDS("sh", "bash"); *shell; shell++) {
        const struct process_io io = {script.data, script.length, &output};
        buf_clear(&output);
        assert_int_equal(process_run(&(struct process_options){WORDS(*shell)}, &io, &error), 0);
        assert_int_equal(output.length, expected.length);
        assert_memory_equal(output.data, expected.data, expected.length);
    }
}

static void paths_compare_by_whole_components(void **state)
{
    AUTO_FREE char *normal = path_normalize("/a/b", "../../../c/./d//");

    assert_string_equal(normal, "/c/d");
    assert_string_equal(path_below("/a/b/c", "/a"), "b/c");
    assert_string_equal(path_below("/a", "/"), "a");
    assert_null(path_below("/ab", "/a"));
}

static void nothing_beneath_follows_a_link(void **state)
{
    char name[] = "/tmp/beneath-XXXXXX";
    AUTO_CLOSE int root = open(mkdtemp(name), O_RDONLY | O_DIRECTORY);
    const struct file_owner owner = {getuid(), getgid()};
    struct error error;

    assert_int_equal(file_make_folders_beneath(name, "outside/kept", owner, &error), 0);
    assert_int_equal(file_make_folders_beneath(name, "inner", owner, &error), 0);
    AUTO_CLOSE int inner = openat(root, "inner", O_DIRECTORY);
    assert_int_equal(symlinkat("../outside", inner, "link"), 0);
    assert_int_equal(file_open_beneath(inner, "link/kept", O_RDONLY, 0), -1);
    assert_int_equal(file_open_beneath(inner, "../outside", O_RDONLY, 0), -1);
    assert_int_equal(file_make_folders_beneath(name, "inner/link/new", owner, &error), -1);
    assert_true(text_ends(error.text, "remove the link or file that is in the way"));
    assert_int_equal(file_remove_tree(root, "inner"), 0);
    assert_int_equal(faccessat(root, "outside/kept", F_OK, 0), 0);
    assert_int_equal(file_remove_tree(AT_FDCWD, name), 0);
}

static void a_folder_that_cannot_be_read_is_not_called_empty(void **state)
{
    const pid_t child = fork();

    if (child == 0) {
        scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
        struct strv names = {0};

        if (fd_list(AT_FDCWD, &names) < 0 ||
            seccomp_rule_add(filter, SCMP_ACT_ERRNO(EIO), SCMP_SYS(getdents64), 0) < 0 ||
            seccomp_load(filter) < 0)
            _exit(2);
        _exit(fd_list(AT_FDCWD, &names) < 0 && errno == EIO ? 0 : 1);
    }
    assert_int_equal(process_wait(child), 0);
}

static void a_tree_of_any_depth_is_removed(void **state)
{
    char name[] = "/tmp/deep-XXXXXX";
    int folder = open(mkdtemp(name), O_DIRECTORY);

    /* The names that deep folders are moved to are taken, by a file and by the tree itself. */
    close(openat(folder, "deep-0", O_CREAT, 0600));
    for (int depth = 0; depth < 3000; depth++) {
        const int above = folder;
        assert_int_equal(mkdirat(above, "deep-1", 0700), 0);
        folder = openat(above, "deep-1", O_DIRECTORY);
        close(above);
    }
    close(folder);
    assert_int_equal(file_remove_tree(AT_FDCWD, name), 0);
    assert_false(file_exists(name));
}

static int receive_raw(const char *bytes, size_t count, int fd, struct channel_message *message)
{
    int ends[2];

    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    struct channel channel = {.fd = ends[0]};
    assert_int_equal(channel_write(ends[1], bytes, count, fd), count);
    close(ends[1]);
    const int result = channel_receive(&channel, message, -1);
    channel_close(&channel);
    return result;
}

static void a_channel_refuses_a_huge_frame_and_a_missing_descriptor(void **state)
{
    struct channel_message message;

    assert_int_equal(receive_raw("\0\7\0\1\0\0\0\1x", 9, STDERR_FILENO, &message), 1);
    assert_true(message.type == 7 && message.length == 1 && close(message.fd) == 0);
    assert_int_equal(receive_raw("\0\7\0\1\0\0\0\1x", 9, -1, &message), -1);
    assert_int_equal(receive_raw("\0\7\0\0\x7f\0\0\0", 8, -1, &message), -1);
    assert_int_equal(receive_raw("\0\7\0\0\0\0\0\2x", 9, -1, &message), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_buffer_stops_at_its_cap_and_a_reader_at_its_end),
        cmocka_unit_test(a_buffer_wipes_what_it_leaves),
        cmocka_unit_test(so_do_a_list_a_json_value_and_a_large_block),
        cmocka_unit_test(so_does_openssl_in_the_gateway),
        cmocka_unit_test(formatting_leaves_nothing_on_the_stack),
        cmocka_unit_test(formatted_text_is_whole_at_every_length),
        cmocka_unit_test(sizes_and_durations_read_as_people_write_them),
        cmocka_unit_test(escaped_text_cannot_steer_a_terminal),
        cmocka_unit_test(a_real_shell_reads_random_quoted_words_back),
        cmocka_unit_test(paths_compare_by_whole_components),
        cmocka_unit_test(nothing_beneath_follows_a_link),
        cmocka_unit_test(a_folder_that_cannot_be_read_is_not_called_empty),
        cmocka_unit_test(a_tree_of_any_depth_is_removed),
        cmocka_unit_test(a_channel_refuses_a_huge_frame_and_a_missing_descriptor),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
