#include "push/facts.h"

#include <stdlib.h>

void push_facts_free(struct push_facts *request)
{
    git_endpoint_free(&request->endpoint);
    free(request->method);
    free(request->url);
    free(request->path);
    cJSON_Delete(request->report);
    *request = (struct push_facts){0};
}
