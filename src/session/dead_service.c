#include "session/dead_service.h"

#include "base/text.h"
#include "engine/container.h"

/* A failure needs no word here: the removal that follows meets it too. */
void dead_service_stop(struct engine *engine, const cJSON *container)
{
    const char *id = json_text_or(container, "Id", "");
    struct error ignored;

    if (!json_text(json_get(container, "Labels"), SERVICE_LABEL))
        return;
    if (text_equal(json_text(container, "State"), "paused"))
        container_act(engine, id, "unpause", &ignored);
    container_stop(engine, id, NULL, NULL, &ignored);
}
