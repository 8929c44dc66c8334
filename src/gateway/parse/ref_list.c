#include "gateway/parse/ref_list.h"

#include <string.h>

#include "base/text.h"
#include "protocol/pkt_line.h"

static bool take_line(struct ref_list *list, const struct pkt_line *packet, struct buf *tips)
{
    AUTO_FREE char *line = xstrndup(packet->data, packet->length);
    const size_t digits = pkt_line_object_name_length(line);

    if (digits == 0 || line[digits] != ' ')
        return text_starts(line, "# service=") || text_starts(line, "version 1") ||
               text_starts(line, "unborn ");
    /* Of a pushed tag only its own object is known, so its commit would pass for the remote's. */
    if (text_starts(line + digits, " refs/heads/") ||
        (text_starts(line + digits, " refs/tags/") && !strchr(line, '^'))) {
        line[digits] = '\0';
        buf_add_string(tips, line);
        list->count++;
    }
    return list->count < REF_LIST_TIPS_MAX;
}

void ref_list_feed(struct ref_list *list, const void *bytes, size_t count, struct buf *tips)
{
    if (list->is_over)
        return;
    buf_add(&list->pending, bytes, count);
    struct reader input = reader_over(list->pending.data, list->pending.length);
    size_t left = input.left;

    for (struct pkt_line packet; !list->is_over; left = input.left) {
        const enum parse_result result = pkt_line_read(&input, &packet);
        if (result == PARSE_INCOMPLETE)
            break;
        list->is_over = result == PARSE_INVALID || (packet.data && !take_line(list, &packet, tips));
    }
    buf_drop(&list->pending, list->pending.length - left);
}
