/*
 * What a terminal client and a supervisor say to each other, on a channel. The sandbox's bytes go
 * beside it, so that a full pipe holds up no signal: input straight to the engine, and output
 * through a socket that the client brings, its view. Numbers are 32 bits, and a size is two of 16.
 */
#ifndef PROTOCOL_ATTACH_H
#define PROTOCOL_ATTACH_H

/* A session may be older than the program that attaches to it. */
#define ATTACH_VERSION 1

enum attach_message {
    /* From the supervisor. */
    /*
     * JSON: id, key, and the flags terminal, clipboard, text and running. It comes with the socket
     * that takes the sandbox's input, unless this client is to send none.
     */
    ATTACH_HELLO = 1,
    ATTACH_START,   /* the command is about to; the answer is ATTACH_STARTED or ATTACH_DETACH */
    ATTACH_LINE,    /* of our own messages */
    ATTACH_WAITING, /* the number of questions */
    ATTACH_BELL,
    ATTACH_JOBS,       /* the command has exited; 1 if the user is asked whether to end its jobs */
    ATTACH_OUTPUT_END, /* 1 if its reader is waited for no more; later lines follow the output */
    ATTACH_REPLACED,   /* by another client */
    ATTACH_EXIT,       /* the status */

    /* From the client. */
    ATTACH_SHOW, /* with a view: all that the client has not had yet, and then what comes */
    ATTACH_HIDE, /* the view is closed, after what is on its way */
    ATTACH_HOLD, /* the same, but the next view goes on with the next byte, and draws no picture */
    ATTACH_SIZE,
    ATTACH_STARTED,
    ATTACH_SIGNAL,
    ATTACH_JOBS_ANSWER,   /* 1 to end them */
    ATTACH_OUTPUT_FAILED, /* an errno value */
    ATTACH_DETACH,        /* with the reason, as text; the supervisor then closes the channel */
    ATTACH_ORPHANED,      /* the same, but the view is served for as long as it lasts */
    ATTACH_OUTPUT_CLOSED, /* after ATTACH_OUTPUT_END, and ATTACH_ORPHANED if not all was seen */

    /* From the supervisor, in answer to ATTACH_DETACH: why it could not go on, as text. */
    ATTACH_STOPPED,
};

#endif
