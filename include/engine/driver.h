/* What differs between the engines that speak Docker's API: one table of operations for each. */
#ifndef ENGINE_DRIVER_H
#define ENGINE_DRIVER_H

#include "engine/facts.h"
#include "engine/spec.h"

enum gpu_offer {
    GPU_NOT_OFFERED,
    GPU_REQUEST_DROPPED, /* it would start the container without one, and say nothing */
    GPU_BY_RUNTIME,
    GPU_BY_CDI,
};

struct engine_driver {
    const char *name;
    /* The body of POST /containers/create, for the caller to free. */
    cJSON *(*create_request)(const struct spec *spec);
    enum gpu_offer (*gpu_offer)(const struct engine_facts *facts);
    /* Whether it can report a container's exit status once it has removed the container. */
    bool waits_for_removal;
    /* Whether NAME alone, in a container's environment, takes the image's variable away. */
    bool unsets_variables;
    /* Whether it gives a volume without a name the options that the request has for it. */
    bool takes_volume_options;
    /* Whether the id in its facts is the same in every reply. */
    bool keeps_id;
};

extern const struct engine_driver engine_driver_docker, engine_driver_podman;

#endif
