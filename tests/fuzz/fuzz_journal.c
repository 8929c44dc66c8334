/* Any bytes as a log: each line is read, judged and told, and must survive being written again. */
#include <stdlib.h>
#include <string.h>

#include "audit/plain.h"
#include "audit/redact.h"
#include "audit/story.h"
#include "audit/summary.h"
#include "audit/tree.h"
#include "audit/verify.h"

static void ignore(void *context, const struct entry *entry)
{
}

static void rewrite(const cJSON *event)
{
    static struct line_reader reader;
    AUTO_JSON cJSON *copy = cJSON_Duplicate(event, true);
    AUTO_BUF struct buf line = {0};

    redact_event(&(struct redactor){0}, copy);
    plain_line(&line, copy);
    if (strcspn(line.data, "\n\r\x1b") != line.length - 1)
        abort();
    json_set_integer(copy, "seq", 1);
    line_write(&line, copy, &(struct digest){0});
    if (!line_check(line.data, line.length - 1, &(struct digest){0}) ||
        !line_read(&reader, line.data, line.length - 1))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct line_reader reader;
    struct story *story = story_new(ignore, NULL);
    struct verifier verifier = {0};
    struct tally tally = {0};
    struct tree tree = {0};
    AUTO_STRV struct strv rows = {0};
    AUTO_BUF struct buf text = {0};

    for (const char *line = (const char *)data, *end; size && (end = memchr(line, '\n', size));
         size -= end + 1 - line, line = end + 1) {
        const cJSON *event = line_read(&reader, line, end - line);
        verifier_add(&verifier, line, end - line, event);
        if (event) {
            story_add(story, event);
            free(story_origin(story, event));
            tally_add(&tally, event);
            tree_add(&tree, event);
            rewrite(event);
        }
    }
    story_finish(story);
    verifier_conclude(&verifier, &(struct evidence){0}, &text);
    summary_rows(&rows, &tally);
    tree_render(&tree, &text);
    tree_free(&tree);
    tally_free(&tally);
    story_free(story);
    return 0;
}
