#include <stdio.h>

#include "base/text.h"
#include "cli/command.h"
#include "supervisor/control_client.h"

#define ROW "%-22s%-11s%-9s%-16s %s\n"

static void print_session(const cJSON *session)
{
    const int waiting = (int)json_integer(session, "waiting");
    AUTO_FREE char *held = waiting ? xasprintf("%d", waiting) : xstrdup("-");
    AUTO_FREE char *name = text_escaped(json_text_or(session, "name", "-"));
    AUTO_FREE char *place =
        text_escaped(json_text_or(session, "repository", json_text_or(session, "image", "")));
    AUTO_FREE char *reason = text_escaped(json_text_or(session, "reason", ""));
    const char *state = json_text_or(session, "state", "");
    const bool detached =
        text_equal(state, "running") && cJSON_IsFalse(json_get(session, "attached"));

    printf(ROW, json_text_or(session, "id", ""), detached ? "detached" : state, held, name, place);
    if (*reason)
        printf("  paused: %s\n", reason);
    JSON_FOREACH(service, json_get(session, "services")) {
        AUTO_FREE char *line = xasprintf("service %s: %s", service->string,
                                         cJSON_IsString(service) ? service->valuestring : "?");
        AUTO_FREE char *safe = text_escaped(line);
        printf("  %s\n", safe);
    }
    if (text_equal(json_text(session, "state"), CONTROL_SUSPENDED))
        printf("  its supervisor is stopped: `kill -CONT %d` continues it\n",
               (int)json_integer(session, "pid"));
}

static int run(const struct invocation *call, struct error *error)
{
    AUTO_JSON cJSON *sessions = control_list();

    (void)error;
    if (invocation_has(call, "json")) {
        AUTO_FREE char *text = json_print(sessions);
        puts(text);
        return 0;
    }
    printf(ROW, "SESSION", "STATE", "WAITING", "NAME", "REPOSITORY");
    JSON_FOREACH(session, sessions)
        print_session(session);
    return 0;
}

const struct command command_ps = {
    .name = "ps",
    .group = GROUP_LIVE,
    .usage = "[--json]",
    .summary = "list the live sessions",
    .description =
        "Lists your live sessions, with their services and the number of requests that wait for "
        "approval. A session is starting (it waits for its services), running, detached (it runs "
        "with no terminal on it), paused, finishing (its jobs outlive the command) or ending. It "
        "is listed as suspended if its supervisor was stopped by a signal, and as no-answer if it "
        "takes over 2 seconds to reply.",
    .examples = WORDS("claude-sandbox ps"),
    .options = (const struct command_option[]){{"json", 0, NULL, "print a JSON array"}, {0}},
    .run = run,
};
