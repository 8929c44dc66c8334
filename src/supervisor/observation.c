#include "supervisor/observation.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "protocol/init.h"

enum {
    /* A tool's input may be a whole file. The record needs only enough to recognize it by. */
    INPUT_TEXT_MAX = 1000,
    GIT_REPORT_FIELDS = 3, /* status, commit, branch */
};

static void set_unless_empty(cJSON *event, const char *key, const char *text)
{
    json_set_text(event, key, text_is_empty(text) ? NULL : text);
}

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

static cJSON *tool_report(const char *const *pieces)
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

/* `words` follow WIRE_REPORT_ARGUMENT. NULL if they make no report: it is then a plain exec. */
static cJSON *report(const char *const *words, size_t count)
{
    cJSON *event = NULL;

    if (text_equal(words[0], "tool")) {
        event = tool_report(words + 1);
    } else if (text_equal(words[0], "typed") && count == 2) {
        event = record_new("tool", "typed");
        json_set_text(event, "command", words[1]);
    } else if (text_equal(words[0], "git") && count > 1 + GIT_REPORT_FIELDS) {
        event = record_new("git", "command");
        json_set_texts(event, "argv", words + 1 + GIT_REPORT_FIELDS);
        json_set_integer(event, "status", (uint8_t)strtol(words[1], NULL, 10));
        set_unless_empty(event, "commit", words[2]);
        set_unless_empty(event, "branch", words[3]);
    }
    if (event)
        json_set_flag(event, "reported", true);
    return event;
}

static void set_user(cJSON *event, uint32_t uid, int64_t claude_uid)
{
    AUTO_FREE char *number = xasprintf("%u", uid);

    json_set_text(event, "user", uid == claude_uid ? "claude" : uid == 0 ? "root" : number);
}

static void set_exec_flags(cJSON *event, uint32_t flags)
{
    if (flags & EXEC_UNREADABLE) {
        json_set_flag(event, "unreadable", true);
        json_set_text(event, "finding", "exec.unreadable");
    }
    if (flags & EXEC_RECOVERED)
        json_set_flag(event, "recovered", true);
    if (flags & EXEC_TOO_LONG)
        json_set_flag(event, "refused", true);
}

static cJSON *decode_exec(struct reader *payload, int64_t claude_uid, bool *awaits_verdict)
{
    const uint32_t flags = reader_u32(payload);
    const uint32_t pid = reader_u32(payload);
    const uint32_t ppid = reader_u32(payload);
    const uint32_t uid = reader_u32(payload);
    const char *path = reader_string(payload);
    const char *cwd = reader_string(payload);
    const char *input = reader_string(payload);
    const char *output = reader_string(payload);
    AUTO_STRV struct strv argv = {0};
    cJSON *event = NULL;

    while (payload->left > 0 && !payload->failed && argv.count < WIRE_ARGUMENT_COUNT_MAX)
        strv_add(&argv, reader_string(payload));
    if (!flags && argv.count > 2 && text_equal(path, WIRE_INIT_PATH) &&
        text_equal(argv.items[1], WIRE_REPORT_ARGUMENT))
        event = report(strv_array(&argv) + 2, argv.count - 2);
    if (!event) {
        event = record_new("exec", "exec");
        json_set_texts(event, "argv", strv_array(&argv));
        json_set_text(event, "path", path);
        set_unless_empty(event, "stdin", input);
        set_unless_empty(event, "stdout", output);
        set_exec_flags(event, flags);
    }
    json_set_text(event, "cwd", cwd);
    json_set_integer(event, "pid", pid);
    json_set_integer(event, "ppid", ppid);
    set_user(event, uid, claude_uid);
    *awaits_verdict = !(flags & EXEC_RECOVERED);
    return event;
}

static cJSON *decode_connect(struct reader *payload)
{
    const uint32_t pid = reader_u32(payload);
    const uint16_t port = reader_u16(payload);
    const bool six = payload->left == sizeof(struct in6_addr);
    const size_t length = six ? sizeof(struct in6_addr) : sizeof(struct in_addr);
    const uint8_t *bytes = reader_bytes(payload, length);
    struct in6_addr address = {0};
    char text[INET6_ADDRSTRLEN];
    cJSON *event = record_new("net", "raw");

    if (bytes)
        memcpy(&address, bytes, length);
    json_set_text(event, "address",
                  inet_ntop(six ? AF_INET6 : AF_INET, &address, text, sizeof text));
    json_set_integer(event, "port", port);
    json_set_text(event, "verdict", "blocked");
    json_set_integer(event, "pid", pid);
    return event;
}

static cJSON *decode_file(struct reader *payload, const char *action)
{
    cJSON *event = record_new("file", action);

    json_set_integer(event, "pid", reader_u32(payload));
    json_set_text(event, "path", reader_string(payload));
    return event;
}

bool observation_decode(const struct channel_message *message, int64_t claude_uid,
                        struct observation *observation)
{
    struct reader payload = reader_over(message->payload, message->length);
    AUTO_JSON cJSON *event = NULL;
    bool awaits_verdict = false;

    if (message->type == WIRE_EXEC)
        event = decode_exec(&payload, claude_uid, &awaits_verdict);
    else if (message->type == WIRE_CONNECT)
        event = decode_connect(&payload);
    else if (message->type == WIRE_WRITE || message->type == WIRE_EXECUTABLE)
        event = decode_file(&payload, message->type == WIRE_WRITE ? "write" : "executable");
    if (!event || payload.failed || payload.left > 0)
        return false;
    *observation = (struct observation){TAKE(event), awaits_verdict};
    return true;
}
