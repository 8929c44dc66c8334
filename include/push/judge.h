/*
 * Reads the body of a request to a git host, and reports what it would do. The body is hostile, so
 * this runs in a confined process of its own: seccomp leaves it no exec, socket or signal, and
 * Landlock, where the kernel has it, only the two folders of objects. It never runs git. A request
 * is refused if the judge runs out of time or memory. A report is a JSON object:
 *
 *   any          size; or only `error`, if the body is malformed
 *   push         refs [ref, old, new, delete, force, unproven, count, complete, commits], options,
 *                side_band, and from judge_search_push(): sign_in, unsearched
 *   lfs-batch    upload, objects [oid, size], ref
 *   lfs-object   oid
 *   lfs-verify   oid
 *   graphql      text, omitted, and from graphql_shape.h: mutation, and shape or outside
 *   api          text, omitted
 */
#ifndef PUSH_JUDGE_H
#define PUSH_JUDGE_H

#include "base/error.h"
#include "base/json.h"

#define JUDGE_PUSH "push"
#define JUDGE_LFS_BATCH "lfs-batch"
#define JUDGE_LFS_OBJECT "lfs-object"
#define JUDGE_LFS_VERIFY "lfs-verify"
#define JUDGE_GRAPHQL "graphql"
#define JUDGE_API "api"

enum {
    /* The first of JUDGE_FOLDERS. The body is standard input, and the report standard output. */
    JUDGE_OBJECTS_FD = 3,
    JUDGE_FOLDERS = 2,
    JUDGE_NEEDLES_FD = JUDGE_OBJECTS_FD + JUDGE_FOLDERS, /* a file of them, one to a line */
    JUDGE_SECONDS_MAX = 120,
    JUDGE_REPORT_MAX = 4 << 20,
    JUDGE_JSON_MAX = 256 << 10, /* a larger LFS batch or GraphQL request is refused */
    JUDGE_TEXT_MAX = 32 << 10,  /* of an API call's body, shown to the user */
    JUDGE_LFS_OBJECTS_MAX = 1000,
};

/* The .git/objects of the private copy, and the user's, which that borrows. Either may be -1. */
struct judge_objects {
    int folders[JUDGE_FOLDERS];
};

#define JUDGE_NO_OBJECTS ((struct judge_objects){{-1, -1}})

/* The caller frees the report. */
cJSON *judge_body(const char *kind, const char *body, size_t length, struct judge_objects objects);
/* Adds to a push's report whether its objects hold the user's sign-in; see base/decoy.h. */
void judge_search_push(cJSON *report, const char *body, size_t length, const struct strv *needles);

/* Leaves this process able to compute, to read below `objects` and to use what it has open. */
int judge_confine(struct judge_objects objects, struct error *error);

#endif
