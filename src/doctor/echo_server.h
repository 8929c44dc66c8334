/* A server on the host's loopback: a test's model API and proxy. It keeps what reaches it. */
#ifndef DOCTOR_ECHO_SERVER_H
#define DOCTOR_ECHO_SERVER_H

#include "base/buf.h"
#include "base/error.h"

/* Returns the listener, for the caller to close. */
int echo_server_listen(uint16_t *port, struct error *error);
/* Serves one connection: adds the request to `received`, and sends it back as the reply's body. */
void echo_server_serve(int listener, struct buf *received);

#endif
