#include "workspace/mounts.h"

#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

/* The fields of a line in /proc/PID/mountinfo. */
enum {
    FIELD_DEVICE = 2,
    FIELD_ROOT,
    FIELD_POINT,
    FIELD_OPTIONS
};

/* As the kernel writes a path there. */
static char *escaped(const char *path)
{
    struct buf out = {0};

    for (; *path; path++) {
        if (strchr(" \t\n\\", *path))
            buf_printf(&out, "\\%03o", (unsigned)*path);
        else
            buf_add_char(&out, *path);
    }
    return buf_take(&out);
}

/* The fields of the topmost mount at `target`. */
static bool find_mount(const struct strv *lines, const char *target, struct strv *fields)
{
    AUTO_FREE char *point = escaped(target);

    for (size_t i = lines->count; i-- > 0;) {
        if (!strstr(lines->items[i], point))
            continue;
        strv_split(fields, lines->items[i], " ");
        if (fields->count > FIELD_OPTIONS && text_equal(fields->items[FIELD_POINT], point))
            return true;
        strv_free(fields);
    }
    return false;
}

static uint64_t mount_id(const struct tree *tree, const char *path)
{
    AUTO_CLOSE int fd = tree_open(tree, path, O_PATH);
    struct statx status;

    if (fd < 0 || statx(fd, "", AT_EMPTY_PATH, STATX_MNT_ID, &status) < 0)
        return 0;
    return status.stx_mask & STATX_MNT_ID ? status.stx_mnt_id : 0;
}

/* Whether `mount` shows what it should, going by `outer`, the mount of one of the tree's roots. */
static bool is_as_planned(const struct strv *lines, const struct tree *tree,
                          const struct mount *outer, const struct mount *mount)
{
    AUTO_STRV struct strv outer_fields = {0}, fields = {0};

    /* An image with a link on the way has its mounts under other names. */
    if (!path_below(mount->target, outer->target) ||
        !find_mount(lines, outer->target, &outer_fields))
        return true;
    if (!find_mount(lines, mount->target, &fields) ||
        (mount->read_only && !text_starts(fields.items[FIELD_OPTIONS], "ro")))
        return false;

    const char *relative =
        mount->kind == MOUNT_BIND ? path_below(mount->source, outer->source) : NULL;
    if (!relative || !text_equal(relative, path_below(mount->target, outer->target)))
        return true;
    const uint64_t host_mount = mount_id(tree, mount->source);
    if (host_mount && host_mount != mount_id(tree, outer->source))
        return true;
    AUTO_FREE char *tail = escaped(relative);
    AUTO_FREE char *expected = path_join(outer_fields.items[FIELD_ROOT], tail);
    return text_equal(fields.items[FIELD_ROOT], expected) &&
           text_equal(fields.items[FIELD_DEVICE], outer_fields.items[FIELD_DEVICE]);
}

int workspace_mounts_verify(const struct session *session, const struct tree *tree,
                            struct error *error)
{
    const struct spec *spec = &session->spec;
    AUTO_FREE char *path = xasprintf("/proc/%d/mountinfo", session->init_pid);
    AUTO_BUF struct buf text = {0};
    AUTO_STRV struct strv lines = {0};

    if (session->init_pid <= 0) /* the engine runs in another kernel or PID namespace */
        return 0;
    if (file_read(path, &text, error) < 0)
        return error_prefix(error, "cannot check the workspace's mounts");
    strv_split(&lines, buf_text(&text), "\n");
    for (const struct mount *outer = spec->mounts; outer < spec->mounts + spec->mount_count;
         outer++) {
        const struct tree_root *root =
            outer->kind == MOUNT_BIND ? tree_root_of(tree, outer->source) : NULL;
        for (size_t i = 0; root && text_equal(root->path, outer->source) && i < spec->mount_count;
             i++) {
            if (!is_as_planned(&lines, tree, outer, &spec->mounts[i]))
                return error_set(error,
                                 "%s is not mounted as planned: it changed during the launch, or "
                                 "is reached through a link; run again",
                                 spec->mounts[i].target);
        }
    }
    return 0;
}
