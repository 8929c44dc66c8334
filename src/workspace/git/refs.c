#include "workspace/git/refs.h"

#include <errno.h>
#include <string.h>
#include <time.h>

#include "base/text.h"
#include "workspace/git/command.h"
#include "workspace/git/files.h"

#define PACKED "packed-refs"
#define STASH "refs/stash"
#define STASH_LOG "logs/refs/stash"

enum {
    REF_NAME_MAX = 1024,
    REFS_MAX = 250000,
    STASHES_MAX = 2000,
};

void git_refs_free(struct git_refs *refs)
{
    git_table_free(&refs->values);
    strv_free(&refs->stash);
    strv_free(&refs->elsewhere);
}

const char *git_refs_resolve(const struct git_refs *refs, const char *value)
{
    if (value && text_starts(value, GIT_SYMBOLIC))
        value = git_table_get(&refs->values, value + strlen(GIT_SYMBOLIC));
    return value && git_is_object_name(value) ? value : NULL;
}

/* The rules of git-check-ref-format(1). */
bool git_ref_is_shared(const char *name)
{
    for (const char *at = name; *at; at++) {
        if ((unsigned char)*at <= ' ' || strchr("~^:?*[\\\x7f", *at))
            return false;
    }
    for (const char *const *bad = WORDS("..", "/.", "//", "@{", ".lock/"); *bad; bad++) {
        if (strstr(name, *bad))
            return false;
    }
    return (text_starts(name, GIT_BRANCHES) || text_starts(name, "refs/tags/") ||
            text_starts(name, "refs/remotes/") || text_starts(name, "refs/notes/")) &&
           strlen(name) <= REF_NAME_MAX && !text_ends(name, "/") && !text_ends(name, ".") &&
           !text_ends(name, ".lock");
}

/* What follows an object's name and one blank, or NULL. */
static const char *after_object(const char *line, size_t hash_size)
{
    const size_t digits = strspn(line, "0123456789abcdef");

    return digits == 2 * hash_size && line[digits] == ' ' ? line + digits + 1 : NULL;
}

char *git_refs_parse_value(const char *text, size_t hash_size)
{
    AUTO_FREE char *line = xstrndup(text, strcspn(text, "\r\n"));
    const char *target = text_after(line, GIT_SYMBOLIC);

    if (target ? git_ref_is_shared(target)
               : git_is_object_name(line) && strlen(line) == 2 * hash_size)
        return TAKE(line);
    return xstrdup(GIT_BROKEN);
}

bool git_refs_parse_packed(struct git_refs *refs, const char *text, size_t hash_size)
{
    AUTO_GIT_TABLE struct git_table loose = refs->values;
    AUTO_STRV struct strv lines = {0};
    const char *previous = "";

    refs->values = (struct git_table){0};
    strv_split(&lines, text, "\n");
    STRV_FOREACH(line, &lines) {
        const char *name = after_object(line, hash_size);

        if (*line == '#' || *line == '^')
            continue;
        if (!name || strcmp(previous, name) >= 0 || refs->values.count == REFS_MAX)
            return false;
        AUTO_FREE char *value = xstrndup(line, 2 * hash_size);
        git_table_set(&refs->values, name, git_ref_is_shared(name) ? value : NULL);
        previous = name;
    }
    git_table_merge(&refs->values, &loose);
    return true;
}

void git_refs_add_stash(struct git_refs *refs, const char *line, size_t hash_size)
{
    if (!after_object(line, hash_size) || refs->stash.count == STASHES_MAX)
        return;
    AUTO_FREE char *name = xasprintf(GIT_STASHES "%.*s", (int)(2 * hash_size), line);
    git_table_set(&refs->values, name, name + strlen(GIT_STASHES));
    strv_add(&refs->stash, line);
}

void git_refs_parse_stash(struct git_refs *refs, const char *reflog, size_t hash_size)
{
    AUTO_STRV struct strv lines = {0};

    strv_split(&lines, reflog, "\n");
    STRV_FOREACH(line, &lines) {
        const char *rest = after_object(line, hash_size);
        git_refs_add_stash(refs, rest ? rest : "", hash_size);
    }
}

size_t git_refs_find_stash(const struct git_refs *refs, const char *commit)
{
    size_t place = 0;

    while (place < refs->stash.count && !text_starts(refs->stash.items[place], commit))
        place++;
    return place;
}

/* Leaves *value NULL if there is no file. */
static int read_loose(const struct replica *twin, const char *name, size_t hash_size, char **value)
{
    AUTO_BUF struct buf text = {.max = 2 * REF_NAME_MAX};

    if (replica_read(twin, name, &text, NULL) == 0 || errno == EFBIG)
        *value = git_refs_parse_value(buf_text(&text), hash_size);
    return *value || errno == ENOENT || errno == EINVAL ? 0 : -1;
}

/* Loose refs come first, as in git, so that none is missed while `git pack-refs` moves it. */
int git_refs_read(struct git_refs *refs, const struct replica *twin, size_t hash_size)
{
    AUTO_BUF struct buf packed = {0}, stash = {0};
    struct git_listing listing = {0};
    const int result = git_files_list(&listing, twin, WORDS("HEAD", "refs"));
    AUTO_GIT_TABLE struct git_table files = listing.files;

    GIT_TABLE_FOREACH(file, &files) {
        AUTO_FREE char *value = NULL;

        if ((git_ref_is_shared(file->name) || text_equal(file->name, "HEAD")) &&
            read_loose(twin, file->name, hash_size, &value) < 0)
            return -1;
        git_table_set(&refs->values, file->name, value);
    }
    if (result < 0 || git_files_read(twin, PACKED, &packed) < 0 ||
        git_files_read(twin, STASH_LOG, &stash) < 0)
        return -1;
    if (!git_refs_parse_packed(refs, buf_text(&packed), hash_size) ||
        !git_table_get(&refs->values, "HEAD")) {
        errno = EINVAL;
        return -1;
    }
    git_refs_parse_stash(refs, buf_text(&stash), hash_size);
    return 0;
}

static int write_value(const struct replica *twin, const char *name, const char *value)
{
    AUTO_BUF struct buf text = {0};

    if (!value)
        return replica_remove(twin, name);
    buf_printf(&text, "%s\n", value);
    return replica_write(twin, name, &text);
}

/* Where a ref's line starts in the text of packed-refs, or NULL. */
static const char *find_packed(const struct buf *packed, const char *name, size_t hash_size)
{
    AUTO_FREE char *end = xasprintf(" %s\n", name);
    const char *found = strstr(buf_text(packed), end);

    return found && (size_t)(found - packed->data) >= 2 * hash_size ? found - 2 * hash_size : NULL;
}

char *git_refs_read_head(const struct replica *own, const struct replica *common, size_t hash_size)
{
    AUTO_FREE char *head = NULL, *value = NULL;
    AUTO_BUF struct buf packed = {0};

    if (read_loose(own, "HEAD", hash_size, &head) < 0 || !head)
        return NULL;
    const char *branch = text_after(head, GIT_SYMBOLIC);
    if (!branch)
        value = TAKE(head);
    else if (read_loose(common, branch, hash_size, &value) < 0 ||
             (!value && git_files_read(common, PACKED, &packed) < 0))
        return NULL;
    const char *line = value ? NULL : find_packed(&packed, branch, hash_size);
    if (line)
        value = xstrndup(line, 2 * hash_size);
    return value && git_is_object_name(value) ? TAKE(value) : NULL;
}

static int remove_packed(const struct replica *twin, const char *name, size_t hash_size)
{
    AUTO_BUF struct buf packed = {0}, rest = {0};

    if (git_files_lock(twin, PACKED) < 0)
        return -1;
    const int result = git_files_read(twin, PACKED, &packed);
    const char *line = find_packed(&packed, name, hash_size);
    if (result < 0 || !line)
        return git_files_unlock(twin, PACKED, result);
    const char *next = line + 2 * hash_size + strlen(name) + 2;
    const char *peeled_end = *next == '^' ? strchr(next, '\n') : NULL;
    buf_add(&rest, packed.data, (size_t)(line - packed.data));
    buf_add_text(&rest, peeled_end ? peeled_end + 1 : next);
    return git_files_unlock(twin, PACKED, replica_write(twin, PACKED, &rest));
}

int git_refs_drop_packed(const struct replica *twin, const struct git_table *refs, size_t hash_size)
{
    AUTO_BUF struct buf packed = {0}, rest = {0};
    AUTO_STRV struct strv lines = {0};
    bool drops = false;

    if (git_files_lock(twin, PACKED) < 0)
        return -1;
    if (git_files_read(twin, PACKED, &packed) < 0)
        return git_files_unlock(twin, PACKED, -1);
    strv_split(&lines, buf_text(&packed), "\n");
    STRV_FOREACH(line, &lines) {
        const char *name = after_object(line, hash_size);
        const char *value = name ? git_table_get(refs, name) : NULL;

        /* A line with "^" belongs to the tag above it. */
        drops = *line == '^' ? drops : value && text_starts(line, value);
        if (!drops)
            buf_printf(&rest, "%s\n", line);
    }
    return git_files_unlock(twin, PACKED,
                            rest.length == packed.length ? 0 : replica_write(twin, PACKED, &rest));
}

static int repack(const struct replica *twin, const char *name, const char *object)
{
    AUTO_BUF struct buf packed = {0}, changed = {0};
    const size_t digits = strlen(object);

    if (git_files_read(twin, PACKED, &packed) < 0)
        return -1;
    const char *line = find_packed(&packed, name, digits / 2);
    if (!line) {
        errno = ENOENT;
        return -1;
    }
    buf_add(&changed, packed.data, (size_t)(line - packed.data));
    buf_add_text(&changed, object);
    buf_add_text(&changed, line + digits);
    return replica_write(twin, PACKED, &changed);
}

int git_refs_repack(const struct replica *twin, const char *name, const char *object)
{
    if (git_files_lock(twin, PACKED) < 0)
        return -1;
    return git_files_unlock(twin, PACKED, repack(twin, name, object));
}

/* So that `git reflog` inside still finds what the branch was. */
static void log_move(const struct replica *twin, const char *name, const char *from, const char *to)
{
    AUTO_FREE char *path = xasprintf("logs/%s", name);
    AUTO_BUF struct buf log = {0};

    if (!to) {
        replica_remove(twin, path);
    } else if (from && git_is_object_name(from) && git_is_object_name(to) &&
               text_starts(name, GIT_BRANCHES) && git_files_read(twin, path, &log) == 0) {
        buf_printf(&log, "%s %s claude-sandbox <> %lld +0000\tmoved on the host\n", from, to,
                   (long long)time(NULL));
        replica_write(twin, path, &log);
    }
}

static int write_ref(const struct replica *twin, const char *name, const char *from, const char *to,
                     size_t hash_size)
{
    AUTO_BUF struct buf packed = {0};
    AUTO_FREE char *now = NULL;

    if (read_loose(twin, name, hash_size, &now) < 0 ||
        (!now && git_files_read(twin, PACKED, &packed) < 0))
        return -1;
    const char *line = find_packed(&packed, name, hash_size);
    if (line)
        now = xstrndup(line, 2 * hash_size);
    if (!text_equal(now, from) && (now || to)) {
        errno = ESTALE;
        return -1;
    }
    if ((!to && remove_packed(twin, name, hash_size) < 0) || write_value(twin, name, to) < 0)
        return -1;
    log_move(twin, name, from, to);
    return 0;
}

/* Each line must name the one before it, by which git finds stash@{N}. */
static int write_stash(const struct replica *twin, const char *commit,
                       const struct git_refs *source, size_t hash_size)
{
    AUTO_GIT_REFS struct git_refs refs = {0};
    AUTO_BUF struct buf log = {0};
    AUTO_FREE char *newest = xasprintf("%0*d", (int)(2 * hash_size), 0);
    const size_t wanted = git_refs_find_stash(source, commit);

    if (git_files_read(twin, STASH_LOG, &log) < 0)
        return -1;
    git_refs_parse_stash(&refs, buf_text(&log), hash_size);
    for (size_t place; (place = git_refs_find_stash(&refs, commit)) < refs.stash.count;)
        strv_remove_at(&refs.stash, place);
    if (wanted < source->stash.count)
        strv_add(&refs.stash, source->stash.items[wanted]);
    buf_clear(&log);
    STRV_FOREACH(line, &refs.stash) {
        buf_printf(&log, "%s %s\n", newest, line);
        memcpy(newest, line, 2 * hash_size);
    }
    if (refs.stash.count > 0)
        return write_value(twin, STASH, newest) < 0 ? -1 : replica_write(twin, STASH_LOG, &log);
    if (remove_packed(twin, STASH, hash_size) < 0 || replica_remove(twin, STASH) < 0)
        return -1;
    return replica_remove(twin, STASH_LOG);
}

int git_refs_write(const struct replica *twin, const char *name, const char *from,
                   const struct git_refs *source, size_t hash_size)
{
    const char *stashed = text_after(name, GIT_STASHES), *file = stashed ? STASH : name;
    const char *to = git_table_get(&source->values, name);

    if (git_files_lock(twin, file) < 0)
        return -1;
    return git_files_unlock(twin, file,
                            stashed ? write_stash(twin, stashed, source, hash_size)
                                    : write_ref(twin, name, from, to, hash_size));
}
