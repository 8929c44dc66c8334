/* The input as a history's journal. What it comes to must survive being written and read again. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "workspace/history/ledger.h"

static void check_hold(void *context, const struct ledger_entry *entry)
{
    struct ledger again = {0};

    (void)context;
    if (!entry->held)
        return;
    AUTO_JSON cJSON *record = ledger_change_record(entry->held);
    AUTO_FREE char *text = json_print(record);
    AUTO_FREE char *line = xasprintf("%s\n", text);

    ledger_read(&again, line, strlen(line));
    const struct ledger_entry *found = ledger_find(&again, &entry->key);
    if (!found || !found->held || !version_alike(&found->held->after, &entry->held->after) ||
        !text_equal(found->held->after.stored, entry->held->after.stored) ||
        strpbrk(entry->held->after.stored, "./"))
        abort();
    ledger_free(&again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct ledger ledger = {0};

    if (ledger_read(&ledger, (const char *)data, size) > size)
        abort();
    ledger_each(&ledger, check_hold, NULL);
    ledger_free(&ledger);
    return 0;
}
