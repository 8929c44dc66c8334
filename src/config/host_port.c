#include "config/host_port.h"

#include "base/host_rule.h"
#include "config/settings.h"

int host_port_check(const struct config *config, uint16_t port, struct error *error)
{
    if (config->network.offline)
        return error_set(error, "this session was started without a network");
    STRV_FOREACH(text, &config->network.deny) {
        struct host_rule rule;

        if (host_rule_parse(text, &rule, error) < 0)
            return -1;
        if (host_rule_covers(&rule, HOST_LOOPBACK) && (!rule.port || rule.port == port))
            return error_set(error, "localhost:%u is denied by the rule %s (%s), and deny wins",
                             port, text, config_origin_of(config, "network.deny"));
    }
    return 0;
}

bool host_port_adopt_rule(struct config *config, const char *text)
{
    struct host_rule rule;
    struct error ignored;

    if (host_rule_parse(text, &rule, &ignored) < 0 || !host_rule_host_port(&rule) ||
        host_port_check(config, rule.port, &ignored) < 0)
        return false;
    if (config->network.host_ports.count == 0)
        config_set_origin(config, setting_by_key("network.host_ports"),
                          config_layer_of(config, "network.allow"),
                          xstrdup(config_origin_of(config, "network.allow")));
    strv_printf(&config->network.host_ports, "%u", rule.port);
    return true;
}

void host_port_adopt_rules(struct config *config)
{
    for (size_t i = config->network.allow.count; i-- > 0;) {
        if (host_port_adopt_rule(config, config->network.allow.items[i]))
            strv_remove_at(&config->network.allow, i);
    }
}
