#include "gateway/policy/url_path.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/percent.h"
#include "base/strv.h"
#include "base/text.h"

enum {
    ESCAPE_LAYERS_MAX = 3
};

/* The path after every server in a chain has decoded it. NULL if it hides a NUL, or goes on. */
static char *fully_decoded(const char *path)
{
    AUTO_FREE char *text = xstrdup(path);

    for (int layer = 0; text && layer <= ESCAPE_LAYERS_MAX; layer++) {
        AUTO_FREE char *before = TAKE(text);

        text = percent_decode(before);
        if (text_equal(text, before))
            return TAKE(text);
    }
    return NULL;
}

bool url_path_is_devious(const char *path, const char *forbidden)
{
    AUTO_FREE char *decoded = fully_decoded(path);
    AUTO_STRV struct strv segments = {0};

    if (!decoded || strpbrk(decoded, "\\\t\r\n") || strpbrk(decoded, forbidden))
        return true;
    strv_split(&segments, decoded, "/;?#");
    for (size_t i = 0; i < segments.count; i++) {
        if (text_in(text_trim(segments.items[i]), WORDS(".", "..")))
            return true;
    }
    return false;
}

/* Some servers also find a dot or a slash in overlong UTF-8, or in %uXXXX. */
static bool is_ambiguous(const char *path, const char *forbidden)
{
    AUTO_FREE char *decoded = fully_decoded(path);

    return !decoded || !text_is_utf8(decoded) || strcasestr(decoded, "%u00") ||
           url_path_is_devious(path, forbidden);
}

static bool is_one_segment(const char *segment)
{
    return *segment && !is_ambiguous(segment, "/;?#");
}

bool url_path_is_surely_under(const char *path, const char *prefix)
{
    AUTO_STRV struct strv wanted = {0};
    const char *rest = path;

    strv_split(&wanted, prefix, "/");
    STRV_FOREACH(each, &wanted) {
        if (*rest++ != '/')
            return false;
        AUTO_FREE char *segment = xstrndup(rest, strcspn(rest, "/"));

        if (text_equal(each, "*") ? !is_one_segment(segment) : !text_equal(segment, each))
            return false;
        rest += strlen(segment);
    }
    return wanted.count == 0 || !is_ambiguous(path, "");
}

/*
 * The segments that the most lenient server would see; Java's end at ';', Windows' before a dot.
 * That may leave one blank.
 */
static void split_leniently(const char *path, struct strv *segments)
{
    AUTO_STRV struct strv parts = {0};

    strv_split(&parts, path, "/");
    STRV_FOREACH(part, &parts) {
        AUTO_FREE char *decoded = fully_decoded(part);
        size_t length = decoded ? strcspn(decoded, ";?#") : 0;

        while (length > 0 && strchr(". ", decoded[length - 1]))
            length--;
        char *segment = xstrndup(decoded ? decoded : "", length);
        text_lower(segment);
        strv_add_owned(segments, segment);
    }
}

/* One server passes over a blank segment, and to another it is a name, for which `*` stands. */
static bool is_leniently_under(const char *path, const char *prefix)
{
    AUTO_STRV struct strv segments = {0}, wanted = {0};

    split_leniently(path, &segments);
    split_leniently(prefix, &wanted);
    for (size_t i = wanted.count; i-- > 0;) {
        if (!*wanted.items[i])
            strv_remove_at(&wanted, i);
    }
    /* By n: whether the segments so far can be read as the first n that are wanted. */
    AUTO_FREE bool *matched = xcalloc(wanted.count + 1, sizeof *matched);
    matched[0] = true;
    for (size_t i = 0; i < segments.count && !matched[wanted.count]; i++) {
        const bool is_blank = !*segments.items[i];

        for (size_t n = wanted.count; n > 0; n--)
            matched[n] =
                (matched[n] && is_blank) ||
                (matched[n - 1] && text_in(wanted.items[n - 1], WORDS("*", segments.items[i])));
        matched[0] = matched[0] && is_blank;
    }
    return matched[wanted.count];
}

/* An escaped slash separates segments only behind as many servers as it takes to decode it. */
bool url_path_may_be_under(const char *path, const char *prefix)
{
    AUTO_FREE char *text = xstrdup(path), *wanted = xstrdup(prefix);

    if (is_ambiguous(path, ""))
        return true;
    for (int layer = 0; text && wanted && layer <= ESCAPE_LAYERS_MAX; layer++) {
        AUTO_FREE char *text_before = TAKE(text), *wanted_before = TAKE(wanted);

        if (is_leniently_under(text_before, wanted_before))
            return true;
        text = percent_decode(text_before);
        wanted = percent_decode(wanted_before);
        if (text_equal(text, text_before) && text_equal(wanted, wanted_before))
            break;
    }
    return false;
}

void url_path_normalize_escapes(char *target)
{
    char *out = target;

    for (const char *in = target; *in;) {
        if (*in != '%' || !isxdigit((unsigned char)in[1]) || !isxdigit((unsigned char)in[2])) {
            *out++ = *in++;
            continue;
        }
        const char digits[] = {(char)toupper((unsigned char)in[1]),
                               (char)toupper((unsigned char)in[2]), '\0'};
        const int byte = (int)strtol(digits, NULL, 16);

        if (isalnum(byte) || (byte && strchr("-._~", byte))) {
            *out++ = (char)byte;
        } else {
            *out++ = '%';
            *out++ = digits[0];
            *out++ = digits[1];
        }
        in += strlen("%XX");
    }
    *out = '\0';
}
