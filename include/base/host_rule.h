/* Host names, and the rules that match them: `host`, `*.host`, either with `:port`. */
#ifndef BASE_HOST_RULE_H
#define BASE_HOST_RULE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

#define HOST_NAME_SIZE 254 /* the longest DNS name, and a NUL */
#define PORT_HTTP 80
#define PORT_HTTPS 443

struct host_rule {
    char name[HOST_NAME_SIZE];
    bool subdomains; /* `*.name`: every name below it, but not the name itself */
    uint16_t port;   /* 0 if the rule names none */
};

/* Lower-cases a name and drops a trailing dot. False if it is malformed or an address. */
bool host_name_normalize(const char *bytes, size_t count, char out[HOST_NAME_SIZE]);

/* Reads a rule as people type it: in any case, with blanks around it, or as a pasted URL. */
int host_rule_parse(const char *text, struct host_rule *rule, struct error *error);
/* The rule's one spelling, for the caller to free. */
char *host_rule_format(const struct host_rule *rule);
/* Whether a normalized name falls under the rule, whatever the port. */
bool host_rule_covers(const struct host_rule *rule, const char *name);

#endif
