/*
 * Host names, and the rules that match them: `host`, `*.host` or `.host`, each perhaps with
 * `:port`. A rule that starts with methods is about some requests only: `GET,POST host/prefix/`.
 */
#ifndef BASE_HOST_RULE_H
#define BASE_HOST_RULE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

#define HOST_NAME_SIZE 254 /* the longest DNS name, and a NUL */
#define HOST_LOOPBACK "localhost"
#define HOST_RULE_PREFIX_SIZE 256
#define HOST_RULE_ANY_METHOD (~0U)
#define PORT_HTTP 80
#define PORT_HTTPS 443

struct host_rule {
    char name[HOST_NAME_SIZE];
    bool subdomains;  /* `*.name`: every name below it, but not the name itself... */
    bool apex;        /* ...unless it is `.name`, as Squid writes it */
    uint16_t port;    /* 0 if the rule names none */
    unsigned methods; /* a set; empty if the rule is about the whole host */
    char prefix[HOST_RULE_PREFIX_SIZE]; /* with methods: starts and ends with '/' */
};

/* Lower-cases a name and drops a trailing dot. False if it is malformed or an address. */
bool host_name_normalize(const char *bytes, size_t count, char out[HOST_NAME_SIZE]);

/*
 * Reads a rule as people type it: in any case, with blanks around it, or as a pasted URL. The URL's
 * path counts only after methods.
 */
int host_rule_parse(const char *text, struct host_rule *rule, struct error *error);
/* The rule's one spelling, for the caller to free. */
char *host_rule_format(const struct host_rule *rule);
/* Whether a normalized name falls under the rule, whatever the port. */
bool host_rule_covers(const struct host_rule *rule, const char *name);
/* Whether a method, spelt as HTTP does, is in a rule's set. GET stands for HEAD too. */
bool host_rule_has_method(unsigned methods, const char *method);
/* Puts methods into upper case, in place. */
void host_rule_spell_methods(char *text);
/* The port of `localhost:PORT`, which means the host's own loopback; 0 for any other rule. */
uint16_t host_rule_host_port(const struct host_rule *rule);

#endif
