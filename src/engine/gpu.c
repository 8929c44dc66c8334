#include "engine/gpu.h"

#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

#define CONTROL_DEVICE "/dev/nvidiactl"
#define TOOLKIT_REMEDY "install the NVIDIA Container Toolkit, then restart the engine"
#define PODMAN_REMEDY "Podman before 5.4 ignores a request for one, so upgrade it or use Docker"

bool gpu_on_host(void)
{
    return file_exists(CONTROL_DEVICE) ||
           (file_exists("/dev/dxg") && file_exists("/usr/lib/wsl/lib/nvidia-smi"));
}

static void request_by_cdi(struct spec *spec, const char *wanted)
{
    AUTO_STRV struct strv devices = {0};
    const char *listed = text_after(wanted, "device=");
    int64_t count;

    if (units_parse_count(wanted, UINT16_MAX, &count)) {
        for (int i = 0; i < count; i++)
            strv_printf(&devices, "%d", i);
    } else {
        strv_split(&devices, listed ? listed : wanted, ",");
    }
    STRV_FOREACH(device, &devices)
        strv_printf(&spec->cdi_devices, "nvidia.com/gpu=%s", device);
}

int gpu_request(struct spec *spec, const char *wanted, const struct engine_facts *facts,
                const struct engine_driver *driver, struct error *error)
{
    const bool automatic = text_equal(wanted, "auto");
    /* A runtime proves nothing: Docker Desktop lists NVIDIA's on machines that have no GPU. */
    const bool is_present = facts->elsewhere ? facts->nvidia_cdi : gpu_on_host();
    struct stat device;

    /* As an engine's default runtime, NVIDIA's would go by the image's own wish. */
    if (text_equal(wanted, "none") && facts->nvidia_runtime)
        spec_set_env(spec, "NVIDIA_VISIBLE_DEVICES", "void");
    if (text_equal(wanted, "none") || (automatic && !is_present))
        return 0;
    const enum gpu_offer offer = driver->gpu_offer(facts);
    if (offer == GPU_NOT_OFFERED || offer == GPU_REQUEST_DROPPED) {
        spec->gpu_remedy = offer == GPU_NOT_OFFERED ? TOOLKIT_REMEDY : PODMAN_REMEDY;
        if (automatic)
            return 0;
        return error_set(error, "--gpus %s: the engine offers no GPU; %s, or pass --gpus none",
                         wanted, spec->gpu_remedy);
    }
    if (offer == GPU_BY_CDI)
        request_by_cdi(spec, automatic ? "all" : wanted);
    else
        alloc_replace(&spec->gpus, automatic ? "all" : wanted);
    /* Some distributions keep the device to the group `video`. */
    if (!facts->elsewhere && stat(CONTROL_DEVICE, &device) == 0 && !(device.st_mode & S_IWOTH) &&
        device.st_gid != 0 && !facts->rootless)
        strv_printf(&spec->groups, "%u", device.st_gid);
    return 0;
}
