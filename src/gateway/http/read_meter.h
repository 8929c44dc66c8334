/*
 * Holds requests that only read against the read budget, and credits what their replies offer.
 *
 * Against the indexes of tests/e2e/test_read_budget.py, installing 2,000 npm packages costs 80 KB,
 * or 130 KB from a lock file. 500 wheels cost 14 KB, and 1,000 files from Hugging Face 45 KB.
 */
#ifndef GATEWAY_HTTP_READ_METER_H
#define GATEWAY_HTTP_READ_METER_H

#include "gateway/http/forward.h"
#include "gateway/parse/reply_scan.h"
#include "gateway/policy/read_budget.h"

#define FINDING_READ_BUDGET "net.read-budget"

/*
 * For a request that has passed every other check, before anything of it leaves, even its host's
 * name. If the budget covers it, or it is not one that counts, returns NULL; *scan may then be set
 * to what its reply should go through. Otherwise returns why not. The caller frees both. A
 * compressed npm audit is compressed anew.
 */
char *read_meter_charge(struct read_budget *budget, const struct http_forward *forward,
                        struct reply_scan **scan);

#endif
