/* Threads, for work that would hold the event loop up. */
#ifndef BASE_THREAD_H
#define BASE_THREAD_H

#include <pthread.h>

/* The thread takes no signal, as those are the loop's. Returns 0, or -1 with errno set. */
int thread_start(pthread_t *thread, void *(*run)(void *context), void *context);

#endif
