#include "monitor/echo.h"

#include "base/text.h"

/* How well a sighting fits one that was made before: 0 is not at all. */
static int fit(const struct echo *earlier, const struct echo *now, const struct echo_place *place)
{
    const bool same_words = earlier->subject == now->subject;
    const bool related = earlier->pid == place->pid || earlier->pid == place->parent;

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

bool echo_is_new(struct echoes *echoes, const struct sighting *sighting,
                 const struct echo_place *place)
{
    const struct echo now = {
        .rule = sighting->rule,
        .subject = text_hash(sighting->subject),
        .program = text_hash(sighting->program),
        .pid = place->pid,
        .event = place->event,
        .executed = sighting->stage == SIGHTING_EXECUTED,
    };
    struct echo *best = NULL;
    int best_fit = 0;

    /* Oldest first, as a shell runs its commands. */
    for (size_t i = 0; i < ECHOES_MAX; i++) {
        struct echo *earlier = &echoes->items[(echoes->next + i) % ECHOES_MAX];
        const int this_fit = fit(earlier, &now, place);

        if (this_fit > best_fit) {
            best = earlier;
            best_fit = this_fit;
        }
    }
    *(best ? best : &echoes->items[echoes->next++ % ECHOES_MAX]) = now;
    return !best;
}
