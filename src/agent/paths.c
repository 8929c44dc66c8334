#include "agent/paths.h"

#include <string.h>

#include "base/text.h"

bool agent_is_system_path(const char *path)
{
    if (text_starts(path, "/usr/") || text_starts(path, "/bin/") || text_starts(path, "/sbin/"))
        return !strstr(path, "..");
    return text_equal(path, INSIDE_GIT_HOOK);
}
