#include "gateway/reply.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

static bool has_content(const struct reply *reply)
{
    return !text_equal(reply->request->method, "HEAD") && reply->status != 204 &&
           reply->status != 304;
}

static bool take_status(struct reply *reply, const char *line)
{
    const char *code = strchr(line, ' ');

    if (!text_starts(line, "HTTP/") || !code || strspn(code + 1, "0123456789") != 3)
        return false;
    reply->status = (int)strtol(code, NULL, 10);
    reply->head.max = REPLY_HEAD_MAX;
    buf_printf(&reply->head, "HTTP/1.1%s%s\r\n", code, code[4] ? "" : " ");
    return true;
}

static void take_field(struct reply *reply, const char *line)
{
    /* The last two would steer the client to protocols that end here. */
    static const char *const dropped[] = {
        "Connection",
        "Keep-Alive",
        "Proxy-Connection",
        "Proxy-Authenticate",
        "Transfer-Encoding",
        "Trailer",
        "Upgrade",
        "Alt-Svc",
        NULL,
    };
    AUTO_FREE char *name = xstrndup(line, strcspn(line, ":"));

    reply->recoded |= http_name_in(name, WORDS("Transfer-Encoding"));
    if (http_name_in(name, WORDS("Content-Length")))
        alloc_replace(&reply->length_field, line);
    else if (!http_name_in(name, dropped))
        buf_printf(&reply->head, "%s\r\n", line);
}

bool reply_take_header(struct reply *reply, const char *line, size_t length)
{
    AUTO_FREE char *text = xstrndup(line, length);

    text[strcspn(text, "\r\n")] = '\0';
    if (reply->head.length == 0)
        return take_status(reply, text);
    if (*text)
        take_field(reply, text);
    else if (reply->status >= 200)
        reply->head_read = true;
    else /* an interim reply; the real one follows */
        buf_clear(&reply->head);
    return !reply->head.overflowed && reply->status != 101;
}

static void end_head(struct reply *reply)
{
    reply->closes |= !reply->request->keep_alive;
    buf_add_text(&reply->head, reply->closes ? "Connection: close\r\n\r\n" : "\r\n");
    reply->begun = true;
    stream_write(reply->stream, reply->head.data, reply->head.length);
    buf_free(&reply->head);
}

void reply_write_head(struct reply *reply)
{
    reply->head.max = 0;
    scrub_all(&reply->scrub, reply->head.data, reply->head.length);
    if (reply->length_field && !reply->recoded) {
        buf_printf(&reply->head, "%s\r\n", reply->length_field);
    } else if (has_content(reply) && !reply->request->legacy) {
        reply->chunked = true;
        buf_add_text(&reply->head, "Transfer-Encoding: chunked\r\n");
    }
    end_head(reply);
}

static void write_piece(const struct reply *reply, struct reader piece)
{
    AUTO_BUF struct buf chunk = {0};

    if (!reply->chunked || piece.left == 0) {
        stream_write(reply->stream, piece.next, piece.left);
        return;
    }
    buf_printf(&chunk, "%zx\r\n", piece.left);
    buf_add(&chunk, piece.next, piece.left);
    buf_add_text(&chunk, "\r\n");
    stream_write(reply->stream, chunk.data, chunk.length);
}

void reply_write_body(struct reply *reply, const void *bytes, size_t count)
{
    write_piece(reply, scrub_feed(&reply->scrub, bytes, count));
}

void reply_write_end(struct reply *reply)
{
    static const char last_chunk[] = "0\r\n\r\n";

    write_piece(reply, scrub_finish(&reply->scrub));
    if (reply->chunked)
        stream_write(reply->stream, last_chunk, sizeof last_chunk - 1);
}

static const char *phrase_of(int status)
{
    switch (status) {
    case 200:
        return "OK";
    case 400:
        return "Bad Request";
    case 403:
        return "Forbidden";
    case 413:
        return "Content Too Large";
    case 502:
        return "Bad Gateway";
    case 504:
        return "Gateway Timeout";
    default:
        return "Sandbox";
    }
}

void reply_write_own(struct reply *reply, int status, const char *content_type, const void *body,
                     size_t length)
{
    reply->status = status;
    buf_clear(&reply->head);
    buf_printf(&reply->head, "HTTP/1.1 %d %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\n",
               status, phrase_of(status), content_type, length);
    end_head(reply);
    if (has_content(reply))
        stream_write(reply->stream, body, length);
}

void reply_write_notice(struct reply *reply, int status, const char *text, bool as_json)
{
    AUTO_FREE char *line = xasprintf("claude-sandbox: %s\n", text);

    if (!as_json) {
        reply_write_own(reply, status, "text/plain; charset=utf-8", line, strlen(line));
        return;
    }
    AUTO_JSON cJSON *json = cJSON_CreateObject();
    json_set_text(json, "type", "error");
    cJSON *error = json_set(json, "error", cJSON_CreateObject());
    json_set_text(error, "type", status < 500 ? "permission_error" : "api_error");
    json_set_text(error, "message", text_trim(line));
    AUTO_FREE char *body = json_print(json);
    reply_write_own(reply, status, "application/json", body, strlen(body));
}

void reply_free(struct reply *reply)
{
    scrub_free(&reply->scrub);
    buf_free(&reply->head);
    free(TAKE(reply->length_field));
}
