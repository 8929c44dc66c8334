#include <stdio.h>

#include "base/text.h"
#include "cli/manual.h"

#define KINDS "man1 | man5 | bash | zsh | schema | commands | settings"

static const struct {
    const char *kind;
    void (*write)(struct buf *out);
} writers[] = {
    {"man1", manual_write_commands_man},
    {"man5", manual_write_config_man},
    {"bash", manual_write_bash},
    {"zsh", manual_write_zsh},
    {"schema", manual_write_schema},
    {"commands", manual_write_commands_markdown},
    {"settings", manual_write_settings_markdown},
};

static int run(const struct invocation *call, struct error *error)
{
    const char *kind = invocation_operand(call, 0);
    AUTO_BUF struct buf text = {0};

    for (size_t i = 0; i < ARRAY_SIZE(writers); i++) {
        if (!text_equal(writers[i].kind, kind))
            continue;
        writers[i].write(&text);
        fputs(buf_text(&text), stdout);
        return 0;
    }
    return error_set(error, "cannot generate \"%s\"; choose " KINDS, kind);
}

const struct command command_generate = {
    .name = "generate",
    .group = GROUP_INTERNAL,
    .usage = KINDS,
    .summary = "print a man page, a completion script, the schema or a reference page",
    .description = "Prints one of the files that `make install` and `make docs` write.",
    .examples = WORDS("source <(claude-sandbox generate bash)"),
    .operands_min = 1,
    .operands_max = 1,
    .run = run,
};
