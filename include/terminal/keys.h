/*
 * Finds our key and the paste key in what a terminal sends, in each of the encodings that a program
 * can ask it for. Pasted text and the terminal's replies are never keys. Pure.
 */
#ifndef TERMINAL_KEYS_H
#define TERMINAL_KEYS_H

#include "base/buf.h"

/* How long Esc is held, in case it is the start of a sequence. */
#define KEYS_PATIENCE_MS 20

enum keys_event {
    KEYS_NONE,
    KEYS_OURS,
    KEYS_PASTE,
};

struct keys;

/* `name` is the setting terminal.key, which config has checked. */
struct keys *keys_new(const char *name);
void keys_free(struct keys *keys);

/*
 * Takes bytes up to and including the first of the two keys, and returns how many. What came before
 * the key is appended to `passed`, and the key's own bytes replace the content of `key`.
 */
size_t keys_feed(struct keys *keys, const char *bytes, size_t count, struct buf *passed,
                 enum keys_event *event, struct buf *key);
/*
 * Whether a sequence or a paste is unfinished. For as long as that holds, call keys_flush() after
 * each KEYS_PATIENCE_MS without input. It appends what has been held back for long enough.
 */
bool keys_are_held(const struct keys *keys);
void keys_flush(struct keys *keys, struct buf *passed);

#endif
