/*
 * Turns what the probe has seen of the sandbox's files into events for the rules and the log.
 *
 * No link is followed, and no file is read but a start-up file that has changed. What that sources
 * is evaluated only as its programs start. An executable that is removed within milliseconds may be
 * missed. A write that the read-only root refuses leaves nothing to watch, so the rules recognise
 * it only in a command.
 */
#ifndef MONITOR_FILE_EVENTS_H
#define MONITOR_FILE_EVENTS_H

#include "session/session.h"

/* The field with what a shell's start-up file says. It is for the rules, and not for the log. */
#define FILE_EVENTS_TEXT "text"

/* Not before init is ready, or the engine's own mounting would count as reading. */
int file_events_start(struct session *session, const char *decoy_folder, struct error *error);

#endif
