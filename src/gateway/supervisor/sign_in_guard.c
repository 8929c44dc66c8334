#include "gateway/supervisor/sign_in_guard.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/loop.h"
#include "base/path.h"
#include "gateway/supervisor/token_ledger.h"

enum {
    LOOK_MS = 250 /* by the clock, so that no rate of changes can keep the loop busy */
};

struct sign_in_guard {
    struct sign_in_guard_options options;
    char *folder_path;
    int folder;
    const char *name;
    struct event *timer;

    struct stat seen; /* zeroes if it could not be had */
    bool suspect;     /* at the last look, which may have fallen in the middle of a write */
    struct buf kept;
    struct tokens kept_tokens;
};

static bool has_changed(struct sign_in_guard *guard)
{
    const struct stat before = guard->seen;
    struct stat *now = &guard->seen;

    if (fstatat(guard->folder, guard->name, now, AT_SYMLINK_NOFOLLOW) < 0)
        *now = (struct stat){0};
    return now->st_ino != before.st_ino || now->st_size != before.st_size ||
           now->st_ctim.tv_sec != before.st_ctim.tv_sec ||
           now->st_ctim.tv_nsec != before.st_ctim.tv_nsec;
}

/* Keeps the file's contents if they are the user's whole sign-in. `found` gets their tokens. */
static bool keep_if_whole(struct sign_in_guard *guard, struct tokens *found)
{
    const struct sign_in_guard_options *options = &guard->options;
    AUTO_BUF struct buf contents = {.max = SIGN_IN_FILE_MAX};

    if (file_read_beneath(guard->folder, guard->name, &contents) < 0)
        return false;
    *found = tokens_parse(options->format, buf_text(&contents), contents.length);
    if (token_ledger_find_all(options->ledger, found) != STANDING_CURRENT ||
        !found->of[TOKEN_ACCESS] ||
        (guard->kept_tokens.of[TOKEN_REFRESH] && !found->of[TOKEN_REFRESH]))
        return false;
    buf_clear(&guard->kept);
    buf_add(&guard->kept, contents.data, contents.length);
    tokens_free(&guard->kept_tokens);
    guard->kept_tokens = *found;
    *found = (struct tokens){0};
    options->on_tokens(options->context, &guard->kept_tokens);
    return true;
}

/* A folder in the file's place is only moved aside, as emptying it could take any time. */
static int move_into_place(const struct sign_in_guard *guard, const char *temporary)
{
    if (renameat(guard->folder, temporary, guard->folder, guard->name) == 0)
        return 0;
    return errno == EISDIR
               ? renameat2(guard->folder, temporary, guard->folder, guard->name, RENAME_EXCHANGE)
               : -1;
}

static int restore(const struct sign_in_guard *guard, struct error *error)
{
    AUTO_FREE char *temporary = xasprintf("%s.%s", guard->name, digest_random(16).hex);
    AUTO_CLOSE int file =
        chmod(guard->folder_path, 0700) < 0
            ? -1
            : file_open_beneath(guard->folder, temporary, O_WRONLY | O_CREAT | O_EXCL, 0600);

    if (file >= 0 && fd_give(file, guard->options.session->owner) == 0 &&
        fd_write_all(file, guard->kept.data, guard->kept.length) == 0 &&
        move_into_place(guard, temporary) == 0)
        return 0;
    error_errno(error, "cannot write %s/%s", guard->folder_path, guard->name);
    unlinkat(guard->folder, temporary, 0);
    return -1;
}

static void inspect(struct sign_in_guard *guard)
{
    const struct sign_in_guard_options *options = &guard->options;
    const bool was_suspect = guard->suspect;
    AUTO_TOKENS struct tokens found = {0};
    struct error error;

    guard->suspect = false;
    if (keep_if_whole(guard, &found) ||
        token_ledger_find_all(options->ledger, &guard->kept_tokens) != STANDING_CURRENT)
        return;
    if (!was_suspect) {
        guard->suspect = true;
        return;
    }
    const bool replaced = !tokens_are_empty(&found) &&
                          token_ledger_find_all(options->ledger, &found) == STANDING_FOREIGN;
    options->on_restored(options->context, replaced,
                         restore(guard, &error) < 0 ? error.text : NULL);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    struct sign_in_guard *guard = context;

    (void)fd, (void)what;
    if (has_changed(guard) || guard->suspect)
        inspect(guard);
    loop_arm(guard->timer, LOOK_MS);
}

struct sign_in_guard *sign_in_guard_new(const char *root,
                                        const struct sign_in_guard_options *options,
                                        struct error *error)
{
    AUTO_FREE char *path = path_join(root, options->format->path);
    AUTO_FREE char *folder_path = path_parent(path);
    const int folder = open(folder_path, O_PATH | O_DIRECTORY | O_CLOEXEC);

    if (folder < 0) {
        error_errno(error, "cannot open %s", folder_path);
        return NULL;
    }
    struct sign_in_guard *guard = xcalloc(1, sizeof *guard);
    *guard = (struct sign_in_guard){
        .options = *options,
        .folder_path = TAKE(folder_path),
        .folder = folder,
        .name = path_name(options->format->path),
        .timer = loop_timer(options->session->loop, on_timer, guard),
    };
    on_timer(-1, 0, guard);
    return guard;
}

void sign_in_guard_free(struct sign_in_guard *guard)
{
    if (!guard)
        return;
    guard->suspect = true;
    inspect(guard);
    loop_forget(&guard->timer);
    fd_close(&guard->folder);
    buf_free(&guard->kept);
    tokens_free(&guard->kept_tokens);
    free(guard->folder_path);
    free(guard);
}
