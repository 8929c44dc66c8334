/*
 * What the supervisor and the sidecar agree on. Where they share no kernel and no files, the
 * sidecar stands beside the sandbox in the supervisor's place: it is init under another name, in a
 * container of its own. It takes init's descriptors, fills the volumes that the sandbox mounts
 * parts of, and carries all of that over one stream. It has no secret, and decides nothing.
 *
 *     sidecar ROOT UID:GID SECONDS    the stream is on stdin and stdout, until a join
 *     sidecar --join ROOT             gives the one that runs its own stdin and stdout instead
 *
 * If it starts as root, it hands the volumes in ROOT to that user and becomes that user. It ends
 * when the supervisor hangs up, or has been out of reach for so many seconds. Init then ends too.
 */
#ifndef PROTOCOL_SIDECAR_H
#define PROTOCOL_SIDECAR_H

/* How the name starts by which init is run as the sidecar. */
#define SIDECAR_NAME "sidecar"
#define SIDECAR_JOIN "--join"

/* The volumes in ROOT. The first is in memory where it can be, and goes with the session. */
#define SIDECAR_SESSION "session"
#define SIDECAR_KEPT "kept"
#define SIDECAR_INIT_COPY SIDECAR_SESSION "/init"

/*
 * In frames of protocol/channel.h, carried out in order. Each `path` is below ROOT, and missing
 * folders above it are made.
 */
enum sidecar_message {
    /* From the supervisor. */
    SIDECAR_MAKE_FOLDER = 1, /* u32 mode, text path */
    SIDECAR_LINK_INIT,       /* text path: a hard link to the session's one copy of init */
    SIDECAR_REMOVE,          /* text path; in the kept volume, a failure is none */
    SIDECAR_MIRROR,          /* text path, and a socket for mirror_serve() */
    SIDECAR_HAND_OVER,       /* text path of a socket that is about to appear, and one to pass to
                                whoever listens there, with WIRE_HAND_OVER */
    SIDECAR_LISTEN,          /* text path of a Unix socket to make, which any user may dial */
    SIDECAR_PROBE,           /* a socket for probe_serve(); the next hand-over is to its init */
    SIDECAR_PING,

    /* From the sidecar. */
    SIDECAR_LISTENING, /* that socket */
    SIDECAR_PONG,      /* all before that ping is done */
    SIDECAR_FAILED,    /* text; it does nothing more */
};

#endif
