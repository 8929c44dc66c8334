/* Podman speaks Docker's API, with other defaults and a few other meanings. */
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "engine/driver.h"

enum {
    STOP_TIMEOUT_S = 10 /* Docker's */
};

static cJSON *member(cJSON *object, const char *key)
{
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

/* Podman 4 refuses uid=. For a tmpfs that is open to all, its U (the container's user) will do. */
static void adapt_tmpfs(cJSON *tmpfs, const struct mount *mount)
{
    AUTO_STRV struct strv options = {0};

    strv_split(&options, json_text(tmpfs, mount->target), ",");
    for (size_t i = 0; i < options.count; i++) {
        if (text_starts(options.items[i], "uid=") && strv_contains(&options, "mode=1777"))
            alloc_replace(&options.items[i], "U");
    }
    AUTO_FREE char *text = strv_join(&options, ",");
    json_set_text(tmpfs, mount->target, text);
}

static void adapt_mounts(cJSON *tmpfs, const struct spec *spec)
{
    for (size_t i = 0; i < spec->mount_count; i++) {
        if (spec->mounts[i].kind == MOUNT_TMPFS)
            adapt_tmpfs(tmpfs, &spec->mounts[i]);
    }
    /* Beside a read-only root, Podman would put a /run that takes writes and runs programs. */
    if (!spec->writable_root && !spec_mount_at(spec, "/run"))
        json_set_text(tmpfs, "/run", "ro");
}

static cJSON *create_request(const struct spec *spec)
{
    /* Docker takes the seccomp profile itself, Podman its path. The copy owns nothing. */
    struct spec by_path = *spec;
    by_path.seccomp = spec->seccomp_file;
    cJSON *body = spec_to_json(&by_path);
    cJSON *host = member(body, "HostConfig");

    adapt_mounts(member(host, "Tmpfs"), spec);
    /* Init listens on ports 53 and 443 with no capability. Docker allows that by itself. */
    if (!spec->network_of)
        json_set_text(json_set(host, "Sysctls", cJSON_CreateObject()),
                      "net.ipv4.ip_unprivileged_port_start", "0");
    /* Left unsaid it is 0, and `docker stop` would kill at once. */
    json_set_integer(body, "StopTimeout", STOP_TIMEOUT_S);
    return body;
}

/* Podman drops any request but CDI's without a word, and does not list what it has. */
static enum gpu_offer gpu_offer(const struct engine_facts *facts)
{
    /* Before that, its Docker API drops CDI's too. */
    if (strverscmp(facts->version, "5.4") < 0)
        return GPU_REQUEST_DROPPED;
    return facts->elsewhere || file_exists("/etc/cdi/nvidia.yaml") ||
                   file_exists("/var/run/cdi/nvidia.yaml")
               ? GPU_BY_CDI
               : GPU_NOT_OFFERED;
}

const struct engine_driver engine_driver_podman = {
    .name = "Podman",
    .create_request = create_request,
    .gpu_offer = gpu_offer,
    /* Podman 4 gives a removed container the status 0, whatever it was. */
    .waits_for_removal = false,
    /* It takes the value from its own environment instead. */
    .unsets_variables = false,
    .takes_volume_options = false,
};
