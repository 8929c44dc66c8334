/* Shell text, through the parser, the wrappers and the built-in rules. */
#include <stdlib.h>

#include "monitor/command_evaluate.h"

static void ignore(void *context, const struct rule_match *match)
{
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count)
{
    static struct rules *rules;
    AUTO_FREE char *text = xstrndup(count ? (const char *)bytes : "", count);

    if (!rules) {
        AUTO_CONFIG struct config *config = config_new();
        struct error error;

        rules = rules_load(config, "/workspace/p", &error);
    }
    command_evaluate_text(rules, text, "/workspace/p", &(struct match_sink){ignore, NULL});
    return 0;
}
