/* Lines as an exec's path and arguments, against every form; and the same bytes as forms. */
#include <stdlib.h>
#include <string.h>

#include "agent/housekeeping.h"
#include "base/record.h"
#include "base/text.h"

static void match(const struct housekeeping *forms, const cJSON *exec)
{
    AUTO_BUF struct buf text = {0};
    struct shell_wrapper wrapper;

    if (housekeeping_unwrap(forms, exec, &text, &wrapper) ? wrapper.length > strlen(wrapper.text)
                                                          : text.length > 0)
        abort();
    housekeeping_shorten(forms, exec, &text);
    housekeeping_matches_report(forms, exec);
    for (enum housekeeping_role role = 0; role < HOUSEKEEPING_ROLE_COUNT; role++)
        housekeeping_matches(forms, role, exec);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    AUTO_JSON cJSON *exec = record_new("git", "command"); /* so that it passes for a report too */
    AUTO_STRV struct strv words = {0};
    struct error error;

    strv_split(&words, text, "\n");
    if (words.count == 0)
        return 0;
    json_set_text(exec, "path", words.items[0]);
    json_set_texts(exec, "argv", strv_array(&words) + 1);
    match(housekeeping_built_in(), exec);
    /* Nothing that the sandbox can write may pass for the agent or one of its tasks. */
    if (text_starts(words.items[0], "/tmp/") &&
        (housekeeping_matches(housekeeping_built_in(), HOUSEKEEPING_TASK_CHILD, exec) ||
         housekeeping_matches(housekeeping_built_in(), HOUSEKEEPING_AGENT, exec)))
        abort();

    struct housekeeping *forms = housekeeping_parse("forms", text, &error);
    json_set_text(exec, "path", "/bin/sh");
    if (forms)
        match(forms, exec);
    housekeeping_free(forms);
    return 0;
}
