#include "workspace/baseline.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "workspace/stored.h"

#define METADATA_RECORD "metadata.json"
#define RESERVE "reserve"
#define RESERVE_BYTES_MIN ((off_t)256 << 10)
#define AT(member) offsetof(struct baseline, member)

struct member {
    const char *key;
    size_t offset;
};

static const struct member texts[] = {
    {"session", AT(session)},           {"work_tree", AT(work_tree)},
    {"workdir", AT(workdir)},           {"inside_root", AT(inside_root)},
    {"git_dir", AT(git_dir)},           {"common_dir", AT(common_dir)},
    {"clone_source", AT(clone_source)},
};

static const struct member lists[] = {
    {"refs", AT(refs)},
    {"includes", AT(includes)},
    {"protected", AT(protected)},
    {"hook_dirs", AT(hook_dirs)},
    {"unprotected", AT(unprotected)},
    {"masked", AT(masked)},
    {"placeholders", AT(placeholders)},
    {"remote_paths", AT(remote_paths)},
};

static char **text_at(struct baseline *baseline, size_t index)
{
    return (void *)((char *)baseline + texts[index].offset);
}

static struct strv *list_at(struct baseline *baseline, size_t index)
{
    return (void *)((char *)baseline + lists[index].offset);
}

static char *folder_of(const char *state, const char *session)
{
    return xasprintf("%s/" BASELINE_FOLDER "/%s", state, session);
}

static int lock_folder(const char *folder, int how)
{
    AUTO_CLOSE int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    return fd < 0 || TEMP_FAILURE_RETRY(flock(fd, how)) < 0 ? -1 : fd_take(&fd);
}

int baseline_try_turn(const char *state)
{
    return lock_folder(state, LOCK_EX | LOCK_NB);
}

int baseline_take_turn(const char *state)
{
    const int64_t deadline = clock_ms() + BASELINE_TURN_PATIENCE_MS;
    int turn;

    while ((turn = baseline_try_turn(state)) < 0 && errno == EWOULDBLOCK && clock_ms() < deadline)
        poll(NULL, 0, BASELINE_TURN_RETRY_MS);
    return turn;
}

int baseline_take_launch_turn(const char *state)
{
    AUTO_FREE char *folder = path_join(state, BASELINE_FOLDER);
    struct error ignored;

    file_make_folders(folder, S_IRWXU, &ignored);
    return lock_folder(folder, LOCK_EX);
}

int baseline_claim(struct baseline *baseline, const char *state, const char *session,
                   struct error *error)
{
    baseline->folder = folder_of(state, session);
    alloc_replace(&baseline->session, session);
    if (file_make_folders(baseline->folder, S_IRWXU, error) < 0)
        return -1;
    baseline->lock = lock_folder(baseline->folder, LOCK_EX);
    return baseline->lock < 0 ? error_errno(error, "cannot lock %s", baseline->folder) : 0;
}

bool baseline_is_live(const char *state, const char *session)
{
    AUTO_FREE char *folder = folder_of(state, session);
    AUTO_CLOSE int lock = lock_folder(folder, LOCK_SH | LOCK_NB);

    return lock < 0 && errno == EWOULDBLOCK;
}

int baseline_save_metadata(const struct baseline *baseline, struct error *error)
{
    AUTO_JSON cJSON *record = cJSON_CreateObject();

    json_set(record, "items", snapshot_to_json(&baseline->metadata));
    return stored_write(baseline->folder, METADATA_RECORD, record, error);
}

/* A filesystem that cannot reserve, or is full already, does without. */
static void make_reserve(const struct baseline *baseline)
{
    AUTO_CLOSE int fd = file_open_beneath(baseline->lock, RESERVE, O_WRONLY | O_CREAT, S_IRUSR);
    off_t size = RESERVE_BYTES_MIN;

    for (size_t i = 0; i < baseline->settings.count; i++)
        size += (off_t)baseline->settings.items[i]->data.length;
    if (fd >= 0 && fallocate(fd, 0, 0, size) < 0)
        baseline_free_reserve(baseline);
}

void baseline_free_reserve(const struct baseline *baseline)
{
    unlinkat(baseline->lock, RESERVE, 0);
}

int baseline_save(struct baseline *baseline, struct error *error)
{
    AUTO_JSON cJSON *record = cJSON_CreateObject();
    AUTO_FREE char *started_at = xasprintf("%" PRId64, baseline->started_at);

    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        json_set_text(record, texts[i].key, *text_at(baseline, i));
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
        json_set_texts(record, lists[i].key, strv_array(list_at(baseline, i)));
    json_set_flag(record, "sha256", baseline->sha256);
    json_set_flag(record, "indirect_index", baseline->indirect_index);
    json_set_text(record, "started_at", started_at);
    json_set(record, "settings", snapshot_to_json(&baseline->settings));
    json_set(record, "masks", snapshot_to_json(&baseline->masks));
    if (baseline_save_metadata(baseline, error) < 0 ||
        stored_write(baseline->folder, STORED_RECORD, record, error) < 0)
        return -1;
    make_reserve(baseline);
    return 0;
}

int baseline_load(struct baseline *baseline, const char *state, const char *session,
                  struct error *error)
{
    AUTO_FREE char *folder = folder_of(state, session);
    AUTO_JSON cJSON *record = stored_read(folder, STORED_RECORD, error);
    AUTO_JSON cJSON *metadata = record ? stored_read(folder, METADATA_RECORD, error) : NULL;

    if (!metadata)
        return -1;
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        alloc_replace(text_at(baseline, i), json_text(record, texts[i].key));
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
        json_get_texts(json_get(record, lists[i].key), list_at(baseline, i));
    if (!baseline->session || !baseline->work_tree || !baseline->workdir || !baseline->inside_root)
        return error_set(error, "the record in %s is damaged; remove that folder", folder);
    baseline->sha256 = json_flag(record, "sha256");
    baseline->indirect_index = json_flag(record, "indirect_index");
    baseline->started_at = strtoll(json_text_or(record, "started_at", "0"), NULL, 10);
    snapshot_from_json(&baseline->settings, json_get(record, "settings"));
    snapshot_from_json(&baseline->masks, json_get(record, "masks"));
    snapshot_from_json(&baseline->metadata, json_get(metadata, "items"));
    return 0;
}

static bool is_below_any(const char *path, const struct strv *folders)
{
    STRV_FOREACH(folder, folders) {
        if (path_below(path, folder))
            return true;
    }
    return false;
}

bool baseline_is_masked(const struct baseline *baseline, const char *path)
{
    return is_below_any(path, &baseline->masked);
}

bool baseline_is_protected(const struct baseline *baseline, const char *path)
{
    return is_below_any(path, &baseline->protected);
}

int baseline_open_tree(const struct baseline *baseline, struct tree *tree, struct error *error)
{
    if (tree_add_root(tree, baseline->work_tree, error) < 0)
        return -1;
    return tree_add_root(tree, baseline->common_dir, error);
}

void baseline_retire(struct baseline *baseline)
{
    if (baseline->lock >= 0)
        stored_remove(baseline->folder);
    fd_close(&baseline->lock);
}

void baseline_free(struct baseline *baseline)
{
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        free(*text_at(baseline, i));
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
        strv_free(list_at(baseline, i));
    snapshot_free(&baseline->metadata);
    snapshot_free(&baseline->settings);
    snapshot_free(&baseline->masks);
    free(baseline->folder);
    fd_close(&baseline->lock);
    *baseline = (struct baseline){.lock = -1};
}
