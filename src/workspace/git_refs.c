#include "workspace/git_refs.h"

#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "workspace/git.h"
#include "workspace/snapshot.h"

#define PACKED_SIZE_MAX ((size_t)32 << 20)
#define LOOSE_SIZE_MAX 4096

const char *git_refs_object(const char *entry)
{
    const char *space = strchr(entry, ' ');

    return space ? space + 1 : "";
}

char *git_refs_name(const char *entry)
{
    return xstrndup(entry, strcspn(entry, " "));
}

static int compare_name(const void *name, const void *slot)
{
    const char *entry = *(const char *const *)slot;
    const size_t length = strlen(name);
    const int order = strncmp(name, entry, length);

    return order != 0 ? order : ' ' - (unsigned char)entry[length];
}

const char *git_refs_find(const struct strv *refs, const char *name)
{
    const char *const *found =
        bsearch(name, strv_array(refs), refs->count, sizeof *found, compare_name);

    return found ? git_refs_object(*found) : NULL;
}

static void add_ref(struct strv *refs, const char *name, const char *object)
{
    for (const char *letter = name; *letter; letter++) {
        if ((unsigned char)*letter <= ' ')
            return;
    }
    if (*name && git_is_object_name(object) && refs->count < GIT_REFS_MAX)
        strv_printf(refs, "%s %s", name, object);
}

void git_refs_parse_packed(struct strv *refs, const char *text)
{
    AUTO_FREE char *copy = xstrdup(text);

    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        const char *object = strsep(&line, " ");
        if (line && text_starts(line, "refs/"))
            add_ref(refs, line, object);
    }
}

static char *read_text(const struct tree *tree, const char *folder, const char *name, size_t max)
{
    AUTO_FREE char *path = path_join(folder, name);
    AUTO_ITEM struct item item = {0};

    if (!item_read(&item, tree, path, max) || !S_ISREG(item.mode) || item.data.length == 0)
        return NULL;
    return xstrdup(text_trim(item.data.data));
}

static void read_loose(struct strv *refs, const struct tree *tree, const char *common_dir)
{
    AUTO_STRV struct strv queue = {0};

    strv_add(&queue, "refs");
    for (size_t i = 0; i < queue.count && queue.count < GIT_REFS_MAX; i++) {
        AUTO_FREE char *object = read_text(tree, common_dir, queue.items[i], LOOSE_SIZE_MAX);
        AUTO_FREE char *path = path_join(common_dir, queue.items[i]);
        AUTO_STRV struct strv names = {0};

        if (object)
            add_ref(refs, queue.items[i], object);
        else
            tree_list(tree, path, &names);
        STRV_FOREACH(name, &names)
            strv_add_owned(&queue, path_join(queue.items[i], name));
    }
    strv_sort(refs);
}

void git_refs_read(struct strv *refs, const struct tree *tree, const char *git_dir,
                   const char *common_dir)
{
    AUTO_STRV struct strv loose = {0}, packed = {0};

    read_loose(&loose, tree, common_dir);
    AUTO_FREE char *packed_text = read_text(tree, common_dir, "packed-refs", PACKED_SIZE_MAX);
    git_refs_parse_packed(&packed, packed_text ? packed_text : "");
    strv_add_all(refs, strv_array(&loose));
    STRV_FOREACH(entry, &packed) {
        AUTO_FREE char *name = git_refs_name(entry);
        if (!git_refs_find(&loose, name))
            strv_add(refs, entry);
    }
    strv_sort(refs);

    AUTO_FREE char *head = read_text(tree, git_dir, "HEAD", LOOSE_SIZE_MAX);
    const char *branch = head ? text_after(head, "ref: ") : NULL;
    const char *object = branch ? git_refs_find(refs, branch) : head;
    if (object && git_is_object_name(object))
        strv_printf(refs, "HEAD %s", object);
    strv_sort(refs);
}
