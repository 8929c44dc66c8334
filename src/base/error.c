#include "base/error.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* Formats into a copy first, since the arguments may point into the error itself. */
PRINTF_LIKE(4, 0)
static void compose(struct error *error, int code, const char *cause, const char *format,
                    va_list args)
{
    AUTO_FREE char *context = xvasprintf(format, args);
    AUTO_FREE char *whole = cause ? xasprintf("%s: %s", context, cause) : xstrdup(context);

    snprintf(error->text, sizeof error->text, "%s", whole);
    error->code = code;
}

int error_set(struct error *error, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    compose(error, 0, NULL, format, args);
    va_end(args);
    return -1;
}

int error_errno(struct error *error, const char *format, ...)
{
    const int code = errno;
    va_list args;

    va_start(args, format);
    compose(error, code, strerror(code), format, args);
    va_end(args);
    return -1;
}

int error_prefix(struct error *error, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    compose(error, error->code, error->text, format, args);
    va_end(args);
    return -1;
}

int error_advise(struct error *error, const char *format, ...)
{
    const size_t used = strlen(error->text);
    va_list args;

    va_start(args, format);
    AUTO_FREE char *advice = xvasprintf(format, args);
    va_end(args);
    snprintf(error->text + used, sizeof error->text - used, "; %s", advice);
    return -1;
}
