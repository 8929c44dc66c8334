#include "agent/tool_input.h"

#include "base/text.h"

const char *tool_input_subject(const cJSON *input)
{
    const char *subject = NULL;

    for (const char *const *key = WORDS("file_path", "notebook_path", "url", "pattern", "query");
         *key && !subject; key++)
        subject = json_text(input, *key);
    return subject;
}
