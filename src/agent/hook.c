#include "agent/hook.h"

#include <ctype.h>
#include <string.h>

#include "base/record.h"
#include "base/text.h"

enum {
    /* A tool's input may be a whole file. The record needs only enough to recognize it by. */
    INPUT_TEXT_MAX = 1000
};

/* Not inside a character, nor inside a word, since half of a secret would escape redaction. */
static int length_to_keep(const char *text)
{
    int length = (int)strnlen(text, INPUT_TEXT_MAX);

    while (length > 0 && (text[length] & 0xc0) == 0x80)
        length--;
    while (length > 0 && isgraph((unsigned char)text[length]) && !strchr("\"'", text[length]))
        length--;
    return length;
}

static cJSON *shortened(const cJSON *input)
{
    cJSON *result = cJSON_CreateObject();

    JSON_FOREACH(member, cJSON_IsObject(input) ? input : NULL) {
        AUTO_FREE char *text =
            cJSON_IsString(member) ? xstrdup(member->valuestring) : json_print(member);
        const int kept = length_to_keep(text);
        AUTO_FREE char *cut = xasprintf("%.*s%s", kept, text, text[kept] ? "..." : "");
        cJSON_AddStringToObject(result, member->string, cut);
    }
    return result;
}

cJSON *agent_hook_event(const char *const *pieces)
{
    AUTO_BUF struct buf text = {0};

    for (; *pieces; pieces++)
        buf_add_text(&text, *pieces);
    AUTO_JSON cJSON *call = cJSON_Parse(buf_text(&text));
    const cJSON *input = json_get(call, "tool_input");
    cJSON *event = record_new("tool", "call");

    json_set_text(event, "tool", json_text_or(call, "tool_name", "unknown"));
    if (text_equal(json_text(call, "tool_name"), "Bash") && json_text(input, "command"))
        json_set_text(event, "command", json_text(input, "command"));
    else
        json_set(event, "input", shortened(input));
    return event;
}
