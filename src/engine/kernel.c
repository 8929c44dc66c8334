#include "engine/kernel.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/text.h"

/* Docker parses the release and prints it again with three numbers: 6.17-amd64 is 6.17.0-amd64. */
bool engine_names_kernel(const char *reported, const char *release)
{
    unsigned long numbers[3] = {0};
    const char *rest = release;

    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
        const char *digits = i == 0 ? rest : text_after(rest, ".");
        char *end;

        if (!digits || !isdigit((unsigned char)*digits))
            break;
        numbers[i] = strtoul(digits, &end, 10);
        rest = end;
    }
    AUTO_FREE char *rewritten =
        xasprintf("%lu.%lu.%lu%s", numbers[0], numbers[1], numbers[2], rest);
    return text_in(reported, WORDS(release, rewritten));
}
