/* The input as each of the text files in a twin's git folder. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "workspace/git/parts.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup(size ? (const char *)data : "", size);
    AUTO_FREE char *value = git_refs_parse_value(text, GIT_SHA1_SIZE);
    AUTO_GIT_REFS struct git_refs refs = {0};
    AUTO_STRV struct strv commits = {0};

    git_table_set(&refs.values, "HEAD", value);
    git_refs_parse_packed(&refs, text, GIT_SHA1_SIZE);
    git_refs_parse_stash(&refs, text, GIT_SHA1_SIZE);
    git_refs_resolve(&refs, value);
    GIT_TABLE_FOREACH(ref, &refs.values) {
        if (strpbrk(ref->name, " \n") || strstr(ref->name, "..") || strchr(ref->value, '\n'))
            abort();
    }
    if (operation_file_is_inert("rebase-merge/git-rebase-todo", text, &commits) &&
        (text_starts(text, "exec") || strstr(text, "\nexec") || strstr(text, "\nx")))
        abort();
    operation_file_is_inert("rebase-merge/head-name", text, &commits);
    operation_file_is_inert("MERGE_HEAD", text, &commits);
    return 0;
}
