/*
 * What init and the supervisor say to each other, in frames of base/channel.h. Below, u16 and u32
 * are big-endian, `text` ends with a NUL, and `texts` fill the rest of the frame.
 */
#ifndef INIT_WIRE_H
#define INIT_WIRE_H

/* Init answers DNS here, on port 53. */
#define WIRE_RESOLVER "127.0.0.53"
/* The gateway names each allowed host by an address in 127.77.0.0/16. */
#define WIRE_STAND_IN_NETWORK 0x7f4d0000U
#define WIRE_STAND_IN_MASK 0xffff0000U

/*
 * At the start init opens both DNS sockets, and port 443 on every address. It opens any other
 * stand-in address and port when a program first connects there, so that the sandbox's own
 * servers keep their ports; it does so again if the gateway has closed that listener.
 */
enum listener_kind {
    LISTENER_DNS_UDP,
    LISTENER_DNS_TCP,
    LISTENER_TCP,
    LISTENER_HOST_PORT, /* for the supervisor itself */
};

#endif
