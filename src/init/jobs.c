#include "init/jobs.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/units.h"
#include "init/proc.h"
#include "init/supervisor_link.h"

enum {
    NAME_MAX_LENGTH = 200
};

void jobs_report(const struct init *init)
{
    AUTO_CLOSE int proc = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRV struct strv entries = {0};
    AUTO_BUF struct buf names = {0};
    AUTO_BUF struct buf payload = {0};
    uint32_t count = 0;

    fd_list(proc, &entries);
    STRV_FOREACH(entry, &entries) {
        AUTO_BUF struct buf words = {.max = WIRE_ARGUMENTS_MAX};
        int64_t pid;

        if (!units_parse_count(entry, INT32_MAX, &pid) || pid == 1)
            continue;
        proc_read_file((pid_t)pid, "cmdline", &words);
        if (words.length == 0 || ++count > WIRE_JOBS_LISTED_MAX)
            continue;
        buf_truncate(&words, NAME_MAX_LENGTH);
        for (size_t i = 0; i + 1 < words.length; i++) {
            if (!words.data[i])
                words.data[i] = ' ';
        }
        buf_add_string(&names, words.data);
    }
    buf_add_u32(&payload, count);
    buf_add(&payload, names.data, names.length);
    supervisor_link_send(init, WIRE_JOBS, &payload, -1);
}
