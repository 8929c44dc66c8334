#include "workspace/history/ledger.h"

#include <inttypes.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

/* No string holds this, as its quotes would be escaped; so it is where a record starts. */
#define RECORD_START "{\"op\":\""

static const char *const kind_names[] = {
    [CHANGE_FILE] = "file",
    [CHANGE_REF] = "ref",
    [CHANGE_STAGED] = "staged",
    [CHANGE_STATE] = "state",
};

const char *change_kind_name(enum change_kind kind)
{
    return kind_names[kind];
}

bool version_alike(const struct version *left, const struct version *right)
{
    /* The bits that replica_put() leaves out or adds tell nothing. */
    const mode_t telling =
        S_IFMT | (S_ISDIR(left->mode) ? ACCESSPERMS & ~(S_IRUSR | S_IXUSR) : ACCESSPERMS);

    if (!text_equal(left->value, right->value) || ((left->mode ^ right->mode) & telling))
        return false;
    return !left->mode || S_ISDIR(left->mode) ||
           (left->size == right->size && left->mtime == right->mtime);
}

cJSON *ledger_record(const char *operation, const struct change_key *key)
{
    cJSON *record = cJSON_CreateObject();

    json_set_text(record, "op", operation);
    if (key) {
        json_set_text(record, "kind", kind_names[key->kind]);
        json_set_text(record, "repository", key->repository);
        json_set_text(record, "name", key->name);
    }
    return record;
}

/* The numbers go as text, since a double cannot hold a time in nanoseconds. */
static cJSON *print_version(const struct version *version)
{
    cJSON *object = cJSON_CreateObject();
    char stat[64];

    snprintf(stat, sizeof stat, "%o %" PRId64 " %" PRId64, version->mode, version->size,
             version->mtime);
    json_set_text(object, "stat", version->mode ? stat : NULL);
    json_set_text(object, "stored", *version->stored ? version->stored : NULL);
    json_set_text(object, "value", version->value);
    if (version->has_moved_on)
        json_set_flag(object, "moved_on", true);
    return object;
}

cJSON *ledger_change_record(const struct change *change)
{
    cJSON *record = ledger_record("change", &change->key);

    json_set(record, "before", print_version(&change->before));
    json_set(record, "after", print_version(&change->after));
    json_set_text(record, "hold", hold_name(change->hold));
    if (change->ignored)
        json_set_flag(record, "ignored", true);
    if (change->carried)
        json_set_flag(record, "carried", true);
    return record;
}

static char *copy_or_null(const char *text)
{
    return text ? xstrdup(text) : NULL;
}

static struct version parse_version(const cJSON *object)
{
    const char *stored = json_text_or(object, "stored", "");
    struct version version = {.value = copy_or_null(json_text(object, "value"))};
    char *rest;

    version.mode = (mode_t)strtoul(json_text_or(object, "stat", ""), &rest, 8);
    version.size = strtoll(rest, &rest, 10);
    version.mtime = strtoll(rest, &rest, 10);
    version.has_moved_on = json_flag(object, "moved_on");
    /* Stored names get opened and deleted, so they must be no paths. */
    if (stored[strspn(stored, "0123456789abcdef-")] == '\0')
        snprintf(version.stored, sizeof version.stored, "%s", stored);
    return version;
}

int change_key_compare(const void *left_key, const void *right_key)
{
    const struct change_key *left = left_key, *right = right_key;

    if (left->kind != right->kind)
        return left->kind < right->kind ? -1 : 1;
    const int order = left->kind == CHANGE_FILE ? 0 : strcmp(left->repository, right->repository);
    return order ? order : strcmp(left->name, right->name);
}

struct ledger_entry *ledger_find(const struct ledger *ledger, const struct change_key *key)
{
    struct ledger_entry *const *found = tfind(key, &ledger->entries, change_key_compare);

    return found ? *found : NULL;
}

static void free_values(struct change *change)
{
    alloc_free(change->before.value);
    alloc_free(change->after.value);
}

static void free_change(struct change *change)
{
    if (change)
        free_values(change);
    alloc_free(change);
}

static void forget_cancel(struct ledger_entry *entry)
{
    if (entry->superseded)
        alloc_free(entry->superseded->value);
    alloc_free(TAKE(entry->superseded));
    entry->can_cancel = false;
}

static void free_entry(void *node)
{
    struct ledger_entry *entry = node;

    forget_cancel(entry);
    free_change(entry->held);
    for (size_t i = 0; i < entry->count; i++)
        free_values(&entry->crossed[i]);
    alloc_free(entry->crossed);
    alloc_free(entry);
}

/* A build makes and deletes files without end, and those must not pile up in memory. */
static void drop_if_void(struct ledger *ledger, struct ledger_entry *entry)
{
    if (!entry || entry->key.kind != CHANGE_FILE || entry->held || entry->count > 1 ||
        (entry->count && (entry->crossed->before.mode || entry->crossed->after.mode)))
        return;
    tdelete(entry, &ledger->entries, change_key_compare);
    free_entry(entry);
}

static struct ledger_entry *add_entry(struct ledger *ledger, const struct change_key *key)
{
    const char *repository = key->kind == CHANGE_FILE ? "" : key->repository;
    const size_t name_size = strlen(key->name) + 1, repository_size = strlen(repository) + 1;
    struct ledger_entry *entry = xcalloc(1, sizeof *entry + name_size + repository_size);
    char *texts = (char *)(entry + 1);

    entry->key.kind = key->kind;
    entry->key.name = memcpy(texts, key->name, name_size);
    if (key->kind != CHANGE_FILE)
        entry->key.repository = memcpy(texts + name_size, repository, repository_size);
    if (!tsearch(entry, &ledger->entries, change_key_compare))
        alloc_fail();
    return entry;
}

static struct ledger_entry *entry_of(struct ledger *ledger, const cJSON *record)
{
    struct change_key key = {
        .repository = json_text_or(record, "repository", ""),
        .name = json_text(record, "name"),
    };

    while (key.kind < CHANGE_STATE && !text_equal(kind_names[key.kind], json_text(record, "kind")))
        key.kind++;
    if (!key.name || !text_equal(kind_names[key.kind], json_text(record, "kind")))
        return NULL;
    struct ledger_entry *entry = ledger_find(ledger, &key);
    if (entry != ledger->latest)
        drop_if_void(ledger, ledger->latest);
    ledger->latest = entry ? entry : add_entry(ledger, &key);
    return ledger->latest;
}

static void cancel(struct ledger_entry *entry)
{
    if (!entry->can_cancel)
        return;
    struct change *last = &entry->crossed[entry->count - 1];
    if (entry->superseded) {
        alloc_free(last->after.value);
        last->after = *entry->superseded;
        entry->superseded->value = NULL;
    } else {
        free_values(last);
        entry->count--;
    }
    forget_cancel(entry);
}

static bool continues(const struct ledger_entry *entry, const struct change *change)
{
    return entry->count && version_alike(&entry->crossed[entry->count - 1].after, &change->before);
}

/* A change that starts where the last one started shows that a kill came before that was made. */
static bool repeats(const struct ledger_entry *entry, const struct change *change)
{
    return entry->can_cancel && !continues(entry, change) &&
           version_alike(entry->superseded ? entry->superseded
                                           : &entry->crossed[entry->count - 1].before,
                         &change->before);
}

static void add_crossed(struct ledger_entry *entry, const struct change *change)
{
    if (repeats(entry, change))
        cancel(entry);
    forget_cancel(entry);
    if (continues(entry, change)) {
        struct change *last = &entry->crossed[entry->count - 1];

        entry->superseded = xcalloc(1, sizeof *entry->superseded);
        *entry->superseded = last->after;
        last->after = change->after;
        last->ignored = change->ignored;
        alloc_free(change->before.value);
    } else {
        entry->crossed = xreallocarray(entry->crossed, entry->count + 1, sizeof *change);
        entry->crossed[entry->count++] = *change;
    }
    entry->can_cancel = true;
}

static void add_change(struct ledger *ledger, struct ledger_entry *entry, const cJSON *record)
{
    const struct change change = {
        .key = entry->key,
        .before = parse_version(json_get(record, "before")),
        .after = parse_version(json_get(record, "after")),
        .hold = hold_parse(json_text(record, "hold")),
        .ignored = json_flag(record, "ignored"),
        .carried = json_flag(record, "carried"),
    };

    if (change.hold == HOLD_NONE) {
        add_crossed(entry, &change);
        return;
    }
    free_change(entry->held);
    entry->held = xcalloc(1, sizeof change);
    *entry->held = change;
    ledger->passed_on = ledger->delivered = false;
}

/* A line that a kill or a full disk cut short has the next record joined on, which is whole. */
static void read_line(struct ledger *ledger, const char *line, const char *end)
{
    for (const char *at = line;
         at < end &&
         (at = memmem(at + 1, (size_t)(end - at - 1), RECORD_START, strlen(RECORD_START))) != NULL;)
        line = at;
    AUTO_JSON cJSON *record = cJSON_ParseWithLength(line, (size_t)(end - line));
    const char *operation = json_text_or(record, "op", "");
    struct ledger_entry *entry = entry_of(ledger, record);

    if (entry && text_equal(operation, "change"))
        add_change(ledger, entry, record);
    else if (entry && text_equal(operation, "cancel"))
        cancel(entry);
    else if (entry && text_equal(operation, "release"))
        free_change(TAKE(entry->held));
    else if (text_equal(operation, "passed-on"))
        ledger->passed_on = true;
    else if (text_equal(operation, "delivered"))
        ledger->delivered = true;
    else if (text_equal(operation, "head") && !ledger->head)
        ledger->head = TAKE(record);
}

size_t ledger_read(struct ledger *ledger, const char *bytes, size_t count)
{
    size_t used = 0;

    for (const char *end; (end = memchr(bytes + used, '\n', count - used)) != NULL;) {
        read_line(ledger, bytes + used, end);
        used = (size_t)(end + 1 - bytes);
    }
    return used;
}

void ledger_free(struct ledger *ledger)
{
    tdestroy(ledger->entries, free_entry);
    cJSON_Delete(ledger->head);
    *ledger = (struct ledger){0};
}

struct ledger_walk {
    void (*visit)(void *context, const struct ledger_entry *entry);
    void *context;
};

static void visit_node(const void *node, VISIT order, void *context)
{
    const struct ledger_walk *walk = context;

    if (order == postorder || order == leaf)
        walk->visit(walk->context, *(struct ledger_entry *const *)node);
}

void ledger_each(const struct ledger *ledger,
                 void (*visit)(void *context, const struct ledger_entry *entry), void *context)
{
    twalk_r(ledger->entries, visit_node, &(struct ledger_walk){visit, context});
}
