#include "monitor/duplicate.h"

#include "base/text.h"

/* How well a match fits one that was made before: 0 is not at all. */
static int fit(const struct recent_match *earlier, const struct recent_match *now,
               const struct match_origin *origin)
{
    const bool same_words = earlier->subject == now->subject;
    const bool related = earlier->pid == origin->pid || earlier->pid == origin->parent;

    if (earlier->rule != now->rule || earlier->program != now->program ||
        earlier->event == now->event)
        return 0;
    /* A search of PATH tries one exec after another, and a shim starts the real program. */
    if (earlier->executed)
        return same_words && related;
    /* Expansion changes the words, and a subshell in between hides the parent. */
    if (related)
        return same_words ? 4 : 2;
    return same_words && now->executed ? 3 : 0;
}

bool duplicate_filter_admits(struct duplicate_filter *filter, const struct rule_match *match,
                             const struct match_origin *origin)
{
    const struct recent_match now = {
        .rule = match->rule,
        .subject = text_hash(match->subject),
        .program = text_hash(match->program),
        .pid = origin->pid,
        .event = origin->event,
        .executed = match->stage == MATCH_EXECUTED,
    };
    struct recent_match *best = NULL;
    int best_fit = 0;

    /* Oldest first, as a shell runs its commands. */
    for (size_t i = 0; i < DUPLICATE_HISTORY_MAX; i++) {
        struct recent_match *earlier = &filter->items[(filter->next + i) % DUPLICATE_HISTORY_MAX];
        const int this_fit = fit(earlier, &now, origin);

        if (this_fit > best_fit) {
            best = earlier;
            best_fit = this_fit;
        }
    }
    *(best ? best : &filter->items[filter->next++ % DUPLICATE_HISTORY_MAX]) = now;
    return !best;
}
