/*
 * Allocation that cannot fail, and scope-bound ownership. Any memory may have held a secret, so
 * whatever is freed here is wiped first, and so is what a buf, a strv or cJSON lets go of.
 */
#ifndef BASE_ALLOC_H
#define BASE_ALLOC_H

#include <stdarg.h>
#include <stddef.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))

#define AUTO_FREE __attribute__((cleanup(alloc_free_at)))
#define AUTO_CLOSE __attribute__((cleanup(fd_close)))

/* Hands a pointer's ownership on, leaving NULL for the cleanup to find. */
#define TAKE(pointer)                                                                              \
    __extension__({                                                                                \
        __typeof__(pointer) taken_ = (pointer);                                                    \
        (pointer) = NULL;                                                                          \
        taken_;                                                                                    \
    })

/*
 * Every size that the container can influence is capped before it gets here, so a failure means
 * that the host is out of memory. These then exit with status 125, which ends the sandbox too.
 */
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
/* For tables that hold no secret: it may leave a copy behind. */
void *xreallocarray(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xstrndup(const char *text, size_t max) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((returns_nonnull));
char *xvasprintf(const char *format, va_list args) PRINTF_LIKE(1, 0)
    __attribute__((returns_nonnull));
_Noreturn void alloc_fail(void);

/* Frees the string in *slot and puts a copy of text (or NULL) there. */
void alloc_replace(char **slot, const char *text);
/* As free and realloc, for any block of malloc's, but they wipe what they leave. */
void alloc_free(void *memory);
void *alloc_resize(void *old, size_t size) __attribute__((returns_nonnull));

void alloc_free_at(void *slot);

/* Closes *fd unless it is negative, sets it to -1 and keeps errno. */
void fd_close(int *fd);
/* Hands a descriptor's ownership on, leaving -1. */
int fd_take(int *fd);

#endif
