/* Where `logs` and `prune` look for sessions. */
#ifndef CLI_LOG_FOLDERS_H
#define CLI_LOG_FOLDERS_H

#include "audit/catalog.h"
#include "cli/command.h"

#define OPTION_LOG_DIR                                                                             \
    {                                                                                              \
        "log-dir", 0, "FOLDER", "only the sessions in this folder"                                 \
    }

/* Those in --log-dir; without it, those in the state folder and in monitor.log_dir. */
int log_folders_read(const struct invocation *call, struct catalog *catalog, struct error *error);

#endif
