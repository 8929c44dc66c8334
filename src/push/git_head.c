#include "push/git_head.h"

#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "push/object_id.h"
#include "push/receive_pack.h"

#define REF_FILE_MAX 1024
#define PACKED_REFS_MAX ((size_t)2 << 20)

static char *read_line(int folder, const char *path)
{
    AUTO_BUF struct buf text = {.max = REF_FILE_MAX};

    if (file_read_beneath(folder, path, &text) < 0)
        return NULL;
    return xstrndup(buf_text(&text), strcspn(buf_text(&text), "\n"));
}

static char *read_packed(int folder, const char *ref)
{
    AUTO_BUF struct buf refs = {.max = PACKED_REFS_MAX};
    AUTO_FREE char *ending = xasprintf(" %s\n", ref);

    if (file_read_beneath(folder, "packed-refs", &refs) < 0)
        return NULL;
    const char *text = buf_text(&refs);
    const char *end = strstr(text, ending);
    const char *start = end;

    while (start && start > text && start[-1] != '\n')
        start--;
    return end ? xstrndup(start, (size_t)(end - start)) : NULL;
}

char *git_head_read(int work_tree)
{
    AUTO_CLOSE int git_dir = file_open_beneath(work_tree, ".git", O_PATH | O_DIRECTORY, 0);
    AUTO_FREE char *head = read_line(git_dir, "HEAD");
    const char *ref = head ? text_after(head, "ref: ") : NULL;
    AUTO_FREE char *id = NULL;

    if (ref && receive_pack_is_ref(ref)) {
        id = read_line(git_dir, ref);
        id = id ? id : read_packed(git_dir, ref);
    } else {
        id = TAKE(head);
    }
    return id && object_id_is_valid(id) ? TAKE(id) : NULL;
}
