/*
 * What the supervisor and the gateway say to each other, in frames of protocol/channel.h. Below,
 * `text` ends with a NUL, `bytes` fill the rest of the frame, and `id` is a u32 that the gateway
 * chose.
 */
#ifndef PROTOCOL_GATEWAY_H
#define PROTOCOL_GATEWAY_H

#include <stddef.h>

#define GATEWAY_SOCKET_FD 3
#define GATEWAY_CLIENTS_MAX 1024
/* The model's, and the others. */
#define GATEWAY_ALL_CLIENTS_MAX ((size_t)2 * GATEWAY_CLIENTS_MAX)
#define GATEWAY_END_BYTES_MAX ((size_t)64 << 10)
#define GATEWAY_REPLY_BYTES_MAX ((size_t)2 << 20)
/* In the log, for a connection that had yet to drain. */
#define GATEWAY_CUT_SHORT "the session ended before the host had taken all"

enum gateway_message {
    /* To the gateway. */
    GATEWAY_SETUP,     /* gateway_config and `open`, as JSON; a file of trusted certificates */
    GATEWAY_RULES,     /* for each: u16 kind, u16 listed, u16 binding, text rule */
    GATEWAY_REVOKE,    /* u32 index: the rule that was sent as this one counts no more */
    GATEWAY_RENEW,     /* the read budget */
    GATEWAY_LISTENER,  /* u16 listener_kind, text loopback key ("" for none); the socket */
    GATEWAY_NEEDLES,   /* texts: by these the user's sign-in is recognised from now on */
    GATEWAY_ADMISSION, /* id, u16 whether all of the request's credentials are the user's */
    /* id, u16 consult, text secret ("" for none), perhaps text custom headers: send the request on
     */
    GATEWAY_GRANT,
    GATEWAY_PROGRESS, /* id, u16 0, text: begin a push's reply with this line on its side band */
    GATEWAY_ANSWER,   /* id, u16 status, text content type, bytes: reply with this instead */
    GATEWAY_FAIL,     /* id, u16 status, text reason: it cannot be sent on */
    GATEWAY_DRAIN,    /* the sandbox has ended: answer once what it sent has been passed on */
    GATEWAY_STOP,     /* report what is still open, and exit */

    /* To the supervisor. */
    GATEWAY_READY,          /* bytes: the CA's certificate; the gateway is confined by now */
    GATEWAY_DRAINED,        /* the answer to GATEWAY_DRAIN */
    GATEWAY_EVENT,          /* JSON */
    GATEWAY_USAGE,          /* JSON: the tokens of one model in one reply */
    GATEWAY_TOKEN_LIMIT,    /* a request was refused at the cap, and no reply is under way */
    GATEWAY_NEED_ADMISSION, /* id, u16 whether it is a prompt, texts: its credentials' hashes */
    GATEWAY_NEED_SECRET,    /* id, u16 port, text host: this request needs the host's secret */
    GATEWAY_AUTHORIZE, /* id, u16 port, text host, method, target, content type; the body's file */
    GATEWAY_REPLY,     /* id, u16 status, bytes: the host's reply, if consulted */
    GATEWAY_END,       /* id, u16 status, bytes: an authorization is over */
    GATEWAY_TIPS, /* texts: object names of branches and tags in one of the session's repositories
                   */
};

#endif
