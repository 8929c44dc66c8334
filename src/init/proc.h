/* Another process's memory, and its files in /proc. Its other threads may change what was read. */
#ifndef INIT_PROC_H
#define INIT_PROC_H

#include <sys/types.h>

#include "base/buf.h"

/* No read crosses a multiple of this, as the next page may be missing. */
#define PROC_PAGE_SIZE 4096

/* The page that was read last, since strings mostly lie side by side. Start from {.pid = PID}. */
struct proc_page {
    pid_t pid;
    bool loaded;
    uint64_t start;
    char bytes[PROC_PAGE_SIZE];
};

bool proc_read_memory(pid_t pid, uint64_t address, void *out, size_t count);
bool proc_write_memory(pid_t pid, uint64_t address, void *bytes, size_t count);
/* Appends the string and its NUL. Returns 0, EFAULT, EPERM or E2BIG. */
int proc_read_string(struct proc_page *page, uint64_t address, struct buf *out);
/* A link in /proc/PID, or "". The caller frees it. */
char *proc_read_link(pid_t pid, const char *name);
/* Appends a file in /proc/PID. */
bool proc_read_file(pid_t pid, const char *name, struct buf *out);
/* A number from the text of /proc/PID/status, or 0. */
uint32_t proc_status_field(const struct buf *status, const char *name);
/* A path from a folder's descriptor or AT_FDCWD, with any ".." left in. The caller frees it. */
char *proc_path_at(pid_t pid, int folder, const char *path);

#endif
