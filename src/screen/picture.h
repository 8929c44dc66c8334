/*
 * The bytes that bring a real terminal to where the emulator is: text, colours, links, the title,
 * and the modes of keyboard, mouse and paste. Images and a program's own tab stops are lost. Pure.
 */
#ifndef SCREEN_PICTURE_H
#define SCREEN_PICTURE_H

#include "screen/screen.h"
#include "screen/state.h"

void picture_write(const struct screen_state *state, enum screen_picture kind, struct buf *out);
/* Only the modes, the keyboards and the choice of screen. */
void picture_write_modes(const struct screen_state *state, struct buf *out);

#endif
