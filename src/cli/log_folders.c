#include "cli/log_folders.h"

#include "base/file.h"
#include "base/path.h"

int log_folders_read(const struct invocation *call, struct catalog *catalog, struct error *error)
{
    const char *chosen = invocation_value(call, "log-dir");
    AUTO_FREE char *folder = chosen ? path_expand(NULL, chosen) : path_state("logs");
    struct error ignored;

    if (chosen && !file_is_folder(folder))
        return error_set(error, "--log-dir: %s is not a folder", folder);
    if (catalog_add(catalog, folder, error) < 0)
        return -1;
    /* The state folder links to every session, so a broken config need not stand in the way. */
    AUTO_CONFIG struct config *config = chosen ? NULL : invocation_config(call, NULL, &ignored);
    return config && config->monitor.log_dir ? catalog_add(catalog, config->monitor.log_dir, error)
                                             : 0;
}
