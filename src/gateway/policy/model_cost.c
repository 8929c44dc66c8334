#include "gateway/policy/model_cost.h"

#include <sys/param.h>

#include "base/text.h"
#include "base/units.h"

/* Each errs on the high side for honest work, so that hanging up is no way to spend unseen. */
enum {
    BYTES_PER_TOKEN = 3,
    TOKENS_PER_SECOND = 100,
    IMAGE_TOKENS = 5000, /* the API scales an image down to fewer */
    DOCUMENT_TOKENS = 200000,
    TOOL_USE_TOKENS = 1000, /* the API's own words on how to call a tool */
    API_TOOL_TOKENS = 5000,
    SERVER_CALLS_MAX = 10, /* after which the API pauses the turn */
    PROMPT_TOKENS_MAX = 1000000,
    OUTPUT_TOKENS_MAX = 128000,
};

/* In a message, or in a tool's result there. Anywhere else, the model may read it as text. */
static bool is_attachment(const struct json_scan *scan)
{
    return json_scan_is_at(scan, WORDS("messages", "[", "content", "[", "source", "data")) ||
           json_scan_is_at(
               scan, WORDS("messages", "[", "content", "[", "content", "[", "source", "data"));
}

/* A key may come twice, and the API keep either value; the dearer one counts. */
void model_cost_visit(struct model_request *request, const struct json_scan *scan, const char *text)
{
    int64_t count;

    if (json_scan_is_at(scan, WORDS("max_tokens"))) {
        if (!units_parse_count(scan->text, OUTPUT_TOKENS_MAX, &count))
            count = OUTPUT_TOKENS_MAX;
        request->max_tokens = MAX(request->max_tokens, MAX(count, 1));
    } else if (json_scan_is_at(scan, WORDS("stream"))) {
        request->streams = true;
        request->waits_whole |= !text_equal(scan->text, "true");
    } else if (text_equal(scan->path[0], "tools")) {
        request->has_tools = true;
        request->api_tools += text && !text_equal(text, "custom") &&
                              json_scan_is_at(scan, WORDS("tools", "[", "type"));
    } else if (text_equal(scan->path[scan->depth - 1], "type")) {
        request->has_document |= text_equal(text, "document");
        request->images += text_equal(text, "image"); /* which may be only named, by a URL */
    } else if (text && is_attachment(scan)) {
        request->images_size += (int64_t)scan->full_length;
    }
}

static int64_t output_ceiling(const struct model_request *request)
{
    return request->max_tokens ? request->max_tokens : OUTPUT_TOKENS_MAX;
}

/* A document's size says little: it can be compressed, or only named. */
static int64_t guess_prompt(const struct model_request *request, int64_t bytes_per_token,
                            int64_t document_tokens)
{
    const int64_t spelt = request->has_document
                              ? MAX(request->size / bytes_per_token, document_tokens)
                              : (request->size - request->images_size) / bytes_per_token;
    const int64_t added = request->images * IMAGE_TOKENS + request->api_tools * API_TOOL_TOKENS +
                          (request->has_tools ? TOOL_USE_TOKENS : 0);

    return MIN(spelt + added, PROMPT_TOKENS_MAX);
}

static int64_t prompt_of(const struct usage *usage)
{
    return usage_total(usage) - usage->of[USAGE_OUTPUT];
}

int64_t model_cost_ceiling(const struct model_request *request, const struct model_reply *reply)
{
    const int64_t prompt =
        reply->has_prompt ? prompt_of(&reply->usage) : guess_prompt(request, 1, PROMPT_TOKENS_MAX);

    return prompt * (1 + reply->server_calls) + output_ceiling(request);
}

/* Only a stream tells the model that its reader has left; otherwise it may go on to the end. */
static bool has_stopped(const struct model_request *request, const struct model_reply *reply)
{
    return reply->is_readable || (request->streams && !request->waits_whole);
}

static int64_t guess_server_calls(const struct model_request *request,
                                  const struct model_reply *reply)
{
    return request->api_tools > 0 && !has_stopped(request, reply) ? SERVER_CALLS_MAX
                                                                  : reply->server_calls;
}

/* A stream need not show the model's thinking, so its time counts as well as its text. */
static int64_t guess_output(const struct model_request *request, const struct model_reply *reply,
                            int64_t elapsed_ms)
{
    const int64_t written = howmany(reply->content_size, BYTES_PER_TOKEN);
    const int64_t unseen =
        has_stopped(request, reply) ? elapsed_ms * TOKENS_PER_SECOND / 1000 : INT64_MAX;

    return MAX(written, MIN(unseen, output_ceiling(request)));
}

struct usage_list model_cost_settle(const struct model_request *request,
                                    const struct model_reply *reply, int64_t elapsed_ms)
{
    const struct usage_list told = model_reply_usage(reply);
    struct usage_list guessed = {{reply->usage}, 1};
    struct usage *usage = guessed.items;

    if (reply->is_final)
        return told;
    usage->estimated = true;
    if (!reply->has_prompt)
        usage->of[USAGE_INPUT] = guess_prompt(request, BYTES_PER_TOKEN, DOCUMENT_TOKENS);
    usage->of[USAGE_INPUT] += prompt_of(usage) * guess_server_calls(request, reply);
    usage->of[USAGE_OUTPUT] =
        MAX(usage->of[USAGE_OUTPUT], guess_output(request, reply, elapsed_ms));
    usage->of[USAGE_INPUT] += MAX(0, usage_list_total(&told) - usage_total(usage));
    return guessed;
}
