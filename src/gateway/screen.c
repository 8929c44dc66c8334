#include "gateway/screen.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "gateway/tls_hello.h"

struct screen screen_start(const char *host, uint16_t port)
{
    struct screen screen = {.state = SCREEN_OPEN, .host = host};

    if (port == PORT_HTTPS)
        screen.state = SCREEN_HELLO;
    else if (port == PORT_HTTP)
        screen.state = SCREEN_HEAD;
    return screen;
}

static void refuse_name(struct screen *screen, const char *what, const char *name)
{
    screen->mismatch = !text_is_empty(name);
    screen->refusal = screen->mismatch
                          ? xasprintf("the %s is %.253s, not %s", what, name, screen->host)
                          : xasprintf("the %s is missing", what);
}

static void pass_hello(struct screen *screen, const struct reader *input)
{
    char name[HOST_NAME_SIZE];
    const enum parse_result result = tls_hello_parse(input->next, input->left, name);

    if (result == PARSE_INVALID)
        screen->refusal = xstrdup("this is not a TLS hello");
    else if (result == PARSE_COMPLETE && !text_equal(name, screen->host))
        refuse_name(screen, "TLS server name", name);
    else if (result == PARSE_COMPLETE)
        screen->state = SCREEN_OPEN;
}

/*
 * Text or binary, whole or in parts, perhaps compressed; close, ping or pong. A server that has not
 * upgraded takes none of these for the start of a request, or for white space before one.
 */
static bool starts_frame(uint8_t byte)
{
    return byte && strchr("\x01\x02\x81\x82\xc1\xc2\x88\x89\x8a", byte);
}

static void pass_head(struct screen *screen, struct reader *input)
{
    struct http_request request;

    if (screen->websocket && starts_frame(input->next[0])) {
        screen->state = SCREEN_OPEN;
        return;
    }
    const enum parse_result result =
        http_parse_request((const char *)input->next, input->left, &request);
    if (result == PARSE_INVALID) {
        screen->refusal = xstrdup(request.problem);
    } else if (result == PARSE_COMPLETE && !http_names_host(&request, screen->host, PORT_HTTP)) {
        refuse_name(screen, "Host header", http_field(&request, "Host"));
    } else if (result == PARSE_COMPLETE) {
        reader_bytes(input, request.size);
        screen->body = http_body_start(&request);
        screen->websocket = http_field_has(&request, "Upgrade", "websocket");
        screen->state = SCREEN_BODY;
    }
    http_request_free(&request);
}

static void pass_body(struct screen *screen, struct reader *input)
{
    struct reader piece;
    const enum parse_result result = http_body_next(&screen->body, input, &piece);

    if (result == PARSE_INVALID)
        screen->refusal = xstrdup("the chunked body is malformed");
    else if (result == PARSE_COMPLETE)
        screen->state = SCREEN_HEAD;
}

size_t screen_pass(struct screen *screen, const char *bytes, size_t count)
{
    struct reader input = reader_over(bytes, count);

    while (input.left > 0 && !screen->refusal) {
        const size_t left = input.left;
        const unsigned state = screen->state;

        if (state == SCREEN_OPEN)
            return count;
        if (state == SCREEN_HELLO)
            pass_hello(screen, &input);
        else if (state == SCREEN_HEAD)
            pass_head(screen, &input);
        else
            pass_body(screen, &input);
        if (input.left == left && screen->state == state)
            break;
    }
    return screen->refusal ? 0 : count - input.left;
}

void screen_free(struct screen *screen)
{
    free(TAKE(screen->refusal));
}
