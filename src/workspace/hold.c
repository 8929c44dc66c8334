#include "workspace/hold.h"

#include "base/text.h"

static const struct {
    const char *name;
    const char *reason;
} holds[HOLD_COUNT] = {
    [HOLD_NONE] = {NULL, ""},
    [HOLD_RUNS] = {"runs", "your tools would run it"},
    [HOLD_SECRET] = {"secret", "a secret file"},
    [HOLD_UNSHARED] = {"unshared", "a hidden or shadowed path"},
    [HOLD_REPOSITORY] = {"repository", "a git repository"},
    [HOLD_LINK] = {"link", "a link that leads out"},
    [HOLD_SPECIAL] = {"special", "a special file"},
    [HOLD_WORKTREE] = {"worktree", "a worktree, which stays in the sandbox"},
    [HOLD_WIPE] = {"wipe", "most of the project was deleted"},
    [HOLD_IGNORED] = {"ignored", "an ignored file was deleted"},
    [HOLD_CONFLICT] = {"conflict", "a conflict: you changed it too"},
    [HOLD_FAILED] = {"failed", "it could not be written"},
    [HOLD_CRASH] = {"crash", "a crash may have damaged it"},
    [HOLD_CLONE] = {"clone", "work in a clone"},
};

const char *hold_name(enum hold hold)
{
    return holds[hold].name;
}

const char *hold_reason(enum hold hold)
{
    return holds[hold].reason;
}

enum hold hold_parse(const char *name)
{
    for (enum hold hold = HOLD_NONE; hold < HOLD_COUNT; hold++) {
        if (text_equal(holds[hold].name, name))
            return hold;
    }
    return HOLD_RUNS;
}

bool hold_stays_inside(enum hold hold)
{
    return hold != HOLD_NONE && hold != HOLD_WIPE && hold != HOLD_IGNORED &&
           hold != HOLD_CONFLICT && hold != HOLD_FAILED && hold != HOLD_CRASH;
}

bool hold_can_apply(enum hold hold)
{
    return hold != HOLD_NONE && hold != HOLD_SPECIAL && hold != HOLD_WORKTREE;
}
