/* Finding a live session, and calling it. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/socket.h"
#include "base/text.h"
#include "protocol/channel.h"
#include "supervisor/control.h"

enum {
    REPLY_TIMEOUT_MS = 30000
};

cJSON *control_call_with_fd(const char *id, const char *verb, const cJSON *request, int fd,
                            struct error *error)
{
    AUTO_FREE char *runs = path_state("run");
    AUTO_FREE char *path = path_join(runs, id);
    AUTO_CLOSE int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    __attribute__((cleanup(channel_close))) struct channel channel = {
        .fd = socket_connect_in(folder, CONTROL_SOCKET)};
    AUTO_JSON cJSON *call = cJSON_CreateObject();
    struct channel_message message;

    json_set_text(call, "verb", verb);
    json_set(call, "request", request ? cJSON_Duplicate(request, true) : cJSON_CreateObject());
    AUTO_FREE char *text = json_print(call);
    if (channel.fd < 0 || channel_send(&channel, 0, text, strlen(text), fd) < 0 ||
        channel_receive(&channel, &message, REPLY_TIMEOUT_MS) <= 0) {
        error_set(error, "session %s %s", id, errno == ETIMEDOUT ? "does not answer" : "has ended");
        return NULL;
    }
    AUTO_JSON cJSON *envelope = cJSON_ParseWithLength(message.payload, message.length);
    if (!json_get(envelope, "error") && json_get(envelope, "reply"))
        return cJSON_DetachItemFromObject(envelope, "reply");
    error_set(error, "%s", json_text_or(envelope, "error", "the session's reply makes no sense"));
    return NULL;
}

cJSON *control_call(const char *id, const char *verb, const cJSON *request, struct error *error)
{
    return control_call_with_fd(id, verb, request, -1, error);
}

cJSON *control_list(void)
{
    AUTO_FREE char *runs = path_state("run");
    AUTO_CLOSE int all = open(runs, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRV struct strv ids = {0};
    cJSON *sessions = cJSON_CreateArray();
    struct error ignored;

    fd_list(all, &ids);
    strv_sort(&ids);
    STRV_FOREACH(id, &ids) {
        cJSON *status = control_call(id, "status", NULL, &ignored);
        if (status)
            cJSON_AddItemToArray(sessions, status);
    }
    return sessions;
}

static void collect(const cJSON *sessions, const char *wanted, struct strv *ids)
{
    AUTO_FREE char *here = getcwd(NULL, 0);
    AUTO_STRV struct strv loose = {0};

    JSON_FOREACH(session, sessions) {
        const char *id = json_text_or(session, "id", "");
        const char *repository = json_text(session, "repository");

        if (wanted ? text_equal(id, wanted) || text_equal(json_text(session, "name"), wanted)
                   : here && repository && path_below(here, repository))
            strv_add(ids, id);
        if (!wanted || (*wanted && strstr(id, wanted)))
            strv_add(&loose, id);
    }
    if (ids->count == 0)
        strv_add_all(ids, strv_array(&loose));
}

char *control_choose(const char *wanted, struct error *error)
{
    AUTO_JSON cJSON *sessions = control_list();
    AUTO_STRV struct strv ids = {0};

    collect(sessions, wanted, &ids);
    if (ids.count == 1)
        return xstrdup(ids.items[0]);
    AUTO_FREE char *listed = strv_join(&ids, ", ");
    if (ids.count > 1)
        error_set(error, "several sessions are live; name one of %s", listed);
    else if (wanted)
        error_set(error, "no live session is called \"%s\" (see `claude-sandbox ps`)", wanted);
    else
        error_set(error, "no session is live (start one with `claude-sandbox run`)");
    return NULL;
}
