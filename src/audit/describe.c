#include "audit/describe.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>

#include "agent/housekeeping.h"
#include "agent/tool_input.h"
#include "audit/token_totals.h"
#include "base/record.h"
#include "base/text.h"
#include "base/units.h"

void describe_words(struct buf *out, const cJSON *words)
{
    JSON_FOREACH(word, words) {
        if (word != words->child)
            buf_add_char(out, ' ');
        text_shell_quote(out, cJSON_IsString(word) ? word->valuestring : "?");
    }
}

void describe_count(struct buf *out, int64_t count, const char *noun)
{
    const char *plural = text_ends(noun, "sh") || text_ends(noun, "s") ? "es" : "s";

    buf_printf(out, "%" PRId64 " %s%s", count, noun, count == 1 ? "" : plural);
}

void describe_clip(struct buf *out, size_t start, size_t max)
{
    size_t end = start + max;

    if (out->length <= end)
        return;
    for (int i = 0; i < 3 && end > start && (out->data[end] & 0xc0) == 0x80; i++)
        end--;
    const size_t cut = out->length - end;
    buf_truncate(out, end);
    buf_printf(out, "... [%zu" DESCRIBE_CLIP_END, cut);
}

/* Appends a text field between two others, if the event has it. */
static void add_field(struct buf *out, const char *before, const cJSON *event, const char *key,
                      const char *after)
{
    const char *text = json_text(event, key);

    if (!text_is_empty(text)) {
        buf_add_text(out, before);
        buf_add_text(out, text);
        buf_add_text(out, after);
    }
}

static void add_integer(struct buf *out, const char *before, const cJSON *event, const char *key)
{
    if (cJSON_IsNumber(json_get(event, key)))
        buf_printf(out, "%s%" PRId64, before, json_integer(event, key));
}

static void add_outcome(struct buf *out, const cJSON *event, const char *key)
{
    add_field(out, " -> ", event, key, "");
    add_field(out, " (", event, "reason", ")");
}

static void describe_session(struct buf *out, const cJSON *event, const char *action)
{
    if (text_equal(action, "paste")) {
        buf_printf(out, "Image pasted: %s, %s", json_text_or(event, "media_type", "?"),
                   units_size(json_integer(event, "size")).text);
        return;
    }
    buf_printf(out, "Session %s", action);
    if (text_equal(action, "service"))
        add_field(out, " ", event, "name", "");
    if (json_get(event, "command")) {
        buf_add_text(out, ": ");
        describe_words(out, json_get(event, "command"));
    }
    if (json_first(json_get(event, "cap_add"))) {
        buf_add_text(out, ", with the added capabilities ");
        describe_words(out, json_get(event, "cap_add"));
    }
    add_field(out, ": ", event, "rule", "");
    add_field(out, ": ", event, "subject", "");
    add_field(out, " (", event, "access", ")");
    add_field(out, " -> ", event, "result", "");
    add_integer(out, ": status ", event, "status");
    add_field(out, " (", event, "reason", ")");
}

static void add_command_line(struct buf *out, const struct exec_view *exec)
{
    /* These come first, where no argument can push them out of sight. */
    if (exec->refused)
        buf_add_text(out, "[refused] ");
    if (exec->unreadable && !exec->recovered)
        buf_add_text(out, "[arguments unreadable] ");
    if (!exec_view_is_argv0_accurate(exec) && *exec->program)
        buf_printf(out, "[%s] ", exec->program);
    describe_words(out, exec->argv);
}

static void describe_exec(struct buf *out, const cJSON *event, const char *action)
{
    const struct exec_view exec = exec_view_of(event);

    (void)action;
    add_command_line(out, &exec);
}

void describe_program(struct buf *out, const struct exec_view *exec)
{
    if (exec->refused || !housekeeping_shorten(housekeeping_built_in(), exec->event, out))
        add_command_line(out, exec);
}

static void describe_tool(struct buf *out, const cJSON *event, const char *action)
{
    const cJSON *input = json_get(event, "input");
    const char *subject = tool_input_subject(input);

    (void)action;
    if (json_text(event, "command")) {
        buf_add_text(out, json_text(event, "command"));
        return;
    }
    buf_printf(out, "%s ", json_text_or(event, "tool", "tool"));
    if (subject) {
        buf_add_text(out, subject);
        return;
    }
    AUTO_FREE char *text = cJSON_IsObject(input) ? json_print(input) : NULL;
    buf_add_text(out, text ? text : json_text_or(event, "input", ""));
}

static void add_git_result(struct buf *out, const cJSON *event)
{
    if (cJSON_IsNumber(json_get(event, "status")) && json_integer(event, "status") == 0)
        buf_add_text(out, " -> ok");
    else
        add_integer(out, " -> failed with status ", event, "status");
    add_field(out, ", on ", event, "branch", "");
    if (!text_is_empty(json_text(event, "commit")))
        buf_printf(out, " at %.10s", json_text(event, "commit"));
}

static void describe_git(struct buf *out, const cJSON *event, const char *action)
{
    if (text_equal(action, "command")) {
        buf_add_text(out, "git ");
        describe_words(out, json_get(event, "argv"));
        add_git_result(out, event);
        return;
    }
    buf_printf(out, "git %s", action);
    add_field(out, " ", event, "repository", "");
    add_field(out, " ", event, "commit", "");
    add_field(out, " \"", event, "subject", "\"");
    JSON_FOREACH(ref, json_get(event, "refs")) {
        add_field(out,
                  json_flag(ref, "delete")  ? " :"
                  : json_flag(ref, "force") ? " +"
                                            : " ",
                  ref, "ref", "");
    }
    if (!json_get(event, "refs")) {
        add_field(out, " ", event, "method", "");
        add_field(out, " ", event, "path", "");
        add_field(out, " (", event, "mutation", ")");
    }
    add_outcome(out, event, "result");
}

void describe_changes(struct buf *out, const cJSON *event)
{
    buf_printf(out, "%" PRId64 " changed, +%" PRId64 " -%" PRId64, json_integer(event, "files"),
               json_integer(event, "insertions"), json_integer(event, "deletions"));
    if (json_integer(event, "uncounted") > 0)
        buf_printf(out, " (without the lines of %" PRId64 ")", json_integer(event, "uncounted"));
}

static void describe_file(struct buf *out, const cJSON *event, const char *action)
{
    if (text_equal(action, "summary")) {
        describe_count(out, json_integer(event, "changed"), "file");
        buf_add_text(out, " changed, ");
        describe_count(out, json_integer(event, "commits"), "commit");
        if (json_integer(event, "held_count") > 0)
            buf_printf(out, ", %" PRId64 " held", json_integer(event, "held_count"));
        return;
    }
    if (text_equal(action, "changes")) {
        buf_add_text(out, "Files: ");
        describe_changes(out, event);
        JSON_FOREACH(file, json_get(event, "changes"))
            add_field(out, "; ", file, "path", "");
        JSON_FOREACH(commit, json_get(event, "commits"))
            add_field(out, "; commit \"", commit, "subject", "\"");
        return;
    }
    buf_printf(out, "File %s", action);
    add_field(out, ": ", event, "path", "");
    add_field(out, " (", event, "kind", ")");
    add_field(out, " (", event, "reason", ")");
}

static void add_duration(struct buf *out, int64_t ms)
{
    if (ms < 1000)
        buf_printf(out, " after %" PRId64 "ms", ms);
    else if (ms < 10000)
        buf_printf(out, " after %" PRId64 ".%" PRId64 "s", ms / 1000, ms % 1000 / 100);
    else
        buf_printf(out, " after %s", units_duration(ms / 1000).text);
}

void describe_outcome(struct buf *out, const cJSON *event)
{
    const int64_t signal = json_integer(event, "signal");
    const char *name = signal > 0 && signal < NSIG ? sigabbrev_np((int)signal) : NULL;
    const char *result = json_text_or(event, "result", "ended");

    if (name)
        buf_printf(out, "killed by SIG%s", name);
    else if (signal)
        add_integer(out, "killed by signal ", event, "signal");
    else if (json_get(event, "status"))
        add_integer(out, "status ", event, "status");
    else
        buf_add_text(out, text_equal(result, "background") ? "left in the background" : result);
    if (json_get(event, "duration_ms"))
        add_duration(out, json_integer(event, "duration_ms"));
}

static void describe_exit(struct buf *out, const cJSON *event, const char *action)
{
    if (text_equal(action, "turn")) {
        buf_add_text(out, "The agent's turn ended");
        return;
    }
    if (text_equal(action, "process"))
        add_integer(out, "Process ", event, "pid");
    else
        buf_add_text(out, text_equal(action, "typed") ? "Typed line" : "Tool call");
    buf_add_text(out, " -> ");
    describe_outcome(out, event);
}

static void describe_usage(struct buf *out, const cJSON *event, const char *action)
{
    buf_add_text(out, "Tokens: ");
    if (text_equal(action, "summary"))
        token_totals_describe(out, event);
    else
        token_totals_describe_model(out, event);
}

static void describe_dns(struct buf *out, const cJSON *event, const char *action)
{
    (void)action;
    add_field(out, "DNS query: ", event, "name", "");
    add_outcome(out, event, "verdict");
}

static void describe_net(struct buf *out, const cJSON *event, const char *action)
{
    const char *host = json_text(event, "host");
    const char *address = json_text(event, "address");
    const char *where = address ? address : host ? host : "?";

    if (text_equal(action, "request")) {
        buf_printf(out, "Request: %s %s", json_text_or(event, "method", "?"), host ? host : where);
        if (json_integer(event, "port") != 443)
            add_integer(out, ":", event, "port");
        add_field(out, "", event, "path", "");
    } else {
        const bool six = strchr(where, ':') != NULL;
        buf_printf(out, "Connection: %s%s%s", six ? "[" : "", where, six ? "]" : "");
        add_integer(out, ":", event, "port");
    }
    add_outcome(out, event, "verdict");
    if (address && !text_equal(action, "request"))
        add_field(out, ", ", event, "host", "");
    add_integer(out, ", status ", event, "status");
    if (json_integer(event, "sent") > 0 || json_integer(event, "received") > 0) {
        buf_printf(out, ", %s sent, %s received", units_size(json_integer(event, "sent")).text,
                   units_size(json_integer(event, "received")).text);
    }
}

static void describe_resource(struct buf *out, const cJSON *event, const char *action)
{
    if (json_text(event, "message")) {
        buf_add_text(out, json_text(event, "message"));
    } else {
        buf_printf(out, "%s: %s", action, json_text_or(event, "resource", "?"));
        add_integer(out, ", used ", event, "used");
        add_integer(out, ", limit ", event, "limit");
    }
}

static void describe_alert(struct buf *out, const cJSON *event, const char *action)
{
    (void)action;
    add_field(out, "", event, "rule", ": ");
    add_field(out, "", event, "message", "");
    if (json_integer(event, "repeats") > 0)
        buf_printf(out, " (%" PRId64 " more)", json_integer(event, "repeats"));
    if (text_in(json_text(event, "response"), WORDS("pause", "stop")))
        add_field(out, " -> ", event, "response", "");
}

void describe_event(struct buf *out, const cJSON *event)
{
    static const struct {
        const char *type;
        void (*describe)(struct buf *out, const cJSON *event, const char *action);
    } kinds[] = {
        {"exec", describe_exec},         {"net", describe_net},     {"dns", describe_dns},
        {"tool", describe_tool},         {"git", describe_git},     {"file", describe_file},
        {"resource", describe_resource}, {"alert", describe_alert}, {"session", describe_session},
        {"exit", describe_exit},         {"usage", describe_usage},
    };
    const char *type = json_text_or(event, "type", "?");

    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        if (text_equal(type, kinds[i].type)) {
            kinds[i].describe(out, event, json_text_or(event, "action", "?"));
            return;
        }
    }
    AUTO_FREE char *text = json_print(event);
    buf_add_text(out, text);
}

void describe_unwrapped(struct buf *out, const cJSON *event)
{
    const size_t start = out->length;
    struct shell_wrapper wrapper;

    if (record_is(event, "exec", NULL)) {
        const struct exec_view exec = exec_view_of(event);

        if (!exec.refused && housekeeping_unwrap(housekeeping_built_in(), event, out, &wrapper) &&
            wrapper.known)
            return;
        buf_truncate(out, start);
        describe_program(out, &exec);
    } else if (record_is(event, "git", "command") &&
               housekeeping_shorten(housekeeping_built_in(), event, out)) {
        add_git_result(out, event);
    } else {
        describe_event(out, event);
    }
}
