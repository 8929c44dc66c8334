#include "audit/verifier.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

bool integrity_is_tampering(enum integrity integrity)
{
    return integrity >= INTEGRITY_EDITED;
}

void verifier_add(struct verifier *verifier, const char *line, size_t length, const cJSON *event)
{
    const int64_t seq = json_integer(event, "seq");
    const int64_t due = verifier->good + 1;

    verifier->lines++;
    if (verifier->fault != INTEGRITY_INTACT) {
        /* What looked like a gap is none if the missing event turns up. */
        if (verifier->fault == INTEGRITY_CUT && seq == due)
            verifier->fault = INTEGRITY_REORDERED;
    } else if (seq == due && !verifier->sealed && log_line_check(line, length, &verifier->chain)) {
        verifier->good++;
        verifier->sealed = json_flag(event, "sealed");
    } else if (seq <= 0 || seq == due || verifier->sealed) {
        verifier->fault = INTEGRITY_EDITED;
    } else {
        verifier->fault = seq > due ? INTEGRITY_CUT : INTEGRITY_REORDERED;
    }
}

static enum integrity explain_fault(const struct verifier *verifier, enum integrity fault,
                                    struct buf *sentence)
{
    const int64_t first_bad = verifier->good + 1;

    if (verifier->sealed)
        buf_printf(sentence, "edited: event %" PRId64 " was added after the seal", first_bad);
    else if (fault == INTEGRITY_EDITED)
        buf_printf(sentence, "edited: event %" PRId64 " is not what was written", first_bad);
    else if (fault == INTEGRITY_REORDERED)
        buf_printf(sentence, "reordered: event %" PRId64 " is out of place", first_bad);
    else
        buf_printf(sentence, "cut: event %" PRId64 " is missing", first_bad);
    return fault;
}

static bool matches_seal(const struct verifier *verifier, const char *seal)
{
    AUTO_FREE char *expected = xasprintf("%" PRId64 " %s\n", verifier->good, verifier->chain.hex);

    return text_equal(seal, expected);
}

enum integrity verifier_conclude(const struct verifier *verifier,
                                 const struct verifier_context *context, struct buf *sentence)
{
    const bool had_end = context->seal || context->hash;

    if (verifier->fault != INTEGRITY_INTACT)
        return explain_fault(verifier, verifier->fault, sentence);
    if (verifier->sealed && context->torn)
        return explain_fault(verifier, INTEGRITY_EDITED, sentence);
    if (!verifier->sealed && had_end) {
        buf_printf(sentence,
                   "cut: the log was sealed, but event %" PRId64 " and all after it are missing",
                   verifier->good + 1);
        return INTEGRITY_CUT;
    }
    if (!verifier->sealed) {
        buf_printf(sentence, "unsealed: %s; the chain holds for its %" PRId64 " events",
                   context->live ? "the session is still running"
                                 : "the launcher crashed or was killed",
                   verifier->good);
        return context->live ? INTEGRITY_LIVE : INTEGRITY_UNSEALED;
    }
    if ((context->seal && !matches_seal(verifier, context->seal)) ||
        (context->hash && strcasecmp(context->hash, verifier->chain.hex) != 0)) {
        buf_printf(sentence, "edited: the chain was rewritten, and now ends in %s",
                   verifier->chain.hex);
        return INTEGRITY_EDITED;
    }
    buf_printf(sentence, "intact: %" PRId64 " events, sealed with %s", verifier->good,
               verifier->chain.hex);
    return INTEGRITY_INTACT;
}
