/* A client of the Engine API, here or elsewhere. These calls wait; engine/async.h has others. */
#ifndef ENGINE_ENGINE_H
#define ENGINE_ENGINE_H

#include "base/buf.h"
#include "base/error.h"
#include "base/json.h"
#include "base/strv.h"

struct engine {
    char *address;        /* the same in every run: a socket's path, ssh://... or tcp://... */
    char *socket_path;    /* where to connect: for the last two, a private socket of this run's */
    int lifeline;         /* keeps that private socket served, in a forked child too; else -1 */
    bool on_this_machine; /* as far as the address tells: a Unix socket, or TCP on loopback */
    int timeout_s;        /* of a call that shows no progress; its owner may change it */
    bool interruptible;   /* see engine/interruption.h */
    int api_minor;        /* the negotiated version is 1.this */
    const struct engine_driver *driver;
    void *curl;
    struct engine_async *async; /* while it is attached to an event loop */
};

/* The docker CLI's --tls, --tlsverify, --tlscacert, --tlscert and --tlskey. */
struct engine_tls {
    bool wanted;
    bool verifies;
    char *ca_file;
    char *certificate_file;
    char *key_file;
};

/* Any pointer may be NULL. */
struct engine_choice {
    const char *host; /* the docker CLI's -H and --context */
    const char *context;
    struct engine_tls tls;
    /* Where ssh must not come from, besides the repository that we are in. */
    const struct strv *untrusted;
};

/* Finds the address as the docker CLI would. The caller frees it. */
char *engine_locate(const struct engine_choice *choice, struct error *error);
/* `choice` may be NULL. It may fork, and ssh may ask the user something, so call it early. */
struct engine *engine_connect(const struct engine_choice *choice, struct error *error);
/* Another client of the same engine, for another thread. It never asks the user anything. */
struct engine *engine_duplicate(const struct engine *engine);
void engine_free(struct engine *engine);

struct engine_request {
    const char *method;
    const char *path; /* after the version */
    const cJSON *json;
    const struct buf *tar;
    const char *header;         /* one more, or NULL */
    struct strv *reply_headers; /* receives them for engine_header(), unless it is NULL */
    /* For a long job's stream of JSON messages. Returns false to give up. */
    bool (*on_progress)(void *context, const cJSON *message);
    void *context;
};

/*
 * `reply` may be NULL; otherwise the caller frees it. A refusal sets error->code to ENOENT (404)
 * or EEXIST (409), and the text to the engine's own. No answer is ENOTCONN.
 */
int engine_call(struct engine *engine, const struct engine_request *request, cJSON **reply,
                struct error *error);
/* The value of one of a request's `reply_headers`, or NULL. */
const char *engine_header(const struct strv *headers, const char *name);
/*
 * POSTs, and returns the connection at the start of the reply's body. The caller closes it. `json`
 * may be NULL.
 */
int engine_open_stream(const struct engine *engine, const char *path, const cJSON *json,
                       bool upgrade, struct error *error);
/* Appends "?name=value" or "&name=value" to a path, unless the value is NULL. */
void engine_query(struct buf *path, const char *name, const char *value);

#endif
