/*
 * The part of GitHub's GraphQL schema that keeps a query inside a repository: an allow-list. Pure.
 *
 * It is made of views, not types. What may be asked of an object depends on the field that led to
 * it: `repository` and `parent` both lead to a Repository, but only one of them to ours. A view may
 * stand for several types, and lists only fields that are harmless on each of them, so a fragment's
 * type condition changes nothing. `forks` and `timelineItems` are left out, as they quote other
 * repositories.
 */
#ifndef PUSH_GITHUB_SCHEMA_H
#define PUSH_GITHUB_SCHEMA_H

#include <stdbool.h>

#define GITHUB_VIEW_QUERY "Query"
#define GITHUB_VIEW_MUTATION "Mutation"
#define GITHUB_VIEW_ISSUE "Issue" /* or pull request */

enum github_role {
    GITHUB_ROLE_NONE,
    GITHUB_ROLE_TARGET, /* it is in the repository that the query started from */
    GITHUB_ROLE_NAME,   /* a person or the like, whom a mutation may mention but not change */
    GITHUB_ROLE_LINKED, /* an issue that may be in any repository */
};

enum github_routine {
    GITHUB_ROUTINE_NEVER,
    GITHUB_ROUTINE_OPENS,       /* always; and what it returns is the session's own work */
    GITHUB_ROUTINE_ALWAYS,      /* on anything in an own repository */
    GITHUB_ROUTINE_ON_OWN_WORK, /* on what this session opened */
};

struct github_mutation {
    const char *name;
    const char *target; /* the member of its input that says what is changed */
    const char *action; /* in words, which the target's name follows */
    enum github_routine routine;
};

bool github_schema_has_scalar(const char *view, const char *field);
/* The view that a field leads to, for the caller to free; NULL if it is not listed. */
char *github_schema_follow(const char *view, const char *field);
enum github_role github_schema_role(const char *view);

/* NULL if it is not listed. */
const struct github_mutation *github_schema_mutation(const char *name);
/* Whether a routine mutation stays routine with this member in its input. */
bool github_schema_is_routine_input(const struct github_mutation *mutation, const char *member);

#endif
