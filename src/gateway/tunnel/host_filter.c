#include "gateway/tunnel/host_filter.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "gateway/parse/tls_hello.h"

struct host_filter host_filter_start(const char *host, uint16_t port)
{
    struct host_filter filter = {.state = FILTER_OPEN, .host = host};

    if (port == PORT_HTTPS)
        filter.state = FILTER_HELLO;
    else if (port == PORT_HTTP)
        filter.state = FILTER_HEAD;
    return filter;
}

static void refuse_name(struct host_filter *filter, const char *what, const char *name)
{
    filter->mismatch = !text_is_empty(name);
    filter->refusal = filter->mismatch
                          ? xasprintf("the %s is %.253s, not %s", what, name, filter->host)
                          : xasprintf("the %s is missing", what);
}

static void pass_hello(struct host_filter *filter, const struct reader *input)
{
    char name[HOST_NAME_SIZE];
    const enum parse_result result = tls_hello_parse(input->next, input->left, name);

    if (result == PARSE_INVALID)
        filter->refusal = xstrdup("this is not a TLS hello");
    else if (result == PARSE_COMPLETE && !text_equal(name, filter->host))
        refuse_name(filter, "TLS server name", name);
    else if (result == PARSE_COMPLETE)
        filter->state = FILTER_OPEN;
}

/*
 * Text or binary, whole or in parts, perhaps compressed; close, ping or pong. A server that has not
 * upgraded takes none of these for the start of a request, or for white space before one.
 */
static bool starts_frame(uint8_t byte)
{
    return byte && strchr("\x01\x02\x81\x82\xc1\xc2\x88\x89\x8a", byte);
}

static void pass_head(struct host_filter *filter, struct reader *input)
{
    struct http_request request;

    if (filter->websocket && starts_frame(input->next[0])) {
        filter->state = FILTER_OPEN;
        return;
    }
    const enum parse_result result =
        http_parse_request((const char *)input->next, input->left, &request);
    if (result == PARSE_INVALID) {
        filter->refusal = xstrdup(request.problem);
    } else if (result == PARSE_COMPLETE && !http_names_host(&request, filter->host, PORT_HTTP)) {
        refuse_name(filter, "Host header", http_field(&request, "Host"));
    } else if (result == PARSE_COMPLETE) {
        reader_bytes(input, request.size);
        filter->body = http_body_start(&request);
        filter->websocket = http_field_has(&request, "Upgrade", "websocket");
        filter->state = FILTER_BODY;
    }
    http_request_free(&request);
}

static void pass_body(struct host_filter *filter, struct reader *input)
{
    struct reader piece;
    const enum parse_result result = http_body_next(&filter->body, input, &piece);

    if (result == PARSE_INVALID)
        filter->refusal = xstrdup("the chunked body is malformed");
    else if (result == PARSE_COMPLETE)
        filter->state = FILTER_HEAD;
}

size_t host_filter_pass(struct host_filter *filter, const char *bytes, size_t count)
{
    struct reader input = reader_over(bytes, count);

    while (input.left > 0 && !filter->refusal) {
        const size_t left = input.left;
        const unsigned state = filter->state;

        if (state == FILTER_OPEN)
            return count;
        if (state == FILTER_HELLO)
            pass_hello(filter, &input);
        else if (state == FILTER_HEAD)
            pass_head(filter, &input);
        else
            pass_body(filter, &input);
        if (input.left == left && filter->state == state)
            break;
    }
    return filter->refusal ? 0 : count - input.left;
}

void host_filter_free(struct host_filter *filter)
{
    free(TAKE(filter->refusal));
}
