#include "gateway/policy/url_path.h"

#include <ctype.h>
#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>

#include "base/strv.h"
#include "base/text.h"

enum {
    ESCAPE_LAYERS_MAX = 3
};

/* The path after every server in a chain has decoded it. NULL if it hides a NUL, or goes on. */
static char *fully_decoded(const char *path)
{
    AUTO_FREE char *text = xstrdup(path);

    for (int layer = 0; layer <= ESCAPE_LAYERS_MAX; layer++) {
        int length = 0;
        char *decoded = curl_easy_unescape(NULL, text, 0, &length);
        const bool settled = text_equal(decoded, text);

        alloc_replace(&text, decoded);
        curl_free(decoded);
        if (!text || strlen(text) != (size_t)length)
            return NULL;
        if (settled)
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

/* The segments that the most lenient server would see; Java's end at ';', Windows' before a dot. */
static void split_leniently(const char *path, bool decoded_first, struct strv *segments)
{
    AUTO_FREE char *whole = decoded_first ? fully_decoded(path) : xstrdup(path);
    AUTO_STRV struct strv parts = {0};

    strv_split(&parts, whole ? whole : "", "/");
    STRV_FOREACH(part, &parts) {
        AUTO_FREE char *segment = fully_decoded(part);
        size_t length = segment ? strcspn(segment, ";?#") : 0;

        while (length > 0 && strchr(". ", segment[length - 1]))
            length--;
        if (length == 0)
            continue;
        segment[length] = '\0';
        text_lower(segment);
        strv_add(segments, segment);
    }
}

static bool is_leniently_under(const char *path, const char *prefix, bool decoded_first)
{
    AUTO_STRV struct strv segments = {0}, wanted = {0};

    split_leniently(path, decoded_first, &segments);
    split_leniently(prefix, decoded_first, &wanted);
    for (size_t i = 0; i < wanted.count; i++) {
        if (i == segments.count || !text_in(wanted.items[i], WORDS("*", segments.items[i])))
            return false;
    }
    return true;
}

/* An escaped slash separates segments on some servers, and on others does not. */
bool url_path_may_be_under(const char *path, const char *prefix)
{
    return is_ambiguous(path, "") || is_leniently_under(path, prefix, true) ||
           is_leniently_under(path, prefix, false);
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
