/*
 * Walks back from both ends of an update, newest commit first, until all that is left is known to
 * lie behind the old end. Dates only choose the order: false ones cost time, and prove nothing.
 */
#include "push/history.h"

#include <limits.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "push/object_id.h"

enum {
    FROM_NEW = 1,
    FROM_OLD = 2,
    PARENTS_MAX = 128,
    SUBJECT_LENGTH_MAX = 100,
    TAG_DEPTH_MAX = 8,
};

struct commit {
    struct digest id; /* first, so that strcmp orders these */
    char *subject;    /* NULL if the commit could not be read */
    struct strv parents;
    long long date;
    unsigned marks;
    bool queued;
    struct commit *next; /* in the order of discovery */
};

struct walk {
    struct object_store *store;
    const struct push_request *request;
    bool pushed_only;
    void *known; /* a tsearch tree, which owns the commits */
    size_t known_count;
    struct commit *first;
    struct commit **end;
    struct commit **queue; /* a heap, with the newest on top */
    size_t queued_count;
    size_t undecided; /* queued commits that are not known to lie behind the old end */
};

static int compare_ids(const void *left, const void *right)
{
    return strcmp(left, right);
}

static int compare_to_item(const void *id, const void *item)
{
    return strcmp(id, *(char *const *)item);
}

static void free_commit(void *pointer)
{
    struct commit *commit = pointer;

    strv_free(&commit->parents);
    free(commit->subject);
    free(commit);
}

/* Reads the line "NAME ID" at *text, and moves past it. */
static bool take_header(const char **text, const char *name, size_t id_size, struct digest *id)
{
    const char *value = text_after(*text, name);

    if (!value || !object_id_parse(value, id_size, '\n', id))
        return false;
    *text = value + 2 * id_size + 1;
    return true;
}

/* As in git, only the lines right after "tree" name parents. */
static void parse_commit(struct commit *commit, const char *text, size_t id_size)
{
    struct digest id;

    if (!take_header(&text, "tree ", id_size, &id))
        return;
    while (commit->parents.count < PARENTS_MAX && take_header(&text, "parent ", id_size, &id))
        strv_add(&commit->parents, id.hex);

    const char *committer = strstr(text, "\ncommitter ");
    const char *address_end = committer ? strchr(committer, '>') : NULL;
    commit->date = address_end ? strtoll(address_end + 1, NULL, 10) : 0;

    const char *gap = strstr(text, "\n\n");
    const char *message = gap ? gap + strspn(gap, "\n") : "";
    const size_t length = strcspn(message, "\n");
    commit->subject = xstrndup(message, length < SUBJECT_LENGTH_MAX ? length : SUBJECT_LENGTH_MAX);
}

static bool is_shallow(const struct push_request *request, const char *id)
{
    return bsearch(id, strv_array(&request->shallow), request->shallow.count, sizeof(char *),
                   compare_to_item) != NULL;
}

static struct commit *load(struct walk *walk, const char *id)
{
    struct commit *const *found = tfind(id, &walk->known, compare_ids);

    if (found)
        return *found;
    struct commit *commit = xcalloc(1, sizeof *commit);
    AUTO_FREE char *text = object_store_read(walk->store, id, "commit");

    memcpy(commit->id.hex, id, strnlen(id, sizeof commit->id.hex - 1));
    if (text)
        parse_commit(commit, text, walk->request->id_size);
    /* A server that accepts shallow pushes would cut the history here. */
    if (is_shallow(walk->request, id))
        strv_free(&commit->parents);

    if (!tsearch(commit, &walk->known, compare_ids))
        alloc_fail();
    walk->known_count++;
    *walk->end = commit;
    walk->end = &commit->next;
    return commit;
}

static void enqueue(struct walk *walk, struct commit *commit)
{
    size_t at = walk->queued_count++;

    walk->queue = xreallocarray(walk->queue, walk->queued_count, sizeof(struct commit *));
    for (; at > 0 && walk->queue[(at - 1) / 2]->date < commit->date; at = (at - 1) / 2)
        walk->queue[at] = walk->queue[(at - 1) / 2];
    walk->queue[at] = commit;
    commit->queued = true;
}

static void dequeue(struct walk *walk)
{
    struct commit **queue = walk->queue;
    struct commit *newest = queue[0];
    struct commit *last = queue[--walk->queued_count];
    size_t at = 0;

    for (size_t child; (child = 2 * at + 1) < walk->queued_count; at = child) {
        if (child + 1 < walk->queued_count && queue[child + 1]->date > queue[child]->date)
            child++;
        if (queue[child]->date <= last->date)
            break;
        queue[at] = queue[child];
    }
    queue[at] = last;
    newest->queued = false;
}

static bool is_undecided(const struct commit *commit)
{
    return commit->queued && !(commit->marks & FROM_OLD);
}

static void mark(struct walk *walk, const char *id, unsigned marks)
{
    if (walk->pushed_only && !object_store_is_pushed(walk->store, id))
        return;
    struct commit *commit = load(walk, id);

    if ((commit->marks & marks) == marks)
        return;
    walk->undecided -= is_undecided(commit);
    commit->marks |= marks;
    if (!commit->queued)
        enqueue(walk, commit);
    walk->undecided += is_undecided(commit);
}

static void spread_marks(struct walk *walk)
{
    long long oldest_gained = LLONG_MAX;

    while (walk->queued_count > 0 && walk->known_count < HISTORY_WALK_MAX) {
        const struct commit *commit = walk->queue[0];

        if (is_undecided(commit)) {
            walk->undecided--;
            oldest_gained = commit->date < oldest_gained ? commit->date : oldest_gained;
        } else if (walk->undecided == 0 && commit->date < oldest_gained) {
            /* Not sooner: a commit of the same second may yet show that one was not gained. */
            break;
        }
        dequeue(walk);
        STRV_FOREACH(parent, &commit->parents)
            mark(walk, parent, commit->marks);
    }
}

static struct digest peel_tags(const struct walk *walk, struct digest id)
{
    for (int depth = 0; depth < TAG_DEPTH_MAX; depth++) {
        AUTO_FREE char *tag = object_store_read(walk->store, id.hex, "tag");
        const char *text = tag;

        if (!tag || !take_header(&text, "object ", walk->request->id_size, &id))
            break;
    }
    return id;
}

static void list_gained(const struct walk *walk, struct ref_history *history)
{
    for (const struct commit *commit = walk->first; commit; commit = commit->next) {
        if (commit->marks != FROM_NEW)
            continue;
        if (!commit->subject)
            history->complete = false;
        else if (history->count++ < HISTORY_LISTED_MAX)
            strv_printf(&history->commits, "%.*s %s", OBJECT_ID_SHOWN_DIGITS, commit->id.hex,
                        commit->subject);
    }
}

struct ref_history history_walk(struct object_store *store, const struct push_request *request,
                                const struct push_command *command)
{
    const bool creates = object_id_is_zero(command->old_id.hex);
    struct walk walk = {.store = store, .request = request, .pushed_only = creates};

    walk.end = &walk.first;
    if (creates) {
        mark(&walk, peel_tags(&walk, command->new_id).hex, FROM_NEW);
    } else {
        mark(&walk, command->new_id.hex, FROM_NEW);
        mark(&walk, command->old_id.hex, FROM_OLD);
    }
    spread_marks(&walk);

    struct ref_history history = {
        .fast_forward = creates || (load(&walk, command->old_id.hex)->marks & FROM_NEW),
        /* A new ref's walk takes an id that it lacks for one that the host has. */
        .complete = walk.undecided == 0 && !(creates && object_store_has_unread(store)),
    };
    list_gained(&walk, &history);
    tdestroy(walk.known, free_commit);
    free(walk.queue);
    return history;
}
