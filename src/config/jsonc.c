/*
 * A scan blanks out what cJSON would refuse, and notes where each value starts. Values come in the
 * same order in the text and in a depth-first walk of the tree, which is how each gets its place.
 */
#include "config/jsonc.h"

#include <iconv.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum parse_mode {
    PARSE_STRICT,
    PARSE_LAST_WINS,
    PARSE_OFFSETS, /* a value's place is its offset, and keys are not checked */
};

struct place {
    int line;
    int offset;
};

struct scan {
    const char *name;
    struct buf text;
    size_t at;
    int line;
    int depth;
    int key_line;      /* of a key that waits for its value, or 0 */
    char *loose_comma; /* a comma that only blanks have followed so far */
    char previous;     /* the first byte of the last token */
    struct buf places; /* of struct place */
};

static void scan_free(struct scan *scan)
{
    buf_free(&scan->text);
    buf_free(&scan->places);
}

/* Windows editors and PowerShell write UTF-16, always with a byte order mark. */
static int decode(const char *name, const char *text, size_t length, struct buf *out,
                  struct error *error)
{
    AUTO_BUF struct buf copy = {0};

    if (length > JSONC_SIZE_MAX)
        return error_set(error, "%s is larger than the limit of 1 MB", name);
    if (length < 2 || (memcmp(text, "\xff\xfe", 2) != 0 && memcmp(text, "\xfe\xff", 2) != 0)) {
        buf_add(out, text, length);
        return 0;
    }
    buf_add(&copy, text, length);
    char *from = copy.data;
    size_t room = 2 * length;
    char *to = buf_reserve(out, room);
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return error_set(error, "%s is UTF-16; save it as UTF-8", name);
    const size_t result = iconv(converter, &from, &length, &to, &room);
    iconv_close(converter);
    buf_commit(out, (size_t)(to - out->data));
    return result == (size_t)-1 ? error_set(error, "%s is not valid UTF-16", name) : 0;
}

static int fail(const struct scan *scan, const char *what, struct error *error)
{
    return error_set(error, "%s:%d: %s", scan->name, scan->line, what);
}

static bool ends_line(const char *at)
{
    return at[0] == '\n' || (at[0] == '\r' && at[1] != '\n');
}

static void blank_out(struct scan *scan, size_t count)
{
    for (; count > 0; count--) {
        char *byte = scan->text.data + scan->at++;
        const bool last = ends_line(byte);
        scan->line += last;
        *byte = last ? '\n' : ' ';
    }
}

static int skip_blanks(struct scan *scan, struct error *error)
{
    for (;;) {
        const char *at = buf_text(&scan->text) + scan->at;

        if (*at && strchr(" \t\r\n\f\x1a", *at)) {
            blank_out(scan, 1);
        } else if (text_starts(at, BYTE_ORDER_MARK)) {
            blank_out(scan, 3);
        } else if (text_starts(at, "\xc2\xa0")) {
            blank_out(scan, 2);
        } else if (text_starts(at, "//") || *at == '#') {
            blank_out(scan, strcspn(at, "\r\n"));
        } else if (text_starts(at, "/*")) {
            size_t length = 2;
            while (at[length] && (at[length] != '*' || at[length + 1] != '/'))
                length++;
            if (!at[length])
                return fail(scan, "this comment never ends", error);
            blank_out(scan, length + 2);
        } else {
            return 0;
        }
    }
}

static int skip_string(struct scan *scan, struct error *error)
{
    const char *at = scan->text.data + scan->at + 1;

    for (; *at != '"'; at++) {
        if (!*at || *at == '\n' || *at == '\r')
            return fail(scan, "this string has no closing quote", error);
        if (text_starts(at, "\\u0000"))
            return fail(scan, "a string cannot hold a NUL character", error);
        if (*at == '\\' && (!*++at || !strchr("\"\\/bfnrtu", *at) ||
                            (*at == 'u' && strspn(at + 1, "0123456789abcdefABCDEF") < 4)))
            return fail(scan, "a backslash in a string must be doubled", error);
    }
    scan->at = (size_t)(at + 1 - scan->text.data);
    return 0;
}

static int skip_word(struct scan *scan, struct error *error)
{
    const char *at = scan->text.data + scan->at;
    AUTO_FREE char *word = xstrndup(at, strcspn(at, " \t\r\n,:{}[]\"/#\xc2"));

    if (!text_in(word, WORDS("true", "false", "null")) &&
        (!*word || word[strspn(word, "0123456789+-.eE")]))
        return fail(scan, "keys and text go in straight double quotes, as in \"8g\"", error);
    scan->at += strlen(word);
    return 0;
}

static int scan_value(struct scan *scan, char first, struct error *error)
{
    const struct place place = {scan->key_line ? scan->key_line : scan->line, (int)scan->at};

    if (scan->previous && !strchr("{[,:", scan->previous))
        return fail(scan, "a comma is missing before this", error);
    if (first == '{' || first == '[') {
        scan->at++;
        if (++scan->depth > JSONC_DEPTH_MAX)
            return fail(scan, "nested more than 32 deep", error);
    } else if ((first == '"' ? skip_string(scan, error) : skip_word(scan, error)) < 0) {
        return -1;
    }
    if (skip_blanks(scan, error) < 0)
        return -1;
    scan->key_line = first == '"' && scan->text.data[scan->at] == ':' ? place.line : 0;
    if (!scan->key_line)
        buf_add(&scan->places, &place, sizeof place);
    return 0;
}

static int scan_text(struct scan *scan, struct error *error)
{
    while (skip_blanks(scan, error) == 0) {
        if (scan->at == scan->text.length)
            return scan->depth > 0 ? fail(scan, "a closing } or ] is missing", error) : 0;
        char *token = scan->text.data + scan->at;
        const char first = *token;

        if (first == '\0')
            return fail(scan, "this is not a text file", error);
        if (first == '}' || first == ']') {
            if (scan->loose_comma)
                *scan->loose_comma = ' ';
            scan->depth--;
        }
        if (strchr("}],:", first))
            scan->at++;
        else if (scan_value(scan, first, error) < 0)
            return -1;
        scan->loose_comma = first == ',' && !strchr("{[", scan->previous) ? token : NULL;
        scan->previous = first;
    }
    return -1;
}

struct member {
    cJSON *value;
    size_t position;
};

static int compare_members(const void *left, const void *right)
{
    const struct member *first = left, *second = right;
    const int order = strcmp(first->value->string, second->value->string);

    return order ? order : (int)first->position - (int)second->position;
}

static int check_keys(const char *name, cJSON *object, enum parse_mode mode, struct error *error)
{
    AUTO_FREE struct member *members =
        xcalloc((size_t)cJSON_GetArraySize(object), sizeof(struct member));
    size_t count = 0;

    for (cJSON *value = object->child; value; value = value->next, count++)
        members[count] = (struct member){value, count};
    if (count > JSONC_MEMBERS_MAX)
        return error_set(error, "%s:%d: this object has more than %d keys", name,
                         jsonc_line(object), JSONC_MEMBERS_MAX);
    qsort(members, count, sizeof *members, compare_members);
    for (size_t i = 1; i < count; i++) {
        cJSON *earlier = members[i - 1].value;
        const cJSON *later = members[i].value;

        if (!text_equal(earlier->string, later->string))
            continue;
        if (mode == PARSE_STRICT)
            return error_set(error, "%s:%d: repeated key \"%s\" (first on line %d)", name,
                             jsonc_line(later), later->string, jsonc_line(earlier));
        cJSON_Delete(cJSON_DetachItemViaPointer(object, earlier));
    }
    return 0;
}

/* The place goes in `valueint`, which cJSON copies and otherwise only fills in. */
/* NOLINTNEXTLINE(misc-no-recursion): bounded by JSONC_DEPTH_MAX */
static int mark(const char *name, cJSON *value, struct reader *places, enum parse_mode mode,
                struct error *error)
{
    struct place place = {0};
    const uint8_t *next = reader_bytes(places, sizeof place);

    if (next)
        memcpy(&place, next, sizeof place);
    value->valueint = mode == PARSE_OFFSETS ? place.offset : place.line;
    for (cJSON *child = value->child; child; child = child->next) {
        if (mark(name, child, places, mode, error) < 0)
            return -1;
    }
    return cJSON_IsObject(value) && mode != PARSE_OFFSETS ? check_keys(name, value, mode, error)
                                                          : 0;
}

static cJSON *parse(const char *name, const char *text, size_t length, enum parse_mode mode,
                    struct error *error)
{
    __attribute__((cleanup(scan_free))) struct scan scan = {.name = name, .line = 1};
    const char *end = NULL;

    if (decode(name, text, length, &scan.text, error) < 0 || scan_text(&scan, error) < 0)
        return NULL;
    if (!scan.previous)
        return cJSON_CreateObject();

    AUTO_JSON cJSON *root = cJSON_ParseWithOpts(scan.text.data, &end, true);
    if (!root) {
        scan.line = 1;
        for (const char *at = scan.text.data; at + 1 < end; at++)
            scan.line += *at == '\n';
        fail(&scan, "not valid JSON; check the commas, colons and brackets here", error);
        return NULL;
    }
    struct reader places = reader_over(scan.places.data, scan.places.length);
    return mark(name, root, &places, mode, error) < 0 ? NULL : TAKE(root);
}

cJSON *jsonc_parse(const char *name, const char *text, size_t length, struct error *error)
{
    return parse(name, text, length, PARSE_STRICT, error);
}

cJSON *jsonc_parse_last_wins(const char *name, const char *text, size_t length, struct error *error)
{
    return parse(name, text, length, PARSE_LAST_WINS, error);
}

int jsonc_line(const cJSON *value)
{
    return value->valueint;
}

int jsonc_insert(const char *name, const struct buf *text, const char *section, const char *key,
                 const char *item, struct buf *out, struct error *error)
{
    AUTO_BUF struct buf plain = {0};
    AUTO_JSON cJSON *string = cJSON_CreateString(item);
    AUTO_FREE char *quoted = json_print(string);

    if (decode(name, buf_text(text), text->length, &plain, error) < 0)
        return -1;
    AUTO_JSON cJSON *root = parse(name, buf_text(&plain), plain.length, PARSE_OFFSETS, error);
    if (!root)
        return -1;
    const cJSON *outer = json_get(root, section);
    AUTO_FREE char *dotted = xasprintf("%s.%s", section, key);
    const cJSON *list = json_get(root, dotted) ? json_get(root, dotted) : json_get(outer, key);
    const cJSON *parent = list ? list : outer ? outer : root;
    if (list ? !cJSON_IsArray(list) : !cJSON_IsObject(parent))
        return error_set(error, "%s: \"%s\" is not a list", name, dotted);

    /* A file of nothing but comments has no brace to insert after. */
    const bool empty = !strchr("{[", buf_text(&plain)[parent->valueint]) || plain.length == 0;
    const size_t split = empty ? plain.length : (size_t)parent->valueint + 1;
    buf_add(out, plain.data, split);
    buf_add_text(out, !empty ? "" : split ? "\n{" : "{");
    if (list)
        buf_add_text(out, quoted);
    else if (outer)
        buf_printf(out, "\n    \"%s\": [%s]", key, quoted);
    else
        buf_printf(out, "\n  \"%s\": {\"%s\": [%s]}", section, key, quoted);
    buf_add_text(out, parent->child ? (list ? ", " : ",") : list ? "" : "\n");
    buf_add_text(out, empty ? "}\n" : plain.data + split);
    return 0;
}
