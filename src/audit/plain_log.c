#include "audit/plain_log.h"

#include <string.h>

#include "audit/describe.h"
#include "base/record.h"
#include "base/text.h"

enum {
    PLAIN_TEXT_MAX = 8192, /* events.jsonl has the rest */
};

const char *plain_log_file_name(enum plain_log log)
{
    static const char *const names[PLAIN_COUNT] = {"bash_history.log", "git_operations.log",
                                                   "security_events.log", "alerts.log"};

    return names[log];
}

static enum plain_log choose_log(const char *type)
{
    if (text_in(type, WORDS("exec", "tool")))
        return PLAIN_COMMANDS;
    if (text_equal(type, "git"))
        return PLAIN_GIT;
    return text_equal(type, "alert") ? PLAIN_ALERTS : PLAIN_SECURITY;
}

/* A bracket inside would let a folder's name pose as the command. */
static void add_label(struct buf *text, const char *label)
{
    buf_add_char(text, '[');
    for (const char *bracket; (bracket = strchr(label, ']')); label = bracket + 1) {
        buf_add(text, label, (size_t)(bracket - label));
        buf_add_text(text, "\\x5d");
    }
    buf_add_text(text, label);
    buf_add_text(text, "] ");
}

enum plain_log plain_log_line(struct buf *out, const cJSON *event)
{
    const enum plain_log log = choose_log(json_text(event, "type"));
    AUTO_BUF struct buf text = {0};

    add_label(&text, json_text_or(event, "time", "-"));
    if (log == PLAIN_COMMANDS) {
        add_label(&text, json_text_or(event, "user", "-"));
        add_label(&text, json_text_or(event, "cwd", "-"));
    } else if (log == PLAIN_ALERTS) {
        add_label(&text, level_name(record_level(event)));
    }
    const size_t start = text.length;
    describe_unwrapped(&text, event);
    describe_clip(&text, start, PLAIN_TEXT_MAX);
    if (json_flag(event, "reported"))
        buf_add_text(&text, " # reported");

    buf_clear(out);
    text_escape(out, buf_text(&text));
    buf_add_char(out, '\n');
    return log;
}
