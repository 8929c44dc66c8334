/* The input as each text that a workspace holds: git's settings, refs and pointers, and editors'.
 */
#include <stdlib.h>

#include "base/text.h"
#include "config/git_file.h"
#include "workspace/git_layout.h"
#include "workspace/git_refs.h"
#include "workspace/git_rules.h"
#include "workspace/git_url.h"
#include "workspace/settings_rules.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUF struct buf now = {0}, before = {0}, written = {0};
    AUTO_GIT_CONFIG struct git_config config = {0};
    AUTO_STRV struct strv refs = {0};

    buf_add(&now, data, size);
    buf_add(&before, data, size / 2);
    git_config_read_listing(&config, buf_text(&now), size);
    for (size_t i = 0; i < config.count; i++) {
        git_rules_risk(&config, &config.items[i]);
        git_file_add_setting(&written, config.items[i].key, config.items[i].value);
    }
    git_refs_parse_packed(&refs, buf_text(&now));
    free(git_layout_pointer(buf_text(&now)));
    free(git_url_name(buf_text(&now)));
    free(git_url_without_secret(buf_text(&now)));
    for (const char *const *path = WORDS("/.vscode/settings.json", "/.claude/a.md", "/.envrc");
         *path; path++)
        settings_rules_runs(*path, &before, &now);
    return 0;
}
