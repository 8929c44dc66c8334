/* Percent-encoding, as in URLs. */
#ifndef BASE_PERCENT_H
#define BASE_PERCENT_H

/* One layer decoded, for the caller to free. NULL if it hides a NUL, which would cut it short. */
char *percent_decode(const char *text);

#endif
