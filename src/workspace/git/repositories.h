/*
 * The git repositories of a work tree: the one at its top, submodules, and clones within it. Each
 * of the user's has a twin in the private copy, with a git folder of its own that borrows the
 * user's objects. Their files are never synced. Refs, HEAD and the index follow both ways, value by
 * value, and the host's git never starts in a git folder that the sandbox can write.
 *
 * Paths are relative to the work tree unless they say otherwise. One thread at a time uses it.
 */
#ifndef WORKSPACE_GIT_REPOSITORIES_H
#define WORKSPACE_GIT_REPOSITORIES_H

#include "engine/spec.h"
#include "mirror/watch.h"
#include "session/project.h"
#include "workspace/history/history.h"
#include "workspace/rules/policy.h"

struct repositories;

struct repositories_options {
    const struct project *project; /* the top one's layout and settings, as they were at launch */
    const char *session;
    const char *folder; /* absolute; ours alone, and kept with the copy: what both sides last had */
    const struct replica *user;
    const struct replica *sandbox;
    struct policy *policy;
    struct history *history;
    struct watch *watch; /* NULL for a sync that will not go live */
    bool clone;
    const struct strv *hide; /* workspace.hide, only so that a change to it is noticed; or NULL */

    /* Both sides' stamps of a file, if they had the same bytes then; for the sandbox's index. */
    bool (*find_synced)(void *context, const char *path, struct stamp *user, struct stamp *sandbox);
    void *context;

    bool mirrored; /* the twins reach the sandbox through a mirror; see git/unsent.h */
};

/* It borrows all of that, and does no I/O yet. The watch must not be read once it is freed. */
struct repositories *repositories_new(const struct repositories_options *options);
void repositories_free(struct repositories *repositories);

enum repository_kind {
    REPOSITORY_NONE,     /* git would not work there, or its `.git` cannot be trusted */
    REPOSITORY_PAIRED,   /* it has a twin, or gets one in the next pass */
    REPOSITORY_WORKTREE, /* one more checkout of a repository that is paired: not to be copied */
};

/* The user's side has or had a `.git` here. Outer folders come first. Repeats are cheap. */
enum repository_kind repositories_add(struct repositories *repositories, const char *folder);
void repositories_remove(struct repositories *repositories, const char *folder);
/* Whether the user's index has this path, or anything below it. */
bool repositories_track(struct repositories *repositories, const char *path);
/* The same for a folder, where what policy_is_placeholder() does not count. */
bool repositories_track_work(struct repositories *repositories, const char *folder);
/*
 * The read-only mounts of what the twins borrow. Later ones get copies of the objects instead.
 * `left_out` gets the LFS stores that are too large to send to another machine.
 */
void repositories_mount(struct repositories *repositories, struct spec *spec,
                        struct strv *left_out);

enum pass {
    /* Nothing runs inside. Makes and repairs the twins, and lets the user's side flow in. */
    PASS_LAUNCH,
    PASS_LIVE,  /* only where the watch told of something, or a wait is over */
    PASS_SWEEP, /* everywhere, as the watch cannot be relied on */
    PASS_FINAL, /* everywhere; nothing runs inside any more, and nothing is left to settle */
};

struct git_progress {
    int64_t again_ms;      /* by clock_ms(), when a pass is due though nothing happens; or 0 */
    bool tracking_changed; /* repositories_track() may answer otherwise now */
    bool vouching_changed; /* and so may the two questions below */
};

/*
 * One pass, after that over the files. Returns -1 if something that should have crossed has neither
 * done so nor been held; a later pass tries again. At launch that stops the launch.
 */
int repositories_sync(struct repositories *repositories, enum pass pass,
                      struct git_progress *progress, struct error *error);
/* Whether the watch has told of something since the last pass. */
bool repositories_have_news(const struct repositories *repositories);
/* Frees what was only kept for speed. */
void repositories_rest(struct repositories *repositories);

/* Whether a commit of the user's, or of the workspace's remote, has this file or link there. */
bool repositories_vouch(struct repositories *repositories, const char *path, mode_t mode,
                        const struct buf *bytes);

enum absence {
    ABSENCE_UNEXPLAINED,
    ABSENCE_CHECKED_OUT, /* it is tracked, and the commit that the sandbox builds on lacks it */
    ABSENCE_SPARSE,      /* the sandbox's sparse checkout leaves it out: it is not deleted at all */
};

/* Why a file is gone inside. Quick after the first call of a pass. */
enum absence repositories_explain(struct repositories *repositories, const char *path);
/* Whether the twin of the repository at the top has been deleted or wrecked. */
bool repositories_are_wrecked(struct repositories *repositories);

/* For a path in a twin's git folder, as unsent_deliver() and unsent_roll_back(). */
void repositories_deliver(struct repositories *repositories, const char *path);
int repositories_roll_back(struct repositories *repositories, const char *path);

/* Object names: the remote's branches and tags that the gateway saw, and what it pushed there. */
void repositories_saw_remote(struct repositories *repositories, const struct strv *tips);
void repositories_saw_push(struct repositories *repositories, const struct strv *tips);

/* The bytes that the index had for a path when both sides last agreed. */
bool repositories_base_blob(struct repositories *repositories, const char *path, struct buf *out);

/* The session's own that are still on a branch. `list`, unless NULL, gets the newest of them. */
int64_t repositories_count_commits(struct repositories *repositories, cJSON *list);
/*
 * After the final pass. Under --clone it brings the commits back as sandbox/SESSION, and marks the
 * history delivered if those hold everything. Adds the commits, and that branch, to `summary`.
 */
int repositories_conclude(struct repositories *repositories, cJSON *summary, struct error *error);

#endif
