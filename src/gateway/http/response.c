#include "gateway/http/response.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

static bool has_content(const struct http_response *response)
{
    return !text_equal(response->request->method, "HEAD") && response->status != 204 &&
           response->status != 304;
}

static bool take_status(struct http_response *response, const char *line)
{
    const char *code = strchr(line, ' ');

    if (!text_starts(line, "HTTP/") || !code || strspn(code + 1, "0123456789") != 3)
        return false;
    response->status = (int)strtol(code, NULL, 10);
    response->head.max = HTTP_RESPONSE_HEAD_MAX;
    buf_printf(&response->head, "HTTP/1.1%s%s\r\n", code, code[4] ? "" : " ");
    return true;
}

static void take_field(struct http_response *response, const char *line)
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

    response->recoded |= http_name_in(name, WORDS("Transfer-Encoding"));
    if (http_name_in(name, WORDS("Content-Length")))
        alloc_replace(&response->length_field, line);
    else if (!http_name_in(name, dropped))
        buf_printf(&response->head, "%s\r\n", line);
}

bool http_response_take_header(struct http_response *response, const char *line, size_t length)
{
    AUTO_FREE char *text = xstrndup(line, length);

    text[strcspn(text, "\r\n")] = '\0';
    if (response->head.length == 0)
        return take_status(response, text);
    if (*text)
        take_field(response, text);
    else if (response->status >= 200)
        response->head_read = true;
    else /* an interim reply; the real one follows */
        buf_clear(&response->head);
    return !response->head.overflowed && response->status != 101;
}

static void end_head(struct http_response *response)
{
    response->closes |= !response->request->keep_alive;
    buf_add_text(&response->head, response->closes ? "Connection: close\r\n\r\n" : "\r\n");
    response->begun = true;
    reply_scan_head(response->scan, buf_text(&response->head));
    tls_stream_write(response->stream, response->head.data, response->head.length);
    buf_free(&response->head);
}

void http_response_write_head(struct http_response *response)
{
    response->head.max = 0;
    secret_mask_all(&response->mask, response->head.data, response->head.length);
    if (response->length_field && !response->recoded) {
        buf_printf(&response->head, "%s\r\n", response->length_field);
    } else if (has_content(response) && !response->request->legacy) {
        response->chunked = true;
        buf_add_text(&response->head, "Transfer-Encoding: chunked\r\n");
    }
    end_head(response);
}

static void write_piece(const struct http_response *response, struct reader piece)
{
    AUTO_BUF struct buf chunk = {0};

    reply_scan_feed(response->scan, piece.next, piece.left);
    if (!response->chunked || piece.left == 0) {
        tls_stream_write(response->stream, piece.next, piece.left);
        return;
    }
    buf_printf(&chunk, "%zx\r\n", piece.left);
    buf_add(&chunk, piece.next, piece.left);
    buf_add_text(&chunk, "\r\n");
    tls_stream_write(response->stream, chunk.data, chunk.length);
}

void http_response_write_body(struct http_response *response, const void *bytes, size_t count)
{
    write_piece(response, secret_mask_feed(&response->mask, bytes, count));
}

void http_response_write_end(struct http_response *response)
{
    static const char last_chunk[] = "0\r\n\r\n";

    write_piece(response, secret_mask_finish(&response->mask));
    reply_scan_end(response->scan);
    if (response->chunked)
        tls_stream_write(response->stream, last_chunk, sizeof last_chunk - 1);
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

void http_response_write_own(struct http_response *response, int status, const char *content_type,
                             const void *body, size_t length)
{
    response->status = status;
    buf_clear(&response->head);
    buf_printf(&response->head, "HTTP/1.1 %d %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\n",
               status, phrase_of(status), content_type, length);
    end_head(response);
    if (has_content(response))
        write_piece(response, reader_over(body, length));
}

void http_response_write_notice(struct http_response *response, int status, const char *text,
                                const struct provider *provider)
{
    AUTO_FREE char *line = xasprintf("claude-sandbox: %s\n", text);

    if (!provider) {
        http_response_write_own(response, status, "text/plain; charset=utf-8", line, strlen(line));
        return;
    }
    AUTO_FREE char *body = provider->format_error(status, text_trim(line));
    http_response_write_own(response, status, "application/json", body, strlen(body));
}

void http_response_free(struct http_response *response)
{
    secret_mask_free(&response->mask);
    reply_scan_free(TAKE(response->scan));
    buf_free(&response->head);
    free(TAKE(response->length_field));
}
