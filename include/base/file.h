/*
 * Whole-file operations. Use the "beneath" ones for any path that the container can change: they
 * follow no symbolic link and never leave the folder given.
 */
#ifndef BASE_FILE_H
#define BASE_FILE_H

#include <sys/types.h>

#include "base/buf.h"
#include "base/error.h"
#include "base/strv.h"

/* Who is to own what we make for a sandbox. It is ourselves, unless we are root. */
struct file_owner {
    uid_t uid;
    gid_t gid;
};

/* Appends what one read gives, and returns as that does. Past its cap the buffer overflows. */
ssize_t fd_read_some(int fd, struct buf *out);

/* These return 0 (or a close-on-exec descriptor), or -1 with errno set. */

/* Writes everything, waiting if the descriptor is non-blocking. */
int fd_write_all(int fd, const void *bytes, size_t count);
/* Appends up to the end of the file; EFBIG past the buffer's cap. */
int fd_read_all(int fd, struct buf *out);
int fd_set_nonblocking(int fd);
/* Whether a read, or an accept, would return at once. */
bool fd_is_ready(int fd);
int fd_give(int fd, struct file_owner owner);
/* Waits until a folder's names are on the disk. */
int fd_sync_folder(int folder);
/* The names in a folder, without "." and "..", in no order. */
int fd_list(int folder, struct strv *names);

/* Never blocks on a FIFO. ELOOP at a symbolic link, EXDEV for a way out. */
int file_open_beneath(int folder, const char *path, int flags, mode_t mode);
/* EINVAL for anything but a regular file. */
int file_read_beneath(int folder, const char *path, struct buf *out);
/* Removes a file, or a folder with all in it, following no link. A missing one is fine. */
int file_remove_tree(int folder, const char *name);

/* Makes what is missing of a path below `root`, and gives that to the owner. */
int file_make_folders_beneath(const char *root, const char *path, struct file_owner owner,
                              struct error *error);

/* These take paths that only the user controls. */

bool file_exists(const char *path);
bool file_is_folder(const char *path);
int file_read(const char *path, struct buf *out, struct error *error);

/*
 * What these make outlasts a power cut: each waits for the disk, and fails if that does.
 * file_write() replaces the file in one step, so a reader sees the old contents or the new.
 */
int file_write(const char *path, const void *bytes, size_t count, mode_t mode, struct error *error);
int file_make_folders(const char *path, mode_t mode, struct error *error);
/* Syncs the folder above, since syncing a file leaves its name out. Returns 0, or -1 with errno. */
int file_sync_name(const char *path);
/* A missing file is fine. */
int file_remove(const char *path, struct error *error);

/* The same without the wait, for what no later run needs. */
int file_write_scratch(const char *path, const void *bytes, size_t count, mode_t mode,
                       struct error *error);
int file_make_scratch_folders(const char *path, mode_t mode, struct error *error);

#endif
