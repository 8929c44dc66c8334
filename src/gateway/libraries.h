/* Starts libcurl and OpenSSL so that they wipe what they free: both hold copies of a request. */
#ifndef GATEWAY_LIBRARIES_H
#define GATEWAY_LIBRARIES_H

#include <stdbool.h>

/* Before any other call to libcurl. Returns whether both are ready. */
bool libraries_start(void);

#endif
