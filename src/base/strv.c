#include "base/strv.h"

#include <stdlib.h>
#include <string.h>

#include "base/buf.h"

void strv_add_owned(struct strv *list, char *text)
{
    if (list->count + 2 > list->capacity) {
        list->capacity = list->capacity ? list->capacity * 2 : 8;
        list->items = xreallocarray(list->items, list->capacity, sizeof *list->items);
    }
    list->items[list->count++] = text;
    list->items[list->count] = NULL;
}

void strv_add(struct strv *list, const char *text)
{
    strv_add_owned(list, xstrdup(text));
}

void strv_add_unique(struct strv *list, const char *text)
{
    if (!strv_contains(list, text))
        strv_add(list, text);
}

void strv_add_all(struct strv *list, const char *const *texts)
{
    for (; *texts; texts++)
        strv_add(list, *texts);
}

void strv_printf(struct strv *list, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    strv_add_owned(list, xvasprintf(format, args));
    va_end(args);
}

void strv_split(struct strv *list, const char *text, const char *separators)
{
    while (*(text += strspn(text, separators))) {
        const size_t length = strcspn(text, separators);
        strv_add_owned(list, xstrndup(text, length));
        text += length;
    }
}

const char *const *strv_array(const struct strv *list)
{
    static const char *const empty[] = {NULL};

    return list->items ? (const char *const *)list->items : empty;
}

bool strv_contains(const struct strv *list, const char *text)
{
    STRV_FOREACH(item, list) {
        if (strcmp(item, text) == 0)
            return true;
    }
    return false;
}

char *strv_join(const struct strv *list, const char *separator)
{
    struct buf joined = {0};

    for (size_t i = 0; i < list->count; i++) {
        if (i > 0)
            buf_add_text(&joined, separator);
        buf_add_text(&joined, list->items[i]);
    }
    return buf_take(&joined);
}

char *strv_abridge(const struct strv *list, size_t most)
{
    struct buf text = {0};

    for (size_t i = 0; i < list->count && i < most; i++)
        buf_printf(&text, "%s%s", i ? ", " : "", list->items[i]);
    if (list->count > most)
        buf_printf(&text, " and %zu more", list->count - most);
    return buf_take(&text);
}

void strv_remove_at(struct strv *list, size_t index)
{
    alloc_free(list->items[index]);
    memmove(&list->items[index], &list->items[index + 1],
            (list->count - index) * sizeof *list->items);
    list->count--;
}

static int compare_items(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

void strv_sort(struct strv *list)
{
    if (list->count > 1)
        qsort(list->items, list->count, sizeof *list->items, compare_items);
}

bool strv_sorted_contains(const struct strv *list, const char *text)
{
    return bsearch(&text, strv_array(list), list->count, sizeof text, compare_items);
}

void strv_free(struct strv *list)
{
    for (size_t i = 0; i < list->count; i++)
        alloc_free(list->items[i]);
    free(list->items);
    *list = (struct strv){0};
}
