#include "workspace/history/heads.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "workspace/history/ledger.h"
#include "workspace/stored.h"

#define HEAD_MAX 32768

void heads_projects(struct strv *states)
{
    AUTO_FREE char *top = path_state(NULL);
    AUTO_STRV struct strv keys = {0};

    stored_list(top, "projects", &keys);
    STRV_FOREACH(key, &keys)
        strv_printf(states, "%s/projects/%s", top, key);
}

static bool read_head(const char *state, const char *id, struct history_head *head)
{
    AUTO_FREE char *path = xasprintf("%s/" HISTORY_FOLDER "/%s/" HISTORY_JOURNAL, state, id);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct ledger ledger = {0};
    struct stat status;
    char start[HEAD_MAX];
    const ssize_t count = fd < 0 || fstat(fd, &status) < 0 ? -1 : read(fd, start, sizeof start);
    const char *end = count > 0 ? memchr(start, '\n', (size_t)count) : NULL;

    if (!end)
        return false;
    ledger_read(&ledger, start, (size_t)(end + 1 - start));
    cJSON *record = TAKE(ledger.head);
    ledger_free(&ledger);
    if (!record)
        return false;
    json_set_text(record, "state", state);
    json_set_text(record, "id", id);
    *head = (struct history_head){
        .options = {.state = json_text(record, "state"),
                    .id = json_text(record, "id"),
                    .root = json_text_or(record, "root", ""),
                    .name = json_text(record, "session_name"),
                    .copy = json_text(record, "copy"),
                    .clone = json_flag(record, "clone"),
                    .undoes = json_text(record, "undoes")},
        .time = json_integer(record, "time"),
        .written = status.st_mtime,
        .record = record,
    };
    return true;
}

static int latest_first(const void *left_head, const void *right_head)
{
    const struct history_head *left = left_head, *right = right_head;

    if (left->time != right->time)
        return left->time > right->time ? -1 : 1;
    return strcmp(right->options.id, left->options.id);
}

void heads_add(struct heads *heads, const char *state)
{
    AUTO_STRV struct strv ids = {0};

    stored_list(state, HISTORY_FOLDER, &ids);
    heads->items = xreallocarray(heads->items, heads->count + ids.count + 1, sizeof *heads->items);
    STRV_FOREACH(id, &ids)
        heads->count += read_head(state, id, &heads->items[heads->count]);
    qsort(heads->items, heads->count, sizeof *heads->items, latest_first);
}

const struct history_head *heads_find(const struct heads *heads, const char *wanted,
                                      struct error *error)
{
    const struct history_head *match = NULL;
    size_t matches = 0;

    for (size_t i = 0; *wanted && i < heads->count; i++) {
        const struct history_head *head = &heads->items[i];

        if (text_equal(head->options.id, wanted) || text_equal(head->options.name, wanted))
            return head;
        if (strstr(head->options.id, wanted)) {
            match = head;
            matches++;
        }
    }
    if (matches == 1)
        return match;
    error_set(error, "%s \"%s\" (see `claude-sandbox logs --list`)",
              matches ? "several sessions match" : "no session with a history matches", wanted);
    return NULL;
}

int heads_open_root(const struct history_head *head, struct replica *user, struct error *error)
{
    struct file_owner owner = {geteuid(), getegid()};
    struct stat status;

    if (owner.uid == 0 && stat(head->options.root, &status) == 0)
        owner = (struct file_owner){status.st_uid, status.st_gid};
    return replica_open(user, head->options.root, owner, error);
}

void heads_free(struct heads *heads)
{
    for (size_t i = 0; i < heads->count; i++)
        cJSON_Delete(heads->items[i].record);
    alloc_free(heads->items);
    *heads = (struct heads){0};
}
