#include "engine/facts.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "engine/locality.h"

static bool has_security_option(const cJSON *info, const char *option)
{
    JSON_FOREACH(each, json_get(info, "SecurityOptions")) {
        const char *rest = cJSON_IsString(each) ? text_after(each->valuestring, option) : NULL;
        if (rest && (!*rest || *rest == ','))
            return true;
    }
    return false;
}

static bool mentions(const cJSON *value, const char *word)
{
    AUTO_FREE char *text = value ? json_print(value) : NULL;

    return text && strstr(text, word);
}

struct engine_facts engine_facts_read(const cJSON *info)
{
    /* Podman 4 says so in a field of its own. */
    const bool rootless = has_security_option(info, "name=rootless") || json_flag(info, "Rootless");
    const char *driver = json_text(info, "CgroupDriver");
    /* Rootless Podman claims every limit, though only systemd on cgroup v2 can grant it any. */
    const bool cgroups = rootless ? text_equal(driver, "systemd") &&
                                        text_equal(json_text(info, "CgroupVersion"), "2")
                                  : !text_equal(driver, "none");
    struct engine_facts facts = {
        .memory = json_integer(info, "MemTotal"),
        .cpus = json_integer(info, "NCPU"),
        .rootless = rootless,
        .remaps_users = has_security_option(info, "name=userns"),
        .selinux = has_security_option(info, "name=selinux"),
        .seccomp = has_security_option(info, "name=seccomp"),
        .limits_memory = cgroups && json_flag(info, "MemoryLimit"),
        .limits_swap = cgroups && json_flag(info, "SwapLimit"),
        .limits_cpus = cgroups && json_flag(info, "CpuCfsQuota"),
        .limits_pids = cgroups && json_flag(info, "PidsLimit"),
        .nvidia_runtime = json_get(json_get(info, "Runtimes"), "nvidia") != NULL,
        .nvidia_cdi = mentions(json_get(info, "DiscoveredDevices"), "nvidia.com/gpu="),
        .containerd_store = mentions(json_get(info, "DriverStatus"), "driver-type"),
    };

    snprintf(facts.id, sizeof facts.id, "%s", json_text_or(info, "ID", ""));
    snprintf(facts.version, sizeof facts.version, "%s", json_text_or(info, "ServerVersion", "?"));
    snprintf(facts.kernel, sizeof facts.kernel, "%s", json_text_or(info, "KernelVersion", ""));
    snprintf(facts.architecture, sizeof facts.architecture, "%s",
             json_text_or(info, "Architecture", ""));
    snprintf(facts.data_root, sizeof facts.data_root, "%s",
             json_text_or(info, "DockerRootDir", ""));
    return facts;
}

/*
 * The snap's engine runs under an AppArmor profile, and AppArmor lets no process with no_new_privs
 * leave that for the container's. The engine sees the snap's base as its operating system.
 */
static bool is_confined_snap(const cJSON *info)
{
    return has_security_option(info, "name=apparmor") &&
           (text_starts(json_text_or(info, "DockerRootDir", ""), "/var/snap/docker/") ||
            text_starts(json_text_or(info, "OperatingSystem", ""), "Ubuntu Core"));
}

int engine_facts_fetch(struct engine *engine, struct engine_facts *facts, struct error *error)
{
    AUTO_JSON cJSON *info = NULL;

    if (engine_call(engine, &(struct engine_request){.method = "GET", .path = "/info"}, &info,
                    error) < 0)
        return -1;
    if (is_confined_snap(info))
        return error_set(error,
                         "the engine is snap's Docker, which cannot start a container with "
                         "no-new-privileges; save what you need of its images and volumes, then "
                         "run `sudo snap remove docker` and `sudo apt install docker.io`");
    const int direct = locality_is_direct(engine, info, error);
    if (direct < 0)
        return -1;
    *facts = engine_facts_read(info);
    facts->elsewhere = !direct;
    return 0;
}

struct engine_facts engine_facts_guess(void)
{
    return (struct engine_facts){
        .memory = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE),
        .cpus = sysconf(_SC_NPROCESSORS_ONLN),
        .seccomp = true,
        .limits_memory = true,
        .limits_swap = true,
        .limits_cpus = true,
        .limits_pids = true,
    };
}
