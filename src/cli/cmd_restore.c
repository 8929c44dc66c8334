#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "base/say.h"
#include "base/text.h"
#include "cli/command.h"
#include "workspace/aside.h"
#include "workspace/project.h"
#include "workspace/stored.h"

static char *clone_work_tree(const char *state, const char *session)
{
    return xasprintf("%s/" ASIDE_CLONES_FOLDER "/%s/work", state, session);
}

/* Names and contents come from the sandbox. */
static void PRINTF_LIKE(1, 2) print_line(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    AUTO_FREE char *line = xvasprintf(format, args);
    va_end(args);
    AUTO_FREE char *safe = text_escaped(line);
    puts(safe);
}

static void print_record(const cJSON *record)
{
    AUTO_FREE char *name = aside_name(record);

    print_line("%s  %.19s  %s", json_text_or(record, "id", "?"), json_text_or(record, "time", ""),
               name);
    print_line("          %s", json_text_or(record, "reason", ""));
}

static size_t list_set_aside(const char *state)
{
    AUTO_STRV struct strv ids = {0}, by_time = {0};
    struct error error;

    stored_list(state, ASIDE_FOLDER, &ids);
    STRV_FOREACH(id, &ids) {
        AUTO_JSON cJSON *record = aside_record(state, id, &error);
        if (record)
            strv_printf(&by_time, "%s/%s", json_text_or(record, "time", ""), id);
        else
            say("%s", error.text);
    }
    strv_sort(&by_time);
    STRV_FOREACH(entry, &by_time) {
        AUTO_JSON cJSON *record = aside_record(state, path_name(entry), &error);
        print_record(record);
    }
    return by_time.count;
}

static size_t list_clones(const char *state)
{
    AUTO_STRV struct strv sessions = {0};
    struct error ignored;
    size_t count = 0;

    stored_list(state, ASIDE_CLONES_FOLDER, &sessions);
    STRV_FOREACH(session, &sessions) {
        AUTO_FREE char *work_tree = clone_work_tree(state, session);
        AUTO_FREE char *folder = path_parent(work_tree);
        AUTO_JSON cJSON *record = stored_read(folder, STORED_RECORD, &ignored);
        if (!record)
            continue;
        print_line("%s  a private clone with uncommitted work", session);
        print_line("          %s", work_tree);
        count++;
    }
    return count;
}

static int list(const char *repo, struct error *error)
{
    struct project project;

    if (project_locate(&project, repo, error) < 0)
        return -1;
    const size_t set_aside = list_set_aside(project.state);
    if (set_aside + list_clones(project.state) == 0)
        say("nothing was set aside from %s", project.identity);
    else if (set_aside > 0)
        say("`claude-sandbox restore ID` takes one back; with --show, it only prints it");
    project_free(&project);
    return 0;
}

/* The state folder of the project that keeps `id` under `kind`, or NULL. */
static char *find_owner(const char *kind, const char *id)
{
    AUTO_FREE char *top = path_state(NULL);
    AUTO_STRV struct strv projects = {0};

    if (!*id || id[strspn(id, "0123456789abcdef-")])
        return NULL;
    stored_list(top, "projects", &projects);
    STRV_FOREACH(key, &projects) {
        AUTO_FREE char *record =
            xasprintf("%s/projects/%s/%s/%s/" STORED_RECORD, top, key, kind, id);
        if (file_exists(record))
            return xasprintf("%s/projects/%s", top, key);
    }
    return NULL;
}

static void print_text(char *text)
{
    for (char *line; (line = strsep(&text, "\n")) && (text || *line);) {
        for (char *tab = line; (tab = strchr(tab, '\t'));)
            *tab = ' ';
        print_line("| %s", line);
    }
}

static int show(const char *state, const cJSON *record, struct error *error)
{
    AUTO_FREE char *place = aside_place(state, record);
    struct aside_version kept;

    if (aside_read(state, record, &kept, error) < 0)
        return -1;
    print_record(record);
    if (S_ISLNK(kept.mode))
        print_line("a symbolic link to %s", buf_text(&kept.bytes));
    else if (!kept.whole || strlen(buf_text(&kept.bytes)) != kept.bytes.length)
        print_line("not a short text; it is kept at %s", place);
    else
        print_text(kept.bytes.data);
    buf_free(&kept.bytes);
    return 0;
}

static int take_back(const char *state, const cJSON *record, struct error *error)
{
    if (aside_restore(state, record, error) < 0)
        return -1;
    say("restored %s", json_text_or(record, "path", ""));
    return 0;
}

static int drop_clone(const char *state, const char *id, struct error *error)
{
    AUTO_FREE char *folder = xasprintf("%s/" ASIDE_CLONES_FOLDER "/%s", state, id);

    return stored_remove(folder) < 0 ? error_errno(error, "cannot remove %s", folder) : 0;
}

static int act(const struct invocation *call, const char *id, struct error *error)
{
    AUTO_FREE char *state = find_owner(ASIDE_FOLDER, id);
    AUTO_FREE char *clone_state = state ? NULL : find_owner(ASIDE_CLONES_FOLDER, id);

    if ((state || clone_state) && invocation_has(call, "drop")) {
        if ((state ? aside_drop(state, id, error) : drop_clone(clone_state, id, error)) < 0)
            return -1;
        say("removed %s", id);
        return 0;
    }
    if (clone_state) {
        AUTO_FREE char *work_tree = clone_work_tree(clone_state, id);
        return error_set(error, "%s is a clone; copy what you need from %s", id, work_tree);
    }
    if (!state)
        return error_set(error, "nothing was set aside as \"%s\" (see `claude-sandbox restore`)",
                         id);
    AUTO_JSON cJSON *record = aside_record(state, id, error);
    if (!record)
        return -1;
    return (invocation_has(call, "show") ? show : take_back)(state, record, error);
}

static int run_restore(const struct invocation *call, struct error *error)
{
    if (invocation_has(call, "show") && invocation_has(call, "drop"))
        return error_set(error, "choose one of --show and --drop");
    if (call->operands.count == 0 && (invocation_has(call, "show") || invocation_has(call, "drop")))
        return error_set(error, "name an ID; `claude-sandbox restore` lists them");
    if (call->operands.count == 0)
        return list(invocation_value(call, "repo"), error);
    if (invocation_has(call, "repo"))
        return error_set(error, "--repo chooses what to list, so it takes no ID");
    STRV_FOREACH(id, &call->operands) {
        if (act(call, id, error) < 0)
            return -1;
    }
    return 0;
}

const struct command command_restore = {
    .name = "restore",
    .group = GROUP_REVIEW,
    .usage = "[--show | --drop] [ID...]",
    .summary = "list or take back what release 0.1 set aside",
    .description =
        "Without an ID, lists what release 0.1 set aside from this repository because "
        "the host would have run it, and the private clones that it kept. With one, puts "
        "it back; the file that is there now is set aside in turn. For a change that is "
        "held, see `claude-sandbox apply`.",
    .examples = WORDS("claude-sandbox restore", "claude-sandbox restore --show 3f9a01c2",
                      "claude-sandbox restore 3f9a01c2"),
    .options =
        (const struct command_option[]){
            {"show", 0, NULL, "print it, and leave it set aside"},
            {"drop", 0, NULL, "delete it for good"},
            {"repo", 0, "REPO", "list for this folder or URL"},
            {0},
        },
    .operands_max = SIZE_MAX,
    .run = run_restore,
};
