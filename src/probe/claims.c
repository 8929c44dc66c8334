#include "probe/claims.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "base/units.h"
#include "mirror/draft.h"

/* The mirror reads a larger file itself, which is then recorded as the sandbox's doing. */
#define COPY_MAX (4 * MIB)

static bool is_same(struct file_identity left, struct file_identity right)
{
    return left.inode && left.inode == right.inode && left.device == right.device;
}

static bool covers(const struct file_claim *claim, const struct watch_entry *watched,
                   const char *name)
{
    if (!watched->is_folder)
        return is_same(claim->file, watched->identity);
    return is_same(claim->folder, watched->identity) && text_equal(claim->name, name);
}

static bool is_watched(const struct watchlist *list, const struct file_claim *claim)
{
    for (size_t i = 0; i < list->entry_count; i++) {
        if (covers(claim, &list->entries[i], claim->name))
            return true;
    }
    return false;
}

/* Only the kernel touches the map, so a file that shrinks meanwhile raises no SIGBUS. */
static bool replace_with_copy(int reader)
{
    AUTO_CLOSE int copy = memfd_create("copy", MFD_CLOEXEC);
    struct stat status;

    if (copy < 0 || fstat(reader, &status) < 0 || !S_ISREG(status.st_mode) ||
        status.st_size > COPY_MAX)
        return false;
    if (status.st_size > 0) {
        const size_t size = (size_t)status.st_size;
        void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, reader, 0);

        if (bytes == MAP_FAILED)
            return false;
        const bool is_whole = pwrite(copy, bytes, size, 0) == status.st_size;
        munmap(bytes, size);
        if (!is_whole)
            return false;
    }
    return dup3(copy, reader, O_CLOEXEC) >= 0;
}

void claims_add(struct file_claims *claims, const struct watchlist *list, int top, const char *path,
                int reader)
{
    AUTO_FREE char *above = path_parent(path), *name = xstrdup(path_name(path));
    AUTO_CLOSE int folder = file_open_beneath(top, above, O_PATH | O_DIRECTORY, 0);
    struct file_claim claim = {
        .holder = pthread_self(),
        .writes = reader < 0,
        .file = reader >= 0 ? watchlist_identify(reader, "", AT_EMPTY_PATH)
                            : watchlist_identify(folder, name, AT_SYMLINK_NOFOLLOW),
        .folder = watchlist_identify(folder, "", AT_EMPTY_PATH),
        .name = name,
    };

    if (!is_watched(list, &claim) || (!claim.writes && !replace_with_copy(reader)))
        return;
    claim.name = TAKE(name);
    claims->items = xreallocarray(claims->items, claims->count + 1, sizeof *claims->items);
    claims->items[claims->count++] = claim;
}

void claims_release(struct file_claims *claims)
{
    for (size_t i = claims->count; i-- > 0;) {
        struct file_claim *claim = &claims->items[i];

        if (!pthread_equal(claim->holder, pthread_self()))
            continue;
        free(claim->name);
        *claim = claims->items[--claims->count];
    }
}

bool claims_explain(const struct file_claims *claims, const struct watch_entry *watched,
                    const char *name, uint32_t mask)
{
    for (size_t i = 0; i < claims->count; i++) {
        const struct file_claim *claim = &claims->items[i];

        if ((claim->writes ? !(mask & WATCH_READS) : (mask & IN_CLOSE_NOWRITE) != 0) &&
            covers(claim, watched, name))
            return true;
    }
    return false;
}

bool claims_explain_draft(const struct file_claims *claims, const struct watch_entry *folder,
                          const char *name)
{
    /* The kernel calls a file that has no name yet by its inode's number. */
    if (*name != '#' && !draft_is_name(name))
        return false;
    for (size_t i = 0; i < claims->count; i++) {
        if (claims->items[i].writes && is_same(claims->items[i].folder, folder->identity))
            return true;
    }
    return false;
}

void claims_free(struct file_claims *claims)
{
    while (claims->count > 0)
        free(claims->items[--claims->count].name);
    free(TAKE(claims->items));
}
