#include "audit/review.h"

#include <time.h>

struct short_text review_local_time(const char *timestamp)
{
    struct short_text result = {"0000-00-00 00:00:00"};
    struct tm parts = {0};

    if (strptime(timestamp, "%Y-%m-%dT%H:%M:%S", &parts)) {
        const time_t moment = timegm(&parts);
        if (localtime_r(&moment, &parts))
            strftime(result.text, sizeof result.text, "%F %T", &parts);
    }
    return result;
}
