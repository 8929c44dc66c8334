/* A rule, and on the next line a path. Whatever the rule could open, it could also deny. */
#include <stdlib.h>

#include "base/host_rule.h"
#include "base/text.h"
#include "gateway/policy/url_path.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *input = xstrndup((const char *)data, size);
    AUTO_FREE char *text = NULL;
    const char *path = text_cut(input, '\n', &text);
    struct host_rule rule, again;
    struct error error;

    if (!path || host_rule_parse(text, &rule, &error) < 0)
        return 0;
    /* The gateway gets each rule in this spelling. */
    AUTO_FREE char *spelling = host_rule_format(&rule);
    if (host_rule_parse(spelling, &again, &error) < 0 || again.methods != rule.methods ||
        !text_equal(again.name, rule.name) || !text_equal(again.prefix, rule.prefix))
        abort();
    if (url_path_is_surely_under(path, rule.prefix) && !url_path_may_be_under(path, rule.prefix))
        abort();
    url_path_normalize_escapes(input);
    return 0;
}
