#include "gateway/libraries.h"

#include <curl/curl.h>
#include <openssl/crypto.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

static bool openssl_wipes;

static void *openssl_allocate(size_t size, const char *file, int line)
{
    (void)file, (void)line;
    return malloc(size);
}

static void *openssl_resize(void *old, size_t size, const char *file, int line)
{
    (void)file, (void)line;
    if (size > 0)
        return alloc_resize(old, size);
    alloc_free(old);
    return NULL;
}

static void openssl_free(void *memory, const char *file, int line)
{
    (void)file, (void)line;
    alloc_free(memory);
}

static void hook_openssl(void)
{
    openssl_wipes = CRYPTO_set_mem_functions(openssl_allocate, openssl_resize, openssl_free);
}

/*
 * OpenSSL takes an allocator only until its first allocation, which the constructor of a library
 * that libcurl brings in may make before main(). The preinit array runs before all of those.
 */
__attribute__((section(".preinit_array"), used)) static void (*const preinit)(void) = hook_openssl;

bool libraries_start(void)
{
    return openssl_wipes && curl_global_init_mem(CURL_GLOBAL_DEFAULT, malloc, alloc_free,
                                                 alloc_resize, strdup, calloc) == CURLE_OK;
}
