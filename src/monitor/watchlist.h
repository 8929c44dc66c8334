/* Finds the folders and files that are worth an inotify watch, and keeps those. For watch.c. */
#ifndef MONITOR_WATCHLIST_H
#define MONITOR_WATCHLIST_H

#include <sys/inotify.h>

#include "engine/spec.h"
#include "monitor/sensitive.h"

enum {
    WATCH_READS = IN_ACCESS | IN_CLOSE_NOWRITE,
    WATCH_ARRIVALS = IN_CREATE | IN_MOVED_TO,
    WATCH_CHANGES = WATCH_ARRIVALS | IN_MODIFY | IN_DELETE | IN_MOVED_FROM,
};

struct area {
    enum area_kind kind;
    int root; /* -1 if the area is one file */
    char *inside;
    size_t folders;
    size_t files;
    size_t entries_left;
    struct area *next;
};

struct target {
    int descriptor;
    struct area *area;
    char *path; /* in the area, as are all paths below */
    bool is_folder;
};

/* Start from the first two fields. It owns the descriptor. */
struct watchlist {
    int fd;
    const struct spec *spec;
    struct area *areas;
    struct target *targets; /* new ones go to the end; any change moves them */
    size_t target_count;
    bool starved; /* the kernel has refused a watch for lack of room */
};

/* Returns 0, or -1 with errno set. */
int watchlist_add_area(struct watchlist *list, enum area_kind kind, const char *host_path,
                       const char *inside);
/* Watches a folder and what is worth it below. Fails only for `path` itself. */
int watchlist_search(struct watchlist *list, struct area *area, const char *path);
/* Lets the searches of each area look at their full number of entries again. */
void watchlist_renew(struct watchlist *list);
/* Watches a file if it is sensitive. `folder` is the one that holds it. */
void watchlist_add_file(struct watchlist *list, struct area *area, int folder, const char *path);
/* Stops watching a folder and the folders below it. */
void watchlist_drop_folder(struct watchlist *list, const struct area *area, const char *path);
/* For a target whose watch the kernel has ended. */
void watchlist_forget(struct watchlist *list, struct target *target);
void watchlist_free(struct watchlist *list);

struct target *watchlist_find(const struct watchlist *list, int descriptor); /* or NULL */
/* As sensitive_kind(), but NULL for a file that a mount hides from this sandbox. */
const char *watchlist_kind(const struct watchlist *list, const struct area *area, const char *path);

#endif
