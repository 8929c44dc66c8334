#include "base/alloc.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/status.h"

void alloc_fail(void)
{
    fputs("claude-sandbox: out of memory\n", stderr);
    exit(STATUS_ERROR);
}

static void *checked(void *memory)
{
    if (!memory)
        alloc_fail();
    return memory;
}

void *xcalloc(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
    return checked(reallocarray(old, count ? count : 1, size));
}

char *xstrdup(const char *text)
{
    return checked(strdup(text));
}

char *xstrndup(const char *text, size_t max)
{
    return checked(strndup(text, max));
}

char *xvasprintf(const char *format, va_list args)
{
    char *text = NULL;

    if (vasprintf(&text, format, args) < 0)
        alloc_fail();
    return text;
}

char *xasprintf(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    return text;
}

void alloc_replace(char **slot, const char *text)
{
    char *copy = text ? xstrdup(text) : NULL;

    free(*slot);
    *slot = copy;
}

void alloc_free_secret(char *secret)
{
    if (secret)
        explicit_bzero(secret, strlen(secret));
    free(secret);
}

void alloc_free_at(void *slot)
{
    void *memory;

    memcpy(&memory, slot, sizeof memory);
    free(memory);
}

void alloc_free_secret_at(char **slot)
{
    alloc_free_secret(*slot);
}

void fd_close(int *fd)
{
    const int saved = errno;

    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

int fd_take(int *fd)
{
    const int taken = *fd;

    *fd = -1;
    return taken;
}
