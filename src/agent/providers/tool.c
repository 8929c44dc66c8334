#include "agent/providers/tool.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/buf.h"
#include "base/path.h"
#include "base/search_path.h"
#include "base/text.h"

#define PUNCTUATION "\n\"'`;|&()<>=:,"
#define BREAKS PUNCTUATION " \t"

/* What follows the home folder, if the word starts with that; or NULL. */
static const char *after_home(const char *word)
{
    const char *rest = NULL;

    for (const char *const *home = WORDS("~/", "$HOME/", "${HOME}/", "$HOME\"/", "${HOME}\"/");
         *home && !rest; home++)
        rest = text_after(word, *home);
    return rest;
}

static void add_path(struct strv *paths, const char *folder, const char *text, const char *ends)
{
    AUTO_FREE char *part = xstrndup(text, strcspn(text, ends));
    AUTO_FREE char *path = xasprintf("%s/%s", folder, text_trim(part));

    strv_add_unique(paths, path);
}

/* Whether a space ends a path is up to the program that reads it, so both readings count. */
void provider_paths_in(const char *text, struct strv *paths)
{
    AUTO_BUF struct buf plain = {0};

    for (; *text; text++)
        buf_add(&plain, text, *text != '\\');
    for (const char *word = buf_text(&plain); *word; word += strspn(word, BREAKS)) {
        if (word[0] == '-' && isalpha((unsigned char)word[1])) /* as in -I/folder */
            word += 2;
        const char *in_home = after_home(word);

        if (in_home || *word == '/') {
            add_path(paths, in_home ? path_home() : "", in_home ? in_home : word + 1, BREAKS);
            add_path(paths, in_home ? path_home() : "", in_home ? in_home : word + 1, PUNCTUATION);
        }
        word += strcspn(word, BREAKS);
    }
}

/*
 * A program on PATH counts too: `npm link` and the like put links to a project there. No folder is
 * avoided here, since the program joins the credential's files, whose check names it.
 */
static void add_files_named(struct strv *files, const char *argument)
{
    AUTO_STRV struct strv words = {0};

    provider_paths_in(argument, files);
    strv_split(&words, argument, BREAKS);
    STRV_FOREACH(word, &words) {
        AUTO_FREE char *program = strchr(word, '/') ? NULL : search_path_find_any(word);

        if (program)
            strv_add_unique(files, program);
    }
}

bool provider_tool_use(const struct provider_choice *choice, struct provider_credential *credential,
                       const char *const *command, const char *const *changes)
{
    AUTO_JSON cJSON *variables = cJSON_Duplicate(choice->variables, true);

    /* Ours has lost the folders that the sandbox can write in; one in the settings has not. */
    json_set_text(variables, "PATH", getenv("PATH"));
    for (; *changes; changes += 2)
        json_set_text(variables, changes[0], changes[1]);
    JSON_FOREACH(variable, variables) {
        if (*variable->valuestring)
            strv_printf(&credential->environment, "%s=%s", variable->string, variable->valuestring);
    }
    strv_add_all(&credential->command, command);
    STRV_FOREACH(argument, &credential->command)
        add_files_named(&credential->files, argument);
    AUTO_FREE char *program = search_path_find_any(*command);

    return program != NULL;
}

char *provider_tool_advice(const struct provider_choice *choice, const char *setting,
                           const char *const *sign_in, const char *const *command)
{
    struct buf advice = {0};

    buf_add_text(&advice, "on the host, sign in with ");
    if (setting && !text_is_empty(json_text(choice->settings, setting))) {
        buf_printf(&advice, "the command of your setting %s", setting);
    } else {
        buf_add_char(&advice, '`');
        text_shell_join(&advice, sign_in);
        buf_add_char(&advice, '`');
    }
    if (command) {
        buf_add_text(&advice, ", or see why with `");
        text_shell_join(&advice, command);
        buf_add_char(&advice, '`');
    }
    return buf_take(&advice);
}
