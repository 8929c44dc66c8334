/* A server on the host's loopback: a trial's model API and proxy. It keeps what reaches it. */
#ifndef DOCTOR_WITNESS_H
#define DOCTOR_WITNESS_H

#include "base/buf.h"
#include "base/error.h"

/* Returns the listener, for the caller to close. */
int witness_listen(uint16_t *port, struct error *error);
/* Serves one connection: appends the request to `heard`, and sends it back as the reply's body. */
void witness_serve(int listener, struct buf *heard);

#endif
