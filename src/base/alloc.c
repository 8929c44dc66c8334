#include "base/alloc.h"

#include <errno.h>
#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/status.h"

enum {
    FORMAT_FIRST_TRY_SIZE = 512,
    DISCARD_SIZE_MIN = 1 << 20,
    STACK_WIPE_SIZE = 16 << 10,
};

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

/* Overwrites the frames of the calls that have just returned. */
__attribute__((noinline, no_sanitize_address)) static void wipe_stack(void)
{
    char frames[STACK_WIPE_SIZE];

    explicit_bzero(frames, sizeof frames);
}

/* Not vasprintf, which frees each buffer that it outgrows as it is. */
char *xvasprintf(const char *format, va_list args)
{
    char first_try[FORMAT_FIRST_TRY_SIZE];
    va_list again;

    va_copy(again, args);
    const int length = vsnprintf(first_try, sizeof first_try, format, args);
    const size_t size = (size_t)length + 1;
    char *text = checked(length < 0 ? NULL : malloc(size));

    if (size <= sizeof first_try) {
        memcpy(text, first_try, size);
        explicit_bzero(first_try, size);
    } else {
        vsnprintf(text, size, format, again);
        explicit_bzero(first_try, sizeof first_try);
        wipe_stack(); /* newer glibc copies the part that does not fit there, to count it */
    }
    va_end(again);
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

    alloc_free(*slot);
    *slot = copy;
}

/* Much of a large buffer may never have been touched, and writing zeros would make it resident. */
static void wipe(char *memory, size_t size)
{
    if (size >= DISCARD_SIZE_MIN) {
        const size_t page = (size_t)getpagesize();
        const size_t head = -(uintptr_t)memory % page;
        const size_t pages = (size - head) / page * page;

        if (madvise(memory + head, pages, MADV_DONTNEED) == 0) { /* they now read as zeros */
            explicit_bzero(memory, head);
            memory += head + pages;
            size -= head + pages;
        }
    }
    explicit_bzero(memory, size);
}

/* Not inlined, or _FORTIFY_SOURCE=3 would hold the wipe to the size that was asked for. */
__attribute__((noinline)) void alloc_free(void *memory)
{
    if (memory)
        wipe(memory, malloc_usable_size(memory));
    free(memory);
}

void *alloc_resize(void *old, size_t size)
{
    void *memory = checked(malloc(size ? size : 1));
    const size_t old_size = malloc_usable_size(old);

    if (old)
        memcpy(memory, old, old_size < size ? old_size : size);
    alloc_free(old);
    return memory;
}

void alloc_free_at(void *slot)
{
    void *memory;

    memcpy(&memory, slot, sizeof memory);
    alloc_free(memory);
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
