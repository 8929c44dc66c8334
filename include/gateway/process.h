/*
 * The gateway process, which is confined. In src/gateway, includes and calls point down this list,
 * and results come back by callbacks; scripts/layout.py checks the direction.
 *
 *   feature.c, explain.c   start and stop the process, and journal its events; answer `explain`
 *   process.c, listener.c  the process itself, which hands each connection to a server
 *   supervisor             secrets, the sign-in, questions, and rules from the settings
 *   dns, tunnel, http      serve a lookup, a connection to an `allow` host, or an inspected one
 *   tls, upstream          the session's CA and the client's TLS; connections to real hosts
 *   core                   clients, spooled bodies, log entries, and the channel to the supervisor
 *   policy                 decisions on hosts, addresses, requests and bodies; the read budget
 *   credentials            recognising credentials, and masking secrets in replies
 *   parse                  DNS, TLS hellos, HTTP, frames, JSON, and what replies hand out
 *
 * The first row and `supervisor` run outside this process, and use the last three rows too.
 *
 * libcurl makes every outgoing connection, OpenSSL ends TLS, and nghttp2 speaks HTTP/2 on both
 * sides. The process is handed each secret for one request, and the git write token only for a
 * request that the push gate has passed. If it were subverted, it could still ask for the others.
 */
#ifndef GATEWAY_PROCESS_H
#define GATEWAY_PROCESS_H

#include "base/error.h"

/* Serves the supervisor at GATEWAY_SOCKET_FD until told to stop. Returns only on failure. */
int gateway_process_run(struct error *error);

#endif
