/* The input as each text that the workspace's rules read. Its first line is also a path. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "workspace/rules/ignore.h"
#include "workspace/rules/names.h"
#include "workspace/rules/policy.h"
#include "workspace/rules/references.h"
#include "workspace/rules/settings.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUF struct buf now = {0}, before = {0};
    AUTO_STRV struct strv words = {0};
    struct ignore_list list = {.any_case = size % 2};

    buf_add(&now, data, size);
    buf_add(&before, data, size / 2);
    AUTO_FREE char *path = xstrndup(buf_text(&now), strcspn(buf_text(&now), "\n"));

    ignore_list_parse(&list, buf_text(&now));
    ignore_list_match(&list, path, true, NULL);
    ignore_list_free(&list);
    references_parse_script(buf_text(&now), &words, &words);
    names_secrecy(path);
    names_holds_secret(SECRECY_IF_KEY, &now);
    names_holds_secret(SECRECY_IF_TOKEN, &now);
    policy_is_dot_git(path);
    policy_is_git_head(&now);
    for (const char *const *file = WORDS(path, ".vscode/settings.json", ".claude/settings.json",
                                         ".claude/a.md", ".envrc", "package.json");
         *file; file++)
        settings_rules_runs(*file, &before, &now);
    return 0;
}
