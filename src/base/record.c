#include "base/record.h"

#include <strings.h>

#include "base/text.h"

static const char *const level_names[LEVEL_COUNT] = {"INFO", "WARN", "ALERT", "CRITICAL"};

const char *level_name(enum level level)
{
    return level_names[level];
}

bool level_parse(const char *name, enum level *out)
{
    for (enum level level = LEVEL_INFO; name && level < LEVEL_COUNT; level++) {
        if (strcasecmp(name, level_names[level]) == 0) {
            *out = level;
            return true;
        }
    }
    return false;
}

cJSON *record_new(const char *type, const char *action)
{
    cJSON *event = cJSON_CreateObject();

    json_set_text(event, "type", type);
    json_set_text(event, "level", level_name(LEVEL_INFO));
    json_set_text(event, "action", action);
    return event;
}

enum level record_level(const cJSON *event)
{
    enum level level = LEVEL_INFO;

    level_parse(json_text(event, "level"), &level);
    return level;
}

void record_raise(cJSON *event, enum level level)
{
    if (level > record_level(event))
        json_set_text(event, "level", level_name(level));
}

bool record_is(const cJSON *event, const char *type, const char *action)
{
    return text_equal(json_text(event, "type"), type) &&
           (!action || text_equal(json_text(event, "action"), action));
}
