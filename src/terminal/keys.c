/*
 * The encodings are those of xterm's "Control Sequences" and of kitty's keyboard protocol. A
 * sequence that may be a key is held until it is whole. Strings and pastes pass as they come.
 *
 * Alt-] sends the same bytes as the start of a reply, and a paste can lose its end. So whatever is
 * unfinished is given up after enough pauses. Only bulk starts that count anew, since a user who
 * presses our key again and again must get through.
 */
#include "terminal/keys.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ttydefaults.h>

#include "config/key.h"
#include "terminal/sequence.h"

enum {
    SEQUENCE_MAX = 64,
    SEQUENCE_PAUSES_MAX = 500 / KEYS_PATIENCE_MS,
    PASTE_PAUSES_MAX = 1500 / KEYS_PATIENCE_MS,
    BULK_MIN = 32,
    MOUSE_REPORT_BYTES = 3,
};

enum {
    MODIFIER_SHIFT = 1,
    MODIFIER_CONTROL = 4,
    MODIFIER_LOCKS = 64 | 128,
    EVENT_REPEAT = 2,
    EVENT_RELEASE = 3,
    MODIFY_OTHER_KEYS = 27,
};

static const char paste_start[] = "\033[200~", paste_end[] = "\033[201~";
static const struct key_code paste_key = {KEY_KIND_CONTROL, CTRL('v')};

enum input_state {
    IN_TEXT,
    IN_SEQUENCE,
    IN_STRING,
    IN_MOUSE_REPORT,
    IN_PASTE,
};

struct keys {
    struct key_code ours;
    enum input_state state;
    char sequence[SEQUENCE_MAX + 1];
    size_t length;
    size_t released; /* how much of the sequence has been passed on */
    size_t progress; /* through a mouse report, or through the end of a paste */
    unsigned pauses;
};

/* Where one call of keys_feed() puts what it finds. */
struct findings {
    struct buf *passed;
    struct buf *key;
    enum keys_event event;
};

struct keystroke {
    struct key_code key;
    unsigned event;
};

struct keys *keys_new(const char *name)
{
    struct keys *keys = xcalloc(1, sizeof *keys);
    struct error error;

    key_parse(name, &keys->ours, &error);
    return keys;
}

void keys_free(struct keys *keys)
{
    alloc_free(keys);
}

/* What Ctrl with this character types in the legacy encoding, so that a key is the same in all. */
static struct key_code control_key(unsigned code, bool shift)
{
    static const char others[] = " 2@4\\|5]6^~7_/-";
    static const char types[] = "@@@\\\\\\]]^^^____";
    const char *other = code > 0 && code < DELETE ? strchr(others, (int)code) : NULL;
    const unsigned letter = code | ('a' - 'A');

    if (other)
        return (struct key_code){KEY_KIND_CONTROL, CTRL((unsigned)types[other - others])};
    if (letter >= 'a' && letter <= 'z' && !shift)
        return (struct key_code){KEY_KIND_CONTROL, CTRL(letter)};
    return (struct key_code){0};
}

static struct key_code function_key(char final, unsigned code)
{
    static const unsigned codes[] = {11, 12, 13, 14, 15, 17, 18, 19, 20, 21, 23, 24};

    for (unsigned i = 0; final == '~' && i < ARRAY_SIZE(codes); i++) {
        if (codes[i] == code)
            return (struct key_code){KEY_KIND_FUNCTION, i + 1};
    }
    /* With R it would be F3, but is a report of the cursor's position. */
    if (code <= 1 && (final == 'P' || final == 'Q' || final == 'S'))
        return (struct key_code){KEY_KIND_FUNCTION, (unsigned)(final - 'P' + 1)};
    return (struct key_code){0};
}

static struct keystroke decode_csi(const struct csi *csi)
{
    const unsigned given = csi_value(csi, 1, 0);
    const unsigned modifiers = (given ? given - 1 : 0) & ~(unsigned)MODIFIER_LOCKS;
    const bool other = csi->final == '~' && csi_value(csi, 0, 0) == MODIFY_OTHER_KEYS;
    struct keystroke stroke = {.event = csi_value(csi, 1, 1)};
    unsigned code = csi_value(csi, other ? 2 : 0, 0);

    if (csi->prefix || csi->intermediate)
        return stroke;
    if (csi->final != 'u' && !other) {
        if (!modifiers)
            stroke.key = function_key(csi->final, code);
    } else if ((modifiers & ~(unsigned)MODIFIER_SHIFT) == MODIFIER_CONTROL) {
        /* The key's place counts only where it has no Latin character: Dvorak's K is not V. */
        if (code > DELETE)
            code = csi_value(csi, 0, 2);
        else if ((modifiers & MODIFIER_SHIFT) && csi_value(csi, 0, 1))
            code = csi_value(csi, 0, 1);
        stroke.key = control_key(code, modifiers & MODIFIER_SHIFT);
    }
    return stroke;
}

static struct keystroke decode(const char *sequence, size_t length)
{
    const char final = sequence[length - 1];
    struct csi csi;

    if (length == 3 && sequence[1] == 'O' && final >= 'P' && final <= 'S')
        return (struct keystroke){.key = {KEY_KIND_FUNCTION, (unsigned)(final - 'P' + 1)}};
    /* The Linux console has its own F1 to F5. */
    if (length == 4 && sequence[2] == '[' && final >= 'A' && final <= 'E')
        return (struct keystroke){.key = {KEY_KIND_FUNCTION, (unsigned)(final - 'A' + 1)}};
    return csi_parse(sequence, length, &csi) ? decode_csi(&csi) : (struct keystroke){0};
}

static enum keys_event event_of(const struct keys *keys, struct key_code key)
{
    if (key.kind == paste_key.kind && key.number == paste_key.number)
        return KEYS_PASTE;
    if (key.kind != KEY_KIND_NONE && key.kind == keys->ours.kind && key.number == keys->ours.number)
        return KEYS_OURS;
    return KEYS_NONE;
}

static void report(struct findings *found, enum keys_event event, const char *bytes, size_t count)
{
    found->event = event;
    if (event != KEYS_NONE)
        buf_clear(found->key);
    buf_add(event == KEYS_NONE ? found->passed : found->key, bytes, count);
}

static void release(struct keys *keys, struct buf *passed)
{
    buf_add(passed, keys->sequence + keys->released, keys->length - keys->released);
    keys->released = keys->length;
}

static void enter(struct keys *keys, enum input_state state)
{
    keys->state = state;
    keys->length = keys->released = keys->progress = keys->pauses = 0;
}

static void append(struct keys *keys, char byte)
{
    keys->sequence[keys->length++] = byte;
    keys->sequence[keys->length] = '\0';
}

static void end_sequence(struct keys *keys, struct findings *found)
{
    const struct keystroke stroke = decode(keys->sequence, keys->length);
    const enum keys_event event = keys->released ? KEYS_NONE : event_of(keys, stroke.key);

    if (event == KEYS_NONE || (event == KEYS_PASTE && stroke.event == EVENT_RELEASE))
        release(keys, found->passed);
    else if (event == KEYS_PASTE || stroke.event < EVENT_REPEAT)
        report(found, event, keys->sequence, keys->length);

    if (strcmp(keys->sequence, paste_start) == 0)
        enter(keys, IN_PASTE);
    else if (strcmp(keys->sequence, "\033[M") == 0)
        enter(keys, IN_MOUSE_REPORT);
    else
        enter(keys,
              keys->length == 2 && sequence_opens_string(keys->sequence[1]) ? IN_STRING : IN_TEXT);
}

static bool is_whole(const struct keys *keys)
{
    const char last = keys->sequence[keys->length - 1];

    if (keys->length == 2)
        return last != '[' && last != 'O';
    if (keys->sequence[1] == 'O' || keys->length == SEQUENCE_MAX)
        return true;
    return last >= '@' && !(keys->length == 3 && last == '[');
}

static void take_in_text(struct keys *keys, char byte, struct findings *found)
{
    if (byte == ESCAPE) {
        enter(keys, IN_SEQUENCE);
        append(keys, byte);
    } else {
        const struct key_code key = {KEY_KIND_CONTROL, (unsigned char)byte};

        report(found, event_of(keys, key), &byte, 1);
    }
}

static void take_in_sequence(struct keys *keys, char byte, struct findings *found)
{
    const bool with_alt = keys->length == 1 && !keys->released;

    if (sequence_is_printable(byte) || (with_alt && byte == (char)paste_key.number)) {
        append(keys, byte);
        if (is_whole(keys))
            end_sequence(keys, found);
    } else {
        release(keys, found->passed);
        enter(keys, IN_TEXT);
        take_in_text(keys, byte, found);
    }
}

static void take(struct keys *keys, char byte, struct findings *found)
{
    switch (keys->state) {
    case IN_TEXT:
        take_in_text(keys, byte, found);
        return;
    case IN_SEQUENCE:
        take_in_sequence(keys, byte, found);
        return;
    case IN_STRING:
        /* The string terminator is a sequence like any other, and any other ends a string too. */
        if (byte == ESCAPE) {
            take_in_text(keys, byte, found);
            return;
        }
        if (byte == BELL && keys->sequence[1] == ']')
            enter(keys, IN_TEXT);
        break;
    case IN_MOUSE_REPORT:
        if (++keys->progress == MOUSE_REPORT_BYTES)
            enter(keys, IN_TEXT);
        break;
    case IN_PASTE:
        keys->progress = byte == paste_end[keys->progress] ? keys->progress + 1 : byte == ESCAPE;
        if (!paste_end[keys->progress])
            enter(keys, IN_TEXT);
        break;
    }
    buf_add_char(found->passed, byte);
}

size_t keys_feed(struct keys *keys, const char *bytes, size_t count, struct buf *passed,
                 enum keys_event *event, struct buf *key)
{
    struct findings found = {.passed = passed, .key = key};
    size_t taken = 0;

    if (count >= BULK_MIN)
        keys->pauses = 0;
    while (taken < count && found.event == KEYS_NONE)
        take(keys, bytes[taken++], &found);
    *event = found.event;
    return taken;
}

bool keys_are_held(const struct keys *keys)
{
    return keys->state != IN_TEXT;
}

void keys_flush(struct keys *keys, struct buf *passed)
{
    const bool over =
        ++keys->pauses >= (keys->state == IN_PASTE ? PASTE_PAUSES_MAX : SEQUENCE_PAUSES_MAX);

    /* Esc, Alt-[ and Alt-O are keys by themselves. What is longer can wait for its rest. */
    if (over || keys->length <= 2 || keys->released)
        release(keys, passed);
    if (over)
        enter(keys, IN_TEXT);
}
