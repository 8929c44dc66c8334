#include "cli/explain_command.h"

#include <stdio.h>
#include <string.h>

#include "base/record.h"
#include "base/text.h"
#include "monitor/monitor.h"
#include "workspace/project.h"

static const char *const consequences[] = {
    [RESPONSE_LOG] = "it would run, and be logged",
    [RESPONSE_NOTIFY] = "it would run, and you would be notified",
    [RESPONSE_PAUSE] = "the sandbox would be paused",
    [RESPONSE_STOP] = "it would not run, and the sandbox would be stopped",
};

/* An operator that was quoted to get it past the user's own shell is an operator again. */
static char *shell_text(const struct strv *words)
{
    struct buf text = {0};

    STRV_FOREACH(word, words) {
        if (words->count == 1 || (*word && !word[strspn(word, "|&;<>")]))
            buf_add_text(&text, word);
        else
            text_shell_quote(&text, word);
        buf_add_char(&text, ' ');
    }
    return buf_take(&text);
}

static void print_verdict(const struct config *config, const cJSON *event, const cJSON *alerts)
{
    const enum level level = record_level(event);
    enum alert_response response = RESPONSE_LOG;

    JSON_FOREACH(alert, alerts) {
        if (config->monitor.responses[record_level(alert)] > response)
            response = config->monitor.responses[record_level(alert)];
    }
    printf("%s: %s%s\n", level_name(level), json_first(alerts) ? "" : "no rule objects; ",
           consequences[response]);
    JSON_FOREACH(alert, alerts) {
        AUTO_FREE char *line = xasprintf("%s (%s): %s", json_text(alert, "rule"),
                                         json_text(alert, "level"), json_text(alert, "message"));
        AUTO_FREE char *shown = text_escaped(line);

        printf("  %s\n", shown);
    }
}

int explain_command(const struct config *config, const struct strv *words, struct error *error)
{
    struct project project = {0};
    struct error no_project;
    const bool located = project_locate(&project, NULL, &no_project) == 0;
    const char *workspace = located ? project.inside_root : "/workspace/project";
    struct monitor *monitor = monitor_new(config, workspace, error);
    AUTO_FREE char *text = shell_text(words);
    AUTO_JSON cJSON *event = record_new("exec", "exec");

    json_set_texts(event, "argv", WORDS("sh", "-c", text));
    json_set_text(event, "cwd", located ? project.inside_workdir : workspace);
    project_free(&project);
    if (!monitor)
        return -1;

    AUTO_JSON cJSON *alerts = cJSON_CreateArray();
    monitor_evaluate(monitor, event, 0, alerts);
    print_verdict(config, event, alerts);
    monitor_free(monitor);
    return 0;
}
