#include "monitor/field_match.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "monitor/match.h"

enum {
    TOTALS_MAX = 4096 /* that have not lapsed, for each rule; further values share one */
};

struct total {
    uint64_t key;
    int64_t amount;
    int64_t since_ms;
    uint64_t *seen; /* with `distinct`: one hash for each unit of the amount */
};

struct threshold_totals {
    struct total *items;
    size_t count;
    struct total others; /* shared by the values that find no place, so that none goes uncounted */
};

/* Lists of words read as a command line, and what is missing as nothing. */
static char *value_text(const cJSON *value)
{
    AUTO_STRV struct strv words = {0};

    if (cJSON_IsString(value))
        return xstrdup(value->valuestring);
    if (cJSON_IsNumber(value) || cJSON_IsBool(value))
        return json_print(value);
    json_get_texts(value, &words);
    return strv_join(&words, " ");
}

static bool value_holds(const struct field_test *test, const cJSON *value)
{
    if (test->above && !(cJSON_GetNumberValue(value) > (double)test->above))
        return false;
    if (!test->matches && !test->unless)
        return true;

    AUTO_FREE char *text = value_text(value);
    return (!test->matches || pattern_matches(test->matches, text)) &&
           (!test->unless || !pattern_matches(test->unless, text));
}

static bool field_holds(const struct field_test *test, const cJSON *event)
{
    const cJSON *value = json_get(event, test->name);

    if (!test->member)
        return value_holds(test, value);
    JSON_FOREACH(element, value) {
        if (value_holds(test, json_get(element, test->member)))
            return true;
    }
    return false;
}

static bool fields_hold(const struct rule_event_test *test, const cJSON *event)
{
    for (size_t i = 0; i < test->field_count; i++) {
        if (!field_holds(&test->fields[i], event))
            return false;
    }
    return true;
}

static void add_value(struct buf *out, const cJSON *value)
{
    AUTO_FREE char *text = value_text(value);

    subject_add(out, text);
}

/* A field's name, or as in tests, a list's and its elements' field's. Changes `name`. */
static void add_field(struct buf *out, char *name, const cJSON *event)
{
    char *member = strchr(name, '.');

    if (!member) {
        add_value(out, json_get(event, name));
        return;
    }
    *member++ = '\0';
    JSON_FOREACH(element, json_get(event, name)) {
        add_value(out, json_get(element, member));
        subject_add(out, element->next ? ", " : "");
    }
}

static char *fill(const char *template, const cJSON *event)
{
    struct buf out = {0};

    for (const char *close; *template; template ++) {
        if (*template == '{' && (close = strchr(template, '}'))) {
            AUTO_FREE char *name = xstrndup(template + 1, (size_t)(close - template - 1));

            add_field(&out, name, event);
            template = close;
        } else {
            buf_add_char(&out, *template);
        }
    }
    return buf_take(&out);
}

static uint64_t fill_hash(const char *template, const cJSON *event)
{
    AUTO_FREE char *text = fill(template ? template : "", event);

    return text_hash(text);
}

char *field_match_subject(const struct rule *rule, const cJSON *event)
{
    struct buf out = {0};

    if (rule->subject)
        return fill(rule->subject, event);
    for (const char *const *field = WORDS("message", "repository", "host", "name", "address",
                                          "argv", "path", "command", "reason");
         *field && out.length == 0; field++)
        add_value(&out, json_get(event, *field));
    return buf_take(&out);
}

static bool is_spent(const struct threshold *threshold, const struct total *total, int64_t now_ms)
{
    return total->amount == 0 ||
           (threshold->within_ms && now_ms - total->since_ms > threshold->within_ms);
}

static struct total *total_for(const struct threshold *threshold, struct threshold_totals *totals,
                               const cJSON *event, int64_t now_ms)
{
    const uint64_t key = fill_hash(threshold->per, event);
    struct total *spare = NULL;

    for (size_t i = 0; i < totals->count; i++) {
        if (totals->items[i].key == key)
            return &totals->items[i];
        if (is_spent(threshold, &totals->items[i], now_ms))
            spare = &totals->items[i];
    }
    if (!spare && totals->count == TOTALS_MAX)
        return &totals->others;
    if (!spare) {
        totals->items = xreallocarray(totals->items, totals->count + 1, sizeof *totals->items);
        spare = &totals->items[totals->count++];
        *spare = (struct total){0};
    }
    spare->key = key;
    return spare;
}

static int64_t amount_of(const struct threshold *threshold, struct total *total, const cJSON *event)
{
    if (!threshold->distinct)
        return threshold->sum ? json_integer(event, threshold->sum) : 1;

    const uint64_t hash = fill_hash(threshold->distinct, event);
    for (int64_t i = 0; i < total->amount; i++) {
        if (total->seen[i] == hash)
            return 0;
    }
    total->seen = xreallocarray(total->seen, (size_t)total->amount + 1, sizeof *total->seen);
    total->seen[total->amount] = hash;
    return 1;
}

static bool reaches(const struct threshold *threshold, struct threshold_totals *totals,
                    const cJSON *event, int64_t now_ms)
{
    struct total *total = total_for(threshold, totals, event, now_ms);

    if (is_spent(threshold, total, now_ms)) {
        total->amount = 0;
        total->since_ms = now_ms;
    }

    const int64_t amount = amount_of(threshold, total, event);
    if (amount < threshold->total - total->amount) {
        total->amount += amount > 0 ? amount : 0;
        return false;
    }
    total->amount = 0;
    return true;
}

bool field_match(const struct rule *rule, const char *type, const cJSON *event,
                 struct threshold_totals **totals, int64_t now_ms)
{
    bool holds = false;

    for (size_t i = 0; i < rule->event_count && !holds; i++)
        holds = text_equal(type, rule->events[i].type) && fields_hold(&rule->events[i], event);
    if (!holds || !rule->threshold.total)
        return holds;
    if (!*totals)
        *totals = xcalloc(1, sizeof **totals);
    return reaches(&rule->threshold, *totals, event, now_ms);
}

void field_match_totals_free(struct threshold_totals *totals)
{
    if (!totals)
        return;
    for (size_t i = 0; i < totals->count; i++)
        free(totals->items[i].seen);
    free(totals->items);
    free(totals->others.seen);
    free(totals);
}
