#include "engine/locality.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/asset.h"
#include "base/clock.h"
#include "base/digest.h"
#include "base/file.h"
#include "base/path.h"
#include "base/socket.h"
#include "base/text.h"
#include "engine/container.h"
#include "engine/image.h"
#include "engine/kernel.h"
#include "engine/tar.h"
#include "engine/transfer.h"
#include "protocol/init.h"

enum {
    TRIAL_TIMEOUT_MS = 10000,
    TRIAL_POLL_MS = 2,
    NAME_DIGITS = 16,
};

enum verdict {
    VERDICT_STREAM,
    VERDICT_DIRECT,
    VERDICT_IN_DOUBT,
};

/* The device and folder of a process's root, from the one file on it that anybody may read. */
static char *root_of(pid_t process)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/mountinfo", process);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    AUTO_BUF struct buf text = {0};
    AUTO_STRV struct strv lines = {0};

    fd_read_all(fd, &text);
    strv_split(&lines, buf_text(&text), "\n");
    STRV_FOREACH(line, &lines) {
        AUTO_STRV struct strv fields = {0};

        strv_split(&fields, line, " ");
        if (fields.count > 4 && text_equal(fields.items[4], "/"))
            return xasprintf("%s %s", fields.items[2], fields.items[3]);
    }
    return NULL;
}

/*
 * Another kernel, or a listener that we cannot see, settles it. A listener with our root may still
 * be a proxy, so the engine must also have our host name, and its data here.
 */
static enum verdict weigh_evidence(const struct engine *engine, const cJSON *info)
{
    struct utsname here;
    struct error ignored;

    if (engine->lifeline >= 0 || uname(&here) < 0 ||
        !engine_names_kernel(json_text_or(info, "KernelVersion", here.release), here.release))
        return VERDICT_STREAM;
    AUTO_CLOSE int connection = engine_transfer_dial(engine, &ignored);
    if (connection < 0)
        return VERDICT_IN_DOUBT;
    const pid_t listener = socket_peer(connection);
    if (listener == 0)
        return VERDICT_STREAM;

    AUTO_FREE char *ours = root_of(getpid()), *theirs = root_of(listener);
    return ours && text_equal(ours, theirs) && text_equal(json_text(info, "Name"), here.nodename) &&
                   file_is_folder(json_text_or(info, "DockerRootDir", ""))
               ? VERDICT_DIRECT
               : VERDICT_IN_DOUBT;
}

/* The engine may have no image yet, and the trial needs nothing from one. */
static int import_empty_image(struct engine *engine, const char *name, struct error *error)
{
    AUTO_FREE char *path = xasprintf("/images/create?fromSrc=-&repo=%s", name);
    char folder[] = "run";
    AUTO_BUF struct buf tar = {0};

    tar_add(&tar, &(struct tar_entry){.kind = TAR_FOLDER, .name = folder, .mode = 0755}, 0);
    tar_end(&tar);
    return engine_call(
        engine, &(struct engine_request){.method = "POST", .path = path, .tar = &tar}, NULL, error);
}

/* Init listens at once if it can be heard at all, so a wait that runs out is an answer too. */
static bool init_is_visible(const char *link)
{
    AUTO_CLOSE int folder = open(link, O_PATH | O_DIRECTORY | O_CLOEXEC);
    const int64_t deadline = clock_ms() + TRIAL_TIMEOUT_MS;

    do {
        AUTO_CLOSE int init = socket_connect_in(folder, WIRE_SOCKET_NAME);
        if (init >= 0)
            return socket_peer(init) > 0;
    } while (poll(NULL, 0, TRIAL_POLL_MS) == 0 && clock_ms() < deadline);
    return false;
}

/* The first steps of a launch: init starts from a folder of ours, and listens there. */
static int start_init(struct engine *engine, const char *image, const char *shared,
                      const char *link, struct error *error)
{
    __attribute__((cleanup(spec_free))) struct spec spec = {.image = xstrdup(image),
                                                            .detached = true};
    AUTO_FREE char *programs = path_parent(WIRE_INIT_PATH);
    AUTO_STRV struct strv warnings = {0};
    struct error ignored;

    strv_add_all(&spec.entrypoint, WORDS(WIRE_INIT_PATH, "true"));
    spec_mount(&spec, MOUNT_BIND, link, WIRE_SOCKET_FOLDER, false);
    spec_mount(&spec, MOUNT_BIND, shared, programs, true);
    AUTO_FREE char *id = container_create(engine, &spec, &warnings, error);
    const bool started = id && container_act(engine, id, "start", error) == 0;
    if (!started && error->code == ENOTCONN)
        return -1;
    const bool direct = started && init_is_visible(link);
    if (id)
        container_remove(engine, id, &ignored);
    return direct;
}

static int run_trial(struct engine *engine, const char *records, struct error *error)
{
    const struct asset *init = asset_init(NULL);
    AUTO_FREE char *name = xasprintf("claude-sandbox-trial-%s", digest_random(NAME_DIGITS).hex);
    AUTO_FREE char *shared = path_join(records, name);
    AUTO_FREE char *link = path_join(shared, "link");
    AUTO_FREE char *program = path_join(shared, path_name(WIRE_INIT_PATH));
    struct error ignored;
    int result = -1;

    /* The container's user may be anybody. The folder above keeps others out. */
    if (mkdir(shared, 0700) < 0 || chmod(shared, 0755) < 0 || mkdir(link, 0700) < 0 ||
        chmod(link, 0777) < 0)
        return error_errno(error, "cannot create %s", shared);
    if (file_write_scratch(program, init->data, init->size, 0755, error) == 0 &&
        import_empty_image(engine, name, error) == 0) {
        result = start_init(engine, name, shared, link, error);
        image_remove(engine, name, &ignored);
    }
    file_remove_tree(AT_FDCWD, shared);
    return result;
}

/* All that a trial's result depends on. Podman's ID is no part, as it is new in each reply. */
static struct digest circumstances(const cJSON *info)
{
    AUTO_FREE char *root = root_of(getpid());
    AUTO_BUF struct buf text = {0};
    struct stat processes = {0};
    struct error ignored;

    file_read("/proc/sys/kernel/random/boot_id", &text, &ignored);
    stat("/proc/self/ns/pid", &processes);
    buf_printf(&text, "%ju %s\n", (uintmax_t)processes.st_ino, root ? root : "");
    for (const char *const *key = WORDS("Name", "ServerVersion", "DockerRootDir"); *key; key++)
        buf_printf(&text, "%s\n", json_text_or(info, *key, ""));
    return digest_sha256(text.data, text.length);
}

int locality_is_direct(struct engine *engine, const cJSON *info, struct error *error)
{
    const enum verdict verdict = weigh_evidence(engine, info);

    if (verdict != VERDICT_IN_DOUBT)
        return verdict == VERDICT_DIRECT;

    const struct digest now = circumstances(info);
    AUTO_FREE char *records = path_state("engines");
    AUTO_FREE char *record =
        path_join(records, digest_sha256(engine->address, strlen(engine->address)).hex);
    AUTO_BUF struct buf text = {0};
    struct error ignored;

    file_read(record, &text, &ignored);
    const char *known = text_after(buf_text(&text), now.hex);
    if (known && text_in(known, WORDS(" direct\n", " stream\n")))
        return text_equal(known, " direct\n");

    const int direct =
        file_make_folders(records, 0700, error) < 0 ? -1 : run_trial(engine, records, error);
    if (direct < 0)
        return error_prefix(error, "cannot find out whether the engine is on this machine");
    AUTO_FREE char *line = xasprintf("%s %s\n", now.hex, direct ? "direct" : "stream");
    file_write_scratch(record, line, strlen(line), 0600, &ignored);
    return direct;
}
