/*
 * What one session changed in the user's folder, and what it holds: history/ID/ in the project's
 * state folder, with a journal that only grows and the versions that it names. `diff`, `apply` and
 * `undo` need nothing but this and the user's folder, so they work alike while the session runs,
 * after it, and after a kill. The journal is lines of JSON, in which names are raw bytes.
 *
 * Unless they say otherwise, functions return 0, or -1 with errno set.
 */
#ifndef WORKSPACE_HISTORY_HISTORY_H
#define WORKSPACE_HISTORY_HISTORY_H

#include "base/json.h"
#include "mirror/replica.h"
#include "workspace/hold.h"

#define HISTORY_FOLDER "history"
#define HISTORY_JOURNAL "journal"

enum change_kind {
    CHANGE_FILE,   /* in the work tree; folders and links too */
    CHANGE_REF,    /* a ref, HEAD or a stash entry */
    CHANGE_STAGED, /* a path in the index */
    CHANGE_STATE,  /* a file in a git folder, such as those of a rebase under way */
};

struct change_key {
    enum change_kind kind;
    const char *repository; /* its folder in the work tree, "" at the top; NULL for a file */
    const char *name;       /* a path or a ref */
};

/* A file, link or folder at one time, or its absence; or a ref's or an index entry's value. */
struct version {
    mode_t mode; /* 0: there was none */
    int64_t size;
    int64_t mtime;
    char stored[32];   /* its name among the stored versions; "" if its bytes are not kept */
    char *value;       /* for refs and entries, whose text only git/ reads; NULL: there was none */
    bool has_moved_on; /* it has edits of the user's, as what the sandbox started from is lost */
};

struct change {
    struct change_key key;
    struct version before; /* the user's */
    struct version after;  /* the sandbox's */
    enum hold hold;        /* HOLD_NONE if it has crossed */
    bool ignored;          /* by git: listed in a diff, but not shown */
    bool carried;          /* held by an earlier session, and unchanged since */
};

struct history;

struct history_options {
    const char *state; /* the project's folder */
    const char *id;
    /* These describe a new history. */
    const char *root; /* the user's folder */
    const char *name; /* from --name, or NULL */
    const char *copy; /* the private copy's folder */
    bool clone;
    const char *undoes; /* the history that an `undo` takes back; NULL for a session */
    /* Hears of each hold that is new and not carried. May be NULL. */
    void (*on_hold)(void *context, const struct change *change);
    void *context;
};

/* Opens a history to add to, and makes it if there is none. Nothing waits for the disk. */
struct history *history_open(const struct history_options *options, struct error *error);
/* Opens one that exists. error->code is ENOENT if it does not. */
struct history *history_load(const char *state, const char *id, struct error *error);
/* Waits for the disk if anything was added. Accepts NULL. */
int history_close(struct history *history);

/*
 * Stores a copy of a file or link that its writer can no longer change, and fills `version`; ESTALE
 * unless the entry was as `stamp` says from start to end. For a folder, a special file or no entry
 * it only describes, as history_describe() does for anything. A version is passed on to one of the
 * calls below, which take it whatever their result, or else to history_discard().
 */
int history_snapshot(struct history *history, const struct replica *replica, const char *path,
                     const struct stamp *stamp, struct version *version);
/* The same by a hard link where it can be, for a file too large to have twice. */
int history_link(struct history *history, const struct replica *replica, const char *path,
                 const struct stamp *stamp, struct version *version);
int history_store(struct history *history, const struct buf *bytes, mode_t mode,
                  struct version *version);
/* Makes a version of another history's one of this one's; without its bytes, if that fails. */
void history_import(struct history *history, const struct history *source, struct version *version);
struct version history_describe(const struct stamp *stamp);
void history_discard(struct history *history, struct version *version);
/* As replica_content(). ENOENT if the bytes were not kept. */
int history_content(const struct history *history, const struct version *version,
                    struct content *content, struct buf *storage);
/* As replica_read(). */
int history_read(const struct history *history, const struct version *version, struct buf *out);
/* Whether a version's bytes are kept, and are those of this file or link. */
bool history_matches(const struct history *history, const struct version *version,
                     const struct replica *replica, const char *path);

/*
 * The one way in which a file reaches the user's folder or its git folder: keeps what is at
 * change->key.name, journals the change, and then puts `content` there by replica_put(). It fills
 * in change->before itself. If the put fails, the journal takes the change back. What is replaced
 * is not kept if this history wrote it and nobody has touched it since. Ends any hold on the key.
 */
int history_put(struct history *history, const struct replica *user, struct change *change,
                const struct content *content, const struct stamp *expected, struct stamp *written);
/*
 * Journals a hold, in place of any on that key, whose `before` stays if it has stored bytes; or a
 * ref's or an entry's change that is about to be made. It copies the texts. A hold on that ref or
 * entry is to be released only once the change has been made, so that a kill cannot lose it.
 */
int history_add(struct history *history, const struct change *change);
/* The change that was last added for this key did not happen after all. */
void history_cancel(struct history *history, const struct change_key *key);
/* Ends the hold on a key, if there is one: the sides agree again. */
void history_release(struct history *history, const struct change_key *key);
/* The next session on the copy has taken over the holds kept inside, so `prune` may drop them. */
void history_pass_on(struct history *history);

/* These lend what they return, until the history next changes. */
const struct change *history_held(const struct history *history, const struct change_key *key);
/* The first change that crossed: its `before` is what the user had until then. Or NULL. */
const struct change *history_first(const struct history *history, const struct change_key *key);
/*
 * Visits the keys in order. For each come the changes that crossed, oldest first, with those joined
 * between which the user changed nothing; then its hold. Those that come to nothing are left out.
 * `visit` must not change the history.
 */
void history_each(const struct history *history,
                  void (*visit)(void *context, const struct change *change), void *context);

/*
 * The folder of a repository's verified objects that the user's lacks: held commits, and those that
 * only `undo` still needs. It is made on first use. The caller frees the path.
 */
char *history_objects(const struct history *history, const char *repository, struct error *error);
/*
 * Every change of a clone's is in the branches that came back, or an `undo` has run to its end.
 * Either way, `prune` may drop what it holds.
 */
void history_mark_delivered(struct history *history);
/* Whether those two calls have been made; the first covers only the holds that stay inside. */
bool history_is_passed_on(const struct history *history, const struct change *hold);
bool history_is_delivered(const struct history *history);
const char *history_folder(const struct history *history);

#endif
