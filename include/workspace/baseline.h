/*
 * What a workspace was when its session began. It is kept on disk, in guarded/SESSION/ of the
 * project's state folder, until the review at the end; after a crash the next run finds it there.
 */
#ifndef WORKSPACE_BASELINE_H
#define WORKSPACE_BASELINE_H

#include "workspace/snapshot.h"

#define BASELINE_FOLDER "guarded"
#define AUTO_BASELINE __attribute__((cleanup(baseline_free)))

/* Start from {.lock = -1}. Paths are absolute and on the host, unless they say otherwise. */
struct baseline {
    char *session;
    char *work_tree;
    char *workdir;
    char *inside_root;
    char *git_dir; /* NULL without git, as is the next */
    char *common_dir;
    char *clone_source; /* the git folder that a private clone's commits go back to, or NULL */
    bool sha256;
    bool indirect_index; /* the user's git writes such indexes; see git_index.h */
    int64_t started_at;  /* on the clock of files' change times */
    struct strv refs;    /* see git_refs.h */

    struct strv includes;     /* config files that git reads besides a repository's own */
    struct strv remote_paths; /* what git tries for a remote's name once its config lacks it */
    struct strv protected;    /* settings files and folders */
    struct strv hook_dirs;    /* those among them that hold hooks */
    struct strv unprotected;  /* relative to any folder */
    struct strv masked;       /* what the sandbox cannot reach */
    struct strv placeholders; /* empty folders made as mount points */
    struct snapshot metadata;
    struct snapshot settings;
    struct snapshot masks; /* what each of `masked` was */

    char *folder;
    int lock; /* held while the session lives */
};

/* Makes a session's folder if need be, and takes its lock. */
int baseline_claim(struct baseline *baseline, const char *state, const char *session,
                   struct error *error);
/* These need the claim. The first also reserves disk space, for a review on a full disk. */
int baseline_save(struct baseline *baseline, struct error *error);
void baseline_free_reserve(const struct baseline *baseline);
int baseline_save_metadata(const struct baseline *baseline, struct error *error);
/* error->code is ENOENT if the session has saved none. */
int baseline_load(struct baseline *baseline, const char *state, const char *session,
                  struct error *error);
bool baseline_is_live(const char *state, const char *session);
/* Whether the path is, or lies below, one in that list. */
bool baseline_is_masked(const struct baseline *baseline, const char *path);
bool baseline_is_protected(const struct baseline *baseline, const char *path);
/* Opens the folders that its sandbox could write. */
int baseline_open_tree(const struct baseline *baseline, struct tree *tree, struct error *error);
/* Removes it from disk. */
void baseline_retire(struct baseline *baseline);
void baseline_free(struct baseline *baseline);

/* These make a project's sessions take turns, until the descriptor (if not -1) is closed: */
/* at looking at git's metadata, though not with one that keeps its turn, as if it is suspended; */
#define BASELINE_TURN_PATIENCE_MS 2000
#define BASELINE_TURN_RETRY_MS 2
int baseline_take_turn(const char *state);
int baseline_try_turn(const char *state); /* EWOULDBLOCK while another has it */
/* at clearing up after crashes and making their own claim, which no live guard should wait for. */
int baseline_take_launch_turn(const char *state);

#endif
