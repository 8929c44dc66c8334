/*
 * An error is described where it happens and printed once, by main. A function that can fail
 * returns -1 (or NULL) and fills the caller's struct error with the cause and the next step.
 */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include "base/alloc.h"

struct error {
    int code; /* an errno value, or 0 */
    char text[1024];
};

/* All return -1, so that `return error_set(...)` reads well. */
int error_set(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
/* Appends ": " and the text of errno. */
int error_errno(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
/* Puts context and ": " before what is already there. */
int error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
/* Puts "; " and the next step after what is already there. */
int error_advise(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
