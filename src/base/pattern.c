#include "base/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <ctype.h>
#include <pcre2.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"

enum {
    SOURCE_MAX = 1 << 16, /* with its terms filled in */
    STEPS_BASE = 10000,
    STEPS_PER_BYTE = 32,
    HEAP_MAX_KIB = 2048,
    ANSWERS_KEPT = 31,
};

struct answer {
    char name[31]; /* "" in a free slot */
    bool matches;
};

struct pattern {
    struct pattern_set *set;
    char *source;
    pcre2_code *code;
    struct answer *answers; /* NULL until it is asked about a name */
    struct pattern *next;
};

struct pattern_set {
    cJSON *terms;
    struct pattern *patterns;
    pcre2_match_data *scratch;
    pcre2_match_context *limits;
    bool gave_up;
};

struct pattern_set *pattern_set_new(void)
{
    struct pattern_set *set = xcalloc(1, sizeof *set);

    set->terms = cJSON_CreateObject();
    set->scratch = pcre2_match_data_create(1, NULL);
    set->limits = pcre2_match_context_create(NULL);
    if (!set->scratch || !set->limits)
        alloc_fail();
    pcre2_set_heap_limit(set->limits, HEAP_MAX_KIB);
    return set;
}

void pattern_set_free(struct pattern_set *set)
{
    if (!set)
        return;
    for (struct pattern *pattern; (pattern = set->patterns);) {
        set->patterns = pattern->next;
        pcre2_code_free(pattern->code);
        free(pattern->answers);
        free(pattern->source);
        free(pattern);
    }
    pcre2_match_context_free(set->limits);
    pcre2_match_data_free(set->scratch);
    cJSON_Delete(set->terms);
    free(set);
}

/* How many bytes here cannot start a term. An escape may have a brace of its own, as \x{ff} has. */
static size_t plain_length(const char *source)
{
    if (source[0] == '\\')
        return strnlen(source, text_starts(source, "\\x{") ? 3 : 2);
    return 1 + strcspn(source + 1, "\\{");
}

static char *fill_terms(const struct pattern_set *set, const char *source, struct error *error)
{
    AUTO_BUF struct buf filled = {.max = SOURCE_MAX};

    for (size_t step; *source; source += step) {
        const size_t length =
            *source == '{' ? strspn(source + 1, "abcdefghijklmnopqrstuvwxyz-") : 0;

        if (length == 0 || source[1 + length] != '}') {
            step = plain_length(source);
            buf_add(&filled, source, step);
            continue;
        }
        AUTO_FREE char *name = xstrndup(source + 1, length);
        if (!json_text(set->terms, name)) {
            error_set(error, "no term is called {%s}; write \\{ for a brace", name);
            return NULL;
        }
        buf_printf(&filled, "(?:%s)", json_text(set->terms, name));
        step = length + 2;
    }
    if (filled.overflowed) {
        error_set(error, "the pattern is longer than %d bytes", SOURCE_MAX);
        return NULL;
    }
    return buf_take(&filled);
}

int pattern_define(struct pattern_set *set, const char *name, const char *source,
                   struct error *error)
{
    AUTO_FREE char *filled = fill_terms(set, source, error);

    json_set_text(set->terms, name, filled);
    return filled ? 0 : -1;
}

void pattern_define_literal(struct pattern_set *set, const char *name, const char *text)
{
    AUTO_BUF struct buf escaped = {0};

    for (const char *next = text; next && *next; next++) {
        if (ispunct((unsigned char)*next))
            buf_add_char(&escaped, '\\');
        buf_add_char(&escaped, *next);
    }
    json_set_text(set->terms, name, text ? buf_text(&escaped) : "(?!)");
}

struct pattern *pattern_compile(struct pattern_set *set, const char *source, struct error *error)
{
    const uint32_t options = PCRE2_ANCHORED | PCRE2_ENDANCHORED | PCRE2_DOTALL;
    AUTO_FREE char *filled = fill_terms(set, source, error);
    PCRE2_SIZE offset;
    int failure;

    if (!filled)
        return NULL;
    for (struct pattern *known = set->patterns; known; known = known->next) {
        if (text_equal(known->source, filled))
            return known;
    }
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)filled, PCRE2_ZERO_TERMINATED, options, &failure, &offset, NULL);
    if (!code) {
        PCRE2_UCHAR reason[160];

        pcre2_get_error_message(failure, reason, sizeof reason);
        error_set(error, "\"%s\" is not a regular expression: %s", source, (const char *)reason);
        return NULL;
    }
    struct pattern *pattern = xcalloc(1, sizeof *pattern);
    *pattern =
        (struct pattern){.set = set, .source = TAKE(filled), .code = code, .next = set->patterns};
    set->patterns = pattern;
    return pattern;
}

bool pattern_matches(const struct pattern *pattern, const char *text)
{
    struct pattern_set *set = pattern->set;
    const size_t length = strlen(text);

    pcre2_set_match_limit(set->limits, (uint32_t)(STEPS_BASE + STEPS_PER_BYTE * length));
    const int result =
        pcre2_match(pattern->code, (PCRE2_SPTR)text, length, 0, 0, set->scratch, set->limits);
    set->gave_up |= result < 0 && result != PCRE2_ERROR_NOMATCH;
    return result >= 0;
}

bool pattern_matches_name(struct pattern *pattern, const char *name)
{
    const size_t size = strlen(name) + 1;

    if (size == 1 || size > sizeof pattern->answers->name)
        return pattern_matches(pattern, name);
    if (!pattern->answers)
        pattern->answers = xcalloc(ANSWERS_KEPT, sizeof *pattern->answers);

    struct answer *answer = &pattern->answers[text_hash(name) % ANSWERS_KEPT];
    if (strcmp(answer->name, name) != 0) {
        answer->matches = pattern_matches(pattern, name);
        /* An abandoned match is no answer. */
        *answer->name = '\0';
        if (!pattern->set->gave_up)
            memcpy(answer->name, name, size);
    }
    return answer->matches;
}

bool pattern_set_gave_up(struct pattern_set *set)
{
    const bool gave_up = set->gave_up;

    set->gave_up = false;
    return gave_up;
}
