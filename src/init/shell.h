/*
 * Serves the clients of `shell` and `docker exec`. A client may be at the far end of a slow link,
 * so init never waits for one. It holds a tree from its arrival until it hangs up. Over a
 * link the exit status can overtake the output, so the client pings until the rest has come.
 */
#ifndef INIT_SHELL_H
#define INIT_SHELL_H

#include <poll.h>

#include "init/init.h"

/* Takes the client's socket. It is told of any failure. */
void shell_accept(struct init *init, int client);
/* Its program has ended. Does nothing for a tree that has no client. */
void shell_tell_status(struct process_tree *tree, int status);

/* Fills in what to wait for, and returns how many. The second serves them once poll() has. */
size_t shell_list_clients(const struct init *init, struct pollfd *watched);
void shell_serve_clients(struct init *init, const struct pollfd *watched, size_t count);

#endif
