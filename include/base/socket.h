/* Sockets. A Unix one is named by a folder's descriptor, so that no path is too long for it. */
#ifndef BASE_SOCKET_H
#define BASE_SOCKET_H

#include <stdbool.h>
#include <sys/types.h>

/* These return a stream socket, or -1 with errno set. */
int socket_listen_in(int folder, const char *name);
int socket_connect_in(int folder, const char *name);
int socket_accept(int listener);

/* The process at the other end of a Unix socket, or 0 if we cannot see it. */
pid_t socket_peer(int fd);

/* Whether a descriptor from elsewhere is an IP socket of this type, listening or not. */
bool socket_is_internet(int fd, int type, bool listening);
/* Makes closing a TCP socket reset its connection, and drop what is unsent. */
void socket_reset_on_close(int fd);

#endif
