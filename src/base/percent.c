#include "base/percent.h"

#include <curl/curl.h>
#include <string.h>

#include "base/alloc.h"

char *percent_decode(const char *text)
{
    int length = 0;
    char *decoded = curl_easy_unescape(NULL, text, 0, &length);
    char *copy = decoded && strlen(decoded) == (size_t)length ? xstrdup(decoded) : NULL;

    curl_free(decoded);
    return copy;
}
