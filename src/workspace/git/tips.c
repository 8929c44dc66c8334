#include "workspace/git/tips.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "workspace/git/command.h"

#define REMOTE_FILE "remote-tips"
#define PUSHED_FILE "pushed-tips"
#define FILE_MAX ((size_t)16 << 20)

enum {
    REMOTE_TIPS_MAX = 20000,
};

/* Sorted. False if there may be more than it could read. */
static bool load(const char *state, const char *name, struct strv *tips)
{
    AUTO_FREE char *path = path_join(state, name);
    AUTO_BUF struct buf text = {.max = FILE_MAX};
    struct error error;
    const bool whole = file_read(path, &text, &error) == 0 || error.code == ENOENT;

    strv_split(tips, buf_text(&text), "\n");
    strv_sort(tips);
    return whole;
}

/* By one append, as other sessions do the same. A line that a kill cut short spoils no other. */
static int add(const char *state, const char *name, const struct strv *tips, size_t max)
{
    AUTO_FREE char *path = path_join(state, name);
    AUTO_STRV struct strv known = {0};
    AUTO_BUF struct buf lines = {0};

    load(state, name, &known);
    const bool afresh = known.count > max;
    for (size_t i = 0; i < tips->count && i < max; i++) {
        const char *tip = tips->items[i];
        if (git_is_object_name(tip) && (afresh || !strv_sorted_contains(&known, tip)))
            buf_printf(&lines, "\n%s", tip);
    }
    if (lines.length == 0)
        return 0;
    AUTO_CLOSE int fd =
        open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | (afresh ? O_TRUNC : 0),
             S_IRUSR | S_IWUSR);
    return fd < 0 || fd_write_all(fd, lines.data, lines.length) < 0 ? -1 : 1;
}

/* Set for good if a push went unrecorded, since any tip of the remote's may be that one. */
static bool lost_a_push;

bool tips_add_remote(const char *state, const struct strv *tips)
{
    return !lost_a_push && add(state, REMOTE_FILE, tips, REMOTE_TIPS_MAX) > 0;
}

void tips_add_pushed(const char *state, const struct strv *tips)
{
    lost_a_push |= add(state, PUSHED_FILE, tips, SIZE_MAX) < 0;
}

/*
 * The sandbox could launder a commit by pushing it and fetching it back, or by waiting for the user
 * to fetch it, which brings tags too; and what --clone brings back under sandbox/ has passed no
 * check.
 */
void tips_list_vouching(const char *state, const struct git_refs *user, const char *prefix,
                        struct strv *revisions)
{
    AUTO_STRV struct strv remote = {0}, pushed = {0};
    const bool knows_pushes = load(state, PUSHED_FILE, &pushed) && !lost_a_push;

    load(state, REMOTE_FILE, &remote);
    for (size_t i = 0; user && i < user->values.count; i++) {
        const struct git_row *ref = &user->values.rows[i];

        if (text_starts(ref->name, "refs/remotes/") || text_starts(ref->name, "refs/tags/") ||
            text_starts(ref->name, "refs/notes/"))
            strv_add(&remote, ref->value);
        else if (git_is_object_name(ref->value) && !text_starts(ref->name, GIT_SANDBOX_BRANCHES))
            strv_printf(revisions, "%s%s", prefix, ref->value);
    }
    STRV_FOREACH(tip, &remote) {
        if (knows_pushes && git_is_object_name(tip) && !strv_sorted_contains(&pushed, tip))
            strv_printf(revisions, "%s%s", prefix, tip);
    }
}
