/* The stream of JSON messages by which the engine reports on a pull or a build. */
#ifndef ENGINE_PROGRESS_H
#define ENGINE_PROGRESS_H

#include "base/json.h"

/* A failure comes as one more message of a successful reply. Returns its text, or NULL. */
static inline const char *progress_failure(const cJSON *message)
{
    return json_text_or(json_get(message, "errorDetail"), "message", json_text(message, "error"));
}

/* Whether it is one of a layer's many running counts. Current Docker gives those no text. */
static inline bool progress_is_count(const cJSON *message)
{
    const cJSON *detail = json_get(message, "progressDetail");

    return json_get(detail, "current") || json_get(detail, "total");
}

/* "LAYER: STATUS" for the caller to free, or NULL if the message has no status. */
static inline char *progress_status(const cJSON *message)
{
    const char *status = json_text(message, "status"), *layer = json_text(message, "id");

    return status ? xasprintf("%s%s%s", layer ? layer : "", layer ? ": " : "", status) : NULL;
}

#endif
