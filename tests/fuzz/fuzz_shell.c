/* Shell text, through the parser, the wrappers and the built-in rules. */
#include <stdlib.h>

#include "monitor/command_judge.h"

static void ignore(void *context, const struct sighting *sighting)
{
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count)
{
    static struct rules *rules;
    AUTO_FREE char *text = xstrndup(count ? (const char *)bytes : "", count);

    if (!rules) {
        AUTO_CONFIG struct config *config = config_new();
        struct error error;

        rules = rules_load(config, &(struct places){"/home/claude", "/workspace/p"}, &error);
    }
    command_judge_text(rules, text, "/workspace/p", &(struct sighting_sink){ignore, NULL});
    return 0;
}
