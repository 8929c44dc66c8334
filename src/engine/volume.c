#include "engine/volume.h"

#include <errno.h>
#include <string.h>

int volume_host_folder(struct engine *engine, const char *name, char **folder, struct error *error)
{
    AUTO_FREE char *path = xasprintf("/volumes/%s", name);
    AUTO_JSON cJSON *volume = NULL;

    if (name[strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-")])
        return error_set(error, "\"%s\" is not a volume's name; mount a path with type=bind", name);
    if (engine_call(engine, &(struct engine_request){.method = "GET", .path = path}, &volume,
                    error) < 0)
        return error->code == ENOENT ? 0 : -1;

    const cJSON *options = json_get(volume, "Options");
    if (strstr(json_text_or(options, "o", ""), "bind"))
        alloc_replace(folder, json_text(options, "device"));
    return 0;
}
