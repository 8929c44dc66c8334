#include "supervisor/kept_output.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"

#define ALL "output"
#define FACTS "facts.json"
#define FRAMES "frames"

enum {
    /* Spaces after the facts, so that the last two need no room on a disk that has filled up. */
    ROOM_FOR_END = 64
};

static char *folder_of(const char *session)
{
    AUTO_FREE char *all = path_state(ALL);

    return path_join(all, session);
}

static int write_facts(const struct kept_output *kept, struct error *error)
{
    AUTO_FREE char *folder = folder_of(json_text(kept->facts, "id"));
    AUTO_FREE char *path = path_join(folder, FACTS);
    AUTO_FREE char *facts = json_print(kept->facts);
    AUTO_FREE char *text = xasprintf("%s%*s", facts, ROOM_FOR_END, "");

    return file_write_scratch(path, text, strlen(text), 0600, error);
}

int kept_output_create(struct kept_output *kept, cJSON *facts, struct error *error)
{
    AUTO_FREE char *folder = folder_of(json_text(facts, "id"));

    kept->facts = facts;
    if (file_make_scratch_folders(folder, 0700, error) < 0)
        return -1;
    kept->folder = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (kept->folder < 0 || flock(kept->folder, LOCK_EX | LOCK_NB) < 0)
        return error_errno(error, "cannot lock %s", folder);
    kept->frames =
        file_open_beneath(kept->folder, FRAMES, O_RDWR | O_CREAT | O_TRUNC | O_APPEND, 0600);
    if (kept->frames < 0)
        return error_errno(error, "cannot write in %s", folder);
    return write_facts(kept, error);
}

int kept_output_append(struct kept_output *kept, const struct buf *frames, struct error *error)
{
    if (fd_write_all(kept->frames, frames->data, frames->length) == 0) {
        kept->length += (int64_t)frames->length;
        return 0;
    }
    error_errno(error, "cannot keep the output in the state folder");
    if (!json_get(kept->facts, "lost"))
        json_set_integer(kept->facts, "lost", error->code);
    /* Half a frame would swallow the next one. */
    if (ftruncate(kept->frames, kept->length) < 0)
        fd_close(&kept->frames);
    return -1;
}

int kept_output_conclude(struct kept_output *kept, int status, struct error *error)
{
    AUTO_CLOSE int file = file_open_beneath(kept->folder, FACTS, O_WRONLY, 0);

    json_set_integer(kept->facts, "status", status);
    AUTO_FREE char *text = json_print(kept->facts);
    if (file < 0 || fd_write_all(file, text, strlen(text)) < 0)
        return error_errno(error, "cannot keep the session's status");
    return 0;
}

static cJSON *read_facts(int folder)
{
    AUTO_BUF struct buf text = {0};

    return file_read_beneath(folder, FACTS, &text) < 0 ? NULL : cJSON_Parse(buf_text(&text));
}

cJSON *kept_output_list(void)
{
    AUTO_FREE char *path = path_state(ALL);
    AUTO_CLOSE int all = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRV struct strv sessions = {0};
    cJSON *list = cJSON_CreateArray();

    if (all < 0 || fd_list(all, &sessions) < 0)
        return list;
    strv_sort(&sessions);
    STRV_FOREACH(session, &sessions) {
        AUTO_CLOSE int folder = file_open_beneath(all, session, O_PATH | O_DIRECTORY, 0);
        cJSON_AddItemToArray(list, read_facts(folder));
    }
    return list;
}

int kept_output_open(struct kept_output *kept, const char *session, struct error *error)
{
    AUTO_FREE char *folder = folder_of(session);

    kept->folder = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (kept->folder >= 0 && flock(kept->folder, LOCK_SH) == 0)
        kept->frames = file_open_beneath(kept->folder, FRAMES, O_RDONLY, 0);
    if (kept->frames < 0)
        return error_errno(error, "cannot read the output in %s", folder);
    kept->facts = read_facts(kept->folder);
    return 0;
}

void kept_output_close(struct kept_output *kept)
{
    fd_close(&kept->frames);
    fd_close(&kept->folder);
    cJSON_Delete(TAKE(kept->facts));
}

void kept_output_remove(const char *session)
{
    AUTO_FREE char *folder = folder_of(session);

    file_remove_tree(AT_FDCWD, folder);
}
