#include "base/host_rule.h"
#include "base/say.h"
#include "base/text.h"
#include "cli/command.h"
#include "supervisor/control_client.h"
#include "supervisor/registry.h"

static int change_session(const char *id, const char *rule, bool read, struct error *error)
{
    AUTO_JSON cJSON *request = cJSON_CreateObject();

    json_set_text(request, "rule", rule);
    json_set_flag(request, "read", read);
    AUTO_JSON cJSON *reply = control_call(id, "allow", request, error);
    if (!reply)
        return -1;
    say("%s in session %s is now %s", rule, id, json_text_or(reply, "access", "open"));
    return 0;
}

static int open_host_port(const char *id, uint16_t port, struct error *error)
{
    AUTO_JSON cJSON *request = cJSON_CreateObject();

    json_set_integer(request, "port", port);
    AUTO_JSON cJSON *reply = control_call(id, "host-port", request, error);
    if (!reply)
        return -1;
    say("localhost:%u in session %s now leads to the host's own port", port, id);
    return 0;
}

/* Such a name never reaches the gateway, so a rule about it would say yes and do nothing. */
static int check_loopback(const struct host_rule *rule, bool read, struct error *error)
{
    if (!text_equal(rule->name, HOST_LOOPBACK) && !text_ends(rule->name, "." HOST_LOOPBACK))
        return 0;
    if (host_rule_host_port(rule) && !read)
        return 0;
    return error_set(error, "localhost is the sandbox's own; to open one of the host's ports, for "
                            "any traffic, write `claude-sandbox allow localhost:PORT`");
}

static int save(const struct invocation *call, const char *rule, bool read, struct error *error)
{
    const char *key = read ? "network.read" : "network.allow";
    AUTO_CONFIG struct config *config = invocation_config(call, NULL, error);

    if (!config || config_save_item(config->user_file, key, rule, error) < 0)
        return -1;
    say("%s is saved under %s in %s", rule, key, config->user_file);
    return 0;
}

static int run(const struct invocation *call, struct error *error)
{
    const char *wanted = invocation_operand(call, 1);
    const bool read = invocation_has(call, "read"), saves = invocation_has(call, "save");
    struct host_rule parsed;

    if (host_rule_parse(invocation_operand(call, 0), &parsed, error) < 0 ||
        check_loopback(&parsed, read, error) < 0)
        return -1;
    AUTO_FREE char *rule = host_rule_format(&parsed);
    AUTO_JSON cJSON *live = registry_list();

    if (wanted || json_first(live)) {
        AUTO_FREE char *id = control_choose(wanted, error);
        if (!id || (host_rule_host_port(&parsed) ? open_host_port(id, parsed.port, error)
                                                 : change_session(id, rule, read, error)) < 0)
            return -1;
    } else if (!saves) {
        return error_set(error, "no session is live; add --save to keep %s for later ones", rule);
    }
    return saves ? save(call, rule, read, error) : 0;
}

const struct command command_allow = {
    .name = "allow",
    .group = GROUP_LIVE,
    .usage = "[--read] [--save] HOST [SESSION]",
    .summary = "open a host to a live session",
    .description =
        "Lets a live session exchange any traffic with HOST, which is a name, *.name, .name or "
        "name:port, or only some requests: 'POST name/folder/'. localhost:PORT opens that port of "
        "this machine. Denied hosts stay denied, and brokered hosts keep their rules." HELP_SESSION,
    .examples = WORDS("claude-sandbox allow example.com", "claude-sandbox allow localhost:5432",
                      "claude-sandbox allow --read --save '*.example.com'"),
    .options =
        (const struct command_option[]){
            {"save", 0, NULL, "also keep the rule in your config file"},
            {"read", 0, NULL,
             "permit downloads only, as `run --read` does; renews network.read_budget"},
            {0},
        },
    .operands_min = 1,
    .operands_max = 2,
    .run = run,
};
