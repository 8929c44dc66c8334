/*
 * A git host's list of refs as it streams by: the advertisement of protocol versions 0 and 1, or
 * the reply to version 2's ls-refs. Pure.
 */
#ifndef GATEWAY_PARSE_REF_LIST_H
#define GATEWAY_PARSE_REF_LIST_H

#include "base/buf.h"

#define REF_LIST_TIPS_MAX 20000

/* Start from {0}, and free `pending`. */
struct ref_list {
    struct buf pending; /* less than one packet, between calls */
    size_t count;
    bool is_over;
};

/*
 * Appends to `tips` the object names of branches and tags, each with its NUL. Other refs are left
 * out: anybody can open a pull request. The list is over at the first line that has no place in it.
 */
void ref_list_feed(struct ref_list *list, const void *bytes, size_t count, struct buf *tips);

#endif
