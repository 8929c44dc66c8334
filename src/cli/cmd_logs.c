#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "audit/log_reader.h"
#include "audit/review.h"
#include "base/file.h"
#include "base/path.h"
#include "base/say.h"
#include "base/text.h"
#include "cli/log_folders.h"
#include "workspace/changes.h"
#include "workspace/project.h"

enum {
    STATUS_TAMPERED = 1,
};

static const char *const event_types[] = {"session", "exec", "tool", "exit",     "usage", "file",
                                          "dns",     "net",  "git",  "resource", "alert", NULL};

static const struct review_history history = {changes_add_hunks, changes_add_list};

static char *latest_folder(const struct catalog *catalog, struct error *error)
{
    struct project project = {0};
    struct error ignored;
    const bool located = project_locate(&project, NULL, &ignored) == 0;
    const struct logged_session *session =
        catalog_latest(catalog, located ? project.identity : NULL);

    project_free(&project);
    if (!session)
        error_set(error, "no session has been logged yet; start one with `claude-sandbox run`");
    return session ? xstrdup(session->folder) : NULL;
}

/* From a session's folder, the events file in it, or a folder of sessions; NULL for any other. */
static char *folder_at(const char *path)
{
    AUTO_FREE char *events = path_join(path, LOG_EVENTS_FILE);
    AUTO_FREE char *seal = path_join(path, LOG_SEAL_FILE);
    AUTO_CATALOG struct catalog catalog = {0};
    struct error ignored;

    if (file_exists(events) || file_exists(seal))
        return xstrdup(path);
    if (text_equal(path_name(path), LOG_EVENTS_FILE) && file_exists(path))
        return path_parent(path);
    return catalog_add(&catalog, path, &ignored) == 0 ? latest_folder(&catalog, &ignored) : NULL;
}

static char *choose_folder(const struct invocation *call, struct error *error)
{
    const char *wanted = invocation_operand(call, 0);
    AUTO_CATALOG struct catalog catalog = {0};

    /* Sessions come before paths: the sandbox can plant a folder of any name where we stand. */
    if (wanted && strchr(wanted, '/')) {
        error_set(error, "there is no session's log at %s", wanted);
        return folder_at(wanted);
    }
    if (log_folders_read(call, &catalog, error) < 0)
        return NULL;
    if (!wanted)
        return latest_folder(&catalog, error);
    const struct logged_session *session = catalog_find(&catalog, wanted, error);
    return session ? xstrdup(session->folder) : folder_at(wanted);
}

static void print_session(const cJSON *facts)
{
    const bool ended = json_get(facts, "status") != NULL;
    const char *worst = json_text_or(facts, "worst", "INFO");
    AUTO_FREE char *id = text_escaped(json_text(facts, "session"));
    AUTO_FREE char *repository = text_escaped(json_text(facts, "repository"));
    AUTO_FREE char *state = ended ? xasprintf("status %" PRId64, json_integer(facts, "status"))
                                  : xstrdup(json_text(facts, "state"));

    printf("%-20s  %.16s  %-8s  %-10s  %-8s  %-8s  %s\n", id,
           review_local_time(json_text(facts, "started")).text,
           ended ? units_duration((json_integer(facts, "duration_ms") + 500) / 1000).text : "-",
           state, text_equal(worst, "INFO") ? "-" : worst,
           units_size(json_integer(facts, "size")).text, repository);
}

static int list_sessions(const struct invocation *call, struct error *error)
{
    const bool json = invocation_has(call, "json");
    AUTO_CATALOG struct catalog catalog = {0};
    AUTO_BUF struct buf line = {0};

    if (invocation_operand(call, 0))
        return error_set(error, "--list takes no session; choose a folder of them with --log-dir");
    if (log_folders_read(call, &catalog, error) < 0)
        return -1;
    if (catalog.count == 0)
        say("no session has been logged yet");
    else if (!json)
        puts("SESSION               STARTED           LENGTH    END         WORST     SIZE      "
             "REPOSITORY");
    for (size_t i = 0; i < catalog.count; i++) {
        AUTO_JSON cJSON *facts = catalog_describe(&catalog.sessions[i]);
        AUTO_FREE char *text = json_print(facts);
        buf_clear(&line);
        log_line_add_escaped(&line, text, strlen(text));
        if (json)
            puts(buf_text(&line));
        else
            print_session(facts);
    }
    return 0;
}

static int verify(const char *folder, const char *hash, struct error *error)
{
    AUTO_LOG_READER struct log_reader reader = {0};
    AUTO_BUF struct buf sentence = {0};
    int result;

    if (hash && (strlen(hash) != 64 || hash[strspn(hash, "0123456789abcdefABCDEF")] != '\0'))
        return error_set(error, "--hash needs all 64 digits of the hash that the run printed");
    if (log_reader_open(&reader, folder, error) < 0)
        return -1;
    while ((result = log_reader_next(&reader, error)) > 0)
        continue;
    if (result < 0)
        return -1;
    const enum integrity integrity = log_reader_conclude(&reader, hash, &sentence);
    puts(buf_text(&sentence));
    return integrity_is_tampering(integrity) ? STATUS_TAMPERED : 0;
}

static int write_page(const char *folder, const char *file, struct error *error)
{
    AUTO_BUF struct buf page = {0};

    if (review_html(folder, &history, &page, error) < 0)
        return -1;
    if (text_in(file, WORDS("-", "/dev/stdout"))) {
        fwrite(page.data, 1, page.length, stdout);
        return 0;
    }
    if (text_starts(file, "/dev/") && !text_starts(file, "/dev/shm/"))
        return error_set(error, "--html needs a file's name, or - for stdout");
    /* This replaces a link that the sandbox left under that name, and doesn't follow it. */
    if (file_write_scratch(file, page.data, page.length, 0600, error) < 0)
        return -1;
    say("wrote %s", file);
    return 0;
}

static int read_filters(const struct invocation *call, struct review_options *options,
                        struct error *error)
{
    const char *level = invocation_value(call, "level");
    AUTO_STRV struct strv lists = {0};

    if (level && !level_parse(level, &options->level))
        return error_set(error, "unknown level \"%s\" (use INFO, WARN, ALERT or CRITICAL)", level);
    invocation_values(call, "type", &lists);
    for (size_t i = 0; i < lists.count; i++) {
        text_lower(lists.items[i]);
        strv_split(&options->types, lists.items[i], ", ");
    }
    STRV_FOREACH(type, &options->types) {
        if (!text_in(type, event_types)) {
            return error_set(error,
                             "unknown type \"%s\" (use session, exec, tool, exit, file, dns, net, "
                             "git, usage, resource or alert)",
                             type);
        }
    }
    options->containing = invocation_value(call, "grep");
    if (invocation_has(call, "json"))
        options->form = REVIEW_JSON;
    else if (level || lists.count > 0 || options->containing || invocation_has(call, "all"))
        options->form = REVIEW_EVENTS;
    return 0;
}

/* Refuses any option that `mode` would ignore. */
static int check_alone(const struct invocation *call, const char *mode, const char *companion,
                       struct error *error)
{
    for (size_t i = 0; invocation_has(call, mode) && i < call->options.count; i += 2) {
        if (!text_in(call->options.items[i], WORDS(mode, "log-dir", companion)))
            return error_set(error, "--%s does not go with --%s", call->options.items[i], mode);
    }
    return 0;
}

static int show(const struct invocation *call, struct review_options *options, struct error *error)
{
    if (read_filters(call, options, error) < 0)
        return -1;
    AUTO_FREE char *folder = choose_folder(call, error);
    if (!folder)
        return -1;
    if (invocation_has(call, "verify") || invocation_has(call, "hash"))
        return verify(folder, invocation_value(call, "hash"), error);
    if (invocation_has(call, "html"))
        return write_page(folder, invocation_value(call, "html"), error);
    return review_print(folder, &history, options, error);
}

static int run_logs(const struct invocation *call, struct error *error)
{
    struct review_options options = {
        .follow = invocation_has(call, "follow"),
        .colour = say_wants_colour(STDOUT_FILENO),
    };

    if (check_alone(call, "list", "json", error) < 0 ||
        check_alone(call, "html", NULL, error) < 0 ||
        check_alone(call, "verify", "hash", error) < 0 ||
        check_alone(call, "hash", "verify", error) < 0)
        return -1;
    if (invocation_has(call, "list"))
        return list_sessions(call, error);
    const int status = show(call, &options, error);
    strv_free(&options.types);
    return status;
}

const struct command command_logs = {
    .name = "logs",
    .group = GROUP_REVIEW,
    .usage = "[SESSION] [OPTIONS]",
    .summary = "review what a session did",
    .description =
        "Shows the verdict, the alerts with the command that led to each, the changes, and a "
        "timeline in the agent's own commands. SESSION is an id, part of one, a name or a log "
        "folder; the default is the latest session of the repository that you stand in, else the "
        "latest of all. A filter lists the matching events in full.",
    .examples =
        WORDS("claude-sandbox logs", "claude-sandbox logs --follow --level warn",
              "claude-sandbox logs 3f9a --type dns,net", "claude-sandbox logs --html review.html"),
    .options =
        (const struct command_option[]){
            {"list", 'l', NULL, "list the sessions"},
            {"follow", 'f', NULL, "keep printing until the session ends"},
            {"all", 'a', NULL, "list every event, with nothing folded or shortened"},
            {"level", 0, "LEVEL", "only events from this level up: WARN, ALERT or CRITICAL"},
            {"type", 0, "TYPES",
             "only session,exec,tool,exit,file,dns,net,git,usage,resource,alert"},
            {"grep", 0, "TEXT", "only events whose description has this text, in any case"},
            {"json", 0, NULL, "one JSON object a line"},
            {"html", 0, "FILE", "write one self-contained page, with the diff"},
            {"verify", 0, NULL, "check the hash chain; status 1 if the log was tampered with"},
            {"hash", 0, "HASH", "verify against the final hash that the run printed"},
            OPTION_LOG_DIR,
            {0},
        },
    .operands_max = 1,
    .run = run_logs,
};
