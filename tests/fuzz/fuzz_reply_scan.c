/* Any bytes as a host's reply, and then as a request: none may cost more than its length. */
#include <stdlib.h>
#include <string.h>

#include "gateway/parse/reply_scan.h"
#include "gateway/policy/read_budget.h"

static void offer(void *budget, const char *token)
{
    read_budget_offer(budget, token);
}

static int64_t pay(struct read_budget *budget, const char *text)
{
    struct read_bill bill = {0};

    read_budget_bill_text(budget, text, &bill);
    read_budget_pay(budget, &bill);
    return bill.cost;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *blank = memmem(data, size, "\r\n\r\n", 4);
    const size_t head_size = blank ? (size_t)(blank - data) + 4 : size;
    const size_t half = (size - head_size) / 2;
    AUTO_FREE char *head = xstrndup((const char *)data, head_size);
    struct read_budget budget = {.left = INT64_MAX};
    struct reply_scan *scan = reply_scan_new(offer, &budget);

    reply_scan_head(scan, head);
    reply_scan_feed(scan, data + head_size, half);
    reply_scan_feed(scan, data + head_size + half, size - head_size - half);
    reply_scan_end(scan);
    reply_scan_free(scan);
    if (pay(&budget, head) > (int64_t)strlen(head) || pay(&budget, head) != 0)
        abort();
    read_budget_free(&budget);
    return 0;
}
