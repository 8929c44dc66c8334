#include "push/push_case.h"

#include <stdlib.h>

void push_case_free(struct push_case *request)
{
    git_endpoint_free(&request->endpoint);
    free(request->method);
    free(request->url);
    free(request->path);
    cJSON_Delete(request->report);
    *request = (struct push_case){0};
}
