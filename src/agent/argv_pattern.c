#include "agent/argv_pattern.h"

#include <stdlib.h>

#include "base/text.h"

/* NOLINTBEGIN(misc-no-recursion): the depth is that of the data, not of what is matched */

enum argv_kind {
    ARGV_WORD,
    ARGV_SEQUENCE,
    ARGV_ANY,
    ARGV_REPEAT,
};

struct argv_pattern {
    enum argv_kind kind;
    struct pattern *word;
    const struct argv_pattern **items;
    size_t count;
    int64_t min;
    bool repeats;      /* it is a repeat, or holds one */
    const char *group; /* its name, if it has one */
    struct argv_pattern *next;
};

static struct argv_pattern *add_pattern(struct argv_compiler *compiler, enum argv_kind kind)
{
    struct argv_pattern *pattern = xcalloc(1, sizeof *pattern);

    *pattern = (struct argv_pattern){.kind = kind, .next = compiler->compiled};
    compiler->compiled = pattern;
    return pattern;
}

static bool add_item(struct argv_compiler *compiler, struct argv_pattern *pattern,
                     const cJSON *words, struct error *error)
{
    const struct argv_pattern *item = argv_pattern_compile(compiler, words, error);

    if (!item)
        return false;
    pattern->items =
        xreallocarray(pattern->items, pattern->count + 1, sizeof(const struct argv_pattern *));
    pattern->items[pattern->count++] = item;
    pattern->repeats |= item->repeats;
    return true;
}

static const struct argv_pattern *compile_list(struct argv_compiler *compiler, enum argv_kind kind,
                                               const cJSON *list, struct error *error)
{
    struct argv_pattern *pattern = add_pattern(compiler, kind);

    JSON_FOREACH(words, list) {
        if (!add_item(compiler, pattern, words, error))
            return NULL;
    }
    return pattern;
}

static const struct argv_pattern *compile_repeat(struct argv_compiler *compiler, const cJSON *words,
                                                 struct error *error)
{
    struct argv_pattern *pattern = add_pattern(compiler, ARGV_REPEAT);

    if (!add_item(compiler, pattern, json_get(words, "repeat"), error))
        return NULL;
    /* The inner one could run to the end of the list, in vain, in each round of the outer. */
    if (pattern->repeats) {
        error_set(error, "a \"repeat\" cannot hold another");
        return NULL;
    }
    pattern->repeats = true;
    pattern->min = json_integer(words, "min");
    return pattern;
}

static const struct argv_pattern *find_group(const struct argv_compiler *compiler, const char *name,
                                             struct error *error)
{
    for (const struct argv_pattern *known = compiler->compiled; known; known = known->next) {
        if (text_equal(known->group, name))
            return known;
    }
    error_set(error, "no group is called \"%s\"", name);
    return NULL;
}

const struct argv_pattern *argv_pattern_compile(struct argv_compiler *compiler, const cJSON *words,
                                                struct error *error)
{
    const int keys = cJSON_GetArraySize(words);

    if (cJSON_IsString(words)) {
        struct argv_pattern *pattern = add_pattern(compiler, ARGV_WORD);

        pattern->word = pattern_compile(compiler->patterns, words->valuestring, error);
        return pattern->word ? pattern : NULL;
    }
    if (cJSON_IsArray(words))
        return compile_list(compiler, ARGV_SEQUENCE, words, error);
    if (keys == 1 && cJSON_IsArray(json_get(words, "any")))
        return compile_list(compiler, ARGV_ANY, json_get(words, "any"), error);
    if (keys == 1 && json_text(words, "group"))
        return find_group(compiler, json_text(words, "group"), error);
    if (keys == (cJSON_IsNumber(json_get(words, "min")) ? 2 : 1) && json_get(words, "repeat"))
        return compile_repeat(compiler, words, error);
    error_set(error, "expected a word, a list, \"any\", \"repeat\" or \"group\"");
    return NULL;
}

int argv_pattern_define(struct argv_compiler *compiler, const cJSON *member, struct error *error)
{
    struct argv_pattern *pattern = add_pattern(compiler, ARGV_SEQUENCE);

    if (!add_item(compiler, pattern, member, error))
        return -1;
    /* Named only now, so that it cannot hold itself. */
    pattern->group = member->string;
    return 0;
}

void argv_compiler_free(struct argv_compiler *compiler)
{
    for (struct argv_pattern *pattern; (pattern = compiler->compiled);) {
        compiler->compiled = pattern->next;
        free(pattern->items);
        free(pattern);
    }
}

static bool take_word(const struct argv_pattern *pattern, struct argv_cursor *cursor)
{
    const char *word = cJSON_GetStringValue(cursor->word);

    if (!word || !pattern_matches_name(pattern->word, word))
        return false;
    cursor->word = cursor->word->next;
    return true;
}

static bool take_sequence(const struct argv_pattern *pattern, struct argv_cursor *cursor)
{
    for (size_t i = 0; i < pattern->count; i++) {
        if (!argv_pattern_take(pattern->items[i], cursor))
            return false;
    }
    return true;
}

static bool take_any(const struct argv_pattern *pattern, struct argv_cursor *cursor)
{
    for (size_t i = 0; i < pattern->count; i++) {
        if (argv_pattern_take(pattern->items[i], cursor))
            return true;
    }
    return false;
}

static bool take_repeat(const struct argv_pattern *pattern, struct argv_cursor *cursor)
{
    cursor->rounds = 0;
    /* A round that takes no word would go on for ever. */
    for (const cJSON *before = cursor->word;
         argv_pattern_take(pattern->items[0], cursor) && cursor->word != before;
         before = cursor->word)
        cursor->rounds++;
    return cursor->rounds >= pattern->min;
}

bool argv_pattern_take(const struct argv_pattern *pattern, struct argv_cursor *cursor)
{
    static bool (*const takers[])(const struct argv_pattern *, struct argv_cursor *) = {
        [ARGV_WORD] = take_word,
        [ARGV_SEQUENCE] = take_sequence,
        [ARGV_ANY] = take_any,
        [ARGV_REPEAT] = take_repeat,
    };
    const struct argv_cursor start = *cursor;
    const bool taken = takers[pattern->kind](pattern, cursor);

    if (!taken)
        *cursor = start;
    return taken;
}

/* NOLINTEND(misc-no-recursion) */
