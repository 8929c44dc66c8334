#include "cli/run_again.h"

#include "base/secret_text.h"
#include "base/text.h"
#include "config/settings.h"

/* No shell will read this value, so a dollar sign at its start does not make it a reference. */
static bool is_secret(const char *name, const char *value)
{
    return secret_text_is_value(name, value) || (*value == '$' && text_names_a_secret(name));
}

/* A secret is passed by name, since it may never have been on the screen. */
static void add_setting(struct strv *words, const struct setting *setting, const char *value)
{
    AUTO_FREE char *name = NULL;
    const char *assigned = setting->kind == KIND_ENV ? text_cut(value, '=', &name) : NULL;

    if (assigned && is_secret(name, assigned))
        value = name;
    if (setting->kind == KIND_SWITCH && text_equal(value, "true"))
        strv_add_owned(words, xasprintf("--%s", setting->flag));
    else
        strv_add_owned(words, xasprintf("--%s=%s", setting->flag, value));
}

char *run_again_arguments(const struct invocation *call, const struct project *project)
{
    AUTO_STRV struct strv words = {0};
    struct buf text = {0};

    strv_add(&words, "run");
    for (size_t i = 0; i + 1 < call->options.count; i += 2) {
        const char *name = call->options.items[i], *value = call->options.items[i + 1];

        if (!text_equal(name, "detach"))
            strv_add_owned(
                &words, xasprintf("--%s%s%s", name, text_equal(name, "quiet") ? "" : "=", value));
    }
    for (size_t i = 0; i + 1 < call->settings.count; i += 2) {
        /* It names a clone by its latest session, which will be this one. */
        if (!text_equal(call->settings.items[i], "resume-clone"))
            add_setting(&words, setting_by_flag(call->settings.items[i]),
                        call->settings.items[i + 1]);
    }
    if (invocation_operand(call, 0))
        strv_add(&words, project->url ? project->identity : invocation_operand(call, 0));
    text_shell_join(&text, strv_array(&words));
    return buf_take(&text);
}
