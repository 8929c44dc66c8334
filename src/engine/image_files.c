#include "engine/image_files.h"

#include <errno.h>
#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "engine/container.h"

/* The engine gives a mode as Go has it, with the file's type in the high bits. */
#define MODE_FOLDER (INT64_C(1) << 31)
#define MODE_LINK (INT64_C(1) << 27)
#define MODE_EXECUTABLE 0111

int image_files_open_with(struct image_files *files, const char *image, cJSON *mounts,
                          struct error *error)
{
    AUTO_JSON cJSON *body = cJSON_CreateObject(), *reply = NULL;
    cJSON *host = json_set(body, "HostConfig", cJSON_CreateObject());

    json_set_text(body, "Image", image);
    json_set_texts(body, "Entrypoint", WORDS("/never-started"));
    json_set_text(host, "NetworkMode", "none");
    if (mounts)
        json_set(host, "Mounts", mounts);
    const struct engine_request request = {
        .method = "POST", .path = "/containers/create", .json = body};
    if (engine_call(files->engine, &request, &reply, error) < 0)
        return -1;
    alloc_replace(&files->container, json_text(reply, "Id"));
    return files->container ? 0 : error_set(error, "the engine did not name the new container");
}

int image_files_open(struct image_files *files, const char *image, struct error *error)
{
    return image_files_open_with(files, image, NULL, error);
}

/* Podman writes base64 in the alphabet for URLs, and Docker in the usual one. */
static cJSON *decode_status(const char *header)
{
    AUTO_FREE char *encoded = xstrdup(header);
    const size_t length = strlen(encoded);
    AUTO_FREE unsigned char *json = xcalloc(length + 1, 1);

    for (char *next = encoded; (next = strpbrk(next, "-_"));)
        *next = *next == '-' ? '+' : '/';
    if (EVP_DecodeBlock(json, (const unsigned char *)encoded, (int)length) < 0)
        return NULL;
    return cJSON_Parse((const char *)json);
}

/* As lstat(), but a link's target comes resolved in full. ENOENT is a missing file. */
static cJSON *status_of(const struct image_files *files, const char *path, struct error *error)
{
    AUTO_BUF struct buf query = {0};
    AUTO_STRV struct strv headers = {0};

    buf_printf(&query, "/containers/%s/archive", files->container);
    engine_query(&query, "path", path);
    const struct engine_request request = {
        .method = "HEAD", .path = query.data, .reply_headers = &headers};
    if (engine_call(files->engine, &request, NULL, error) < 0)
        return NULL;
    const char *header = engine_header(&headers, "X-Docker-Container-Path-Stat");
    cJSON *status = header ? decode_status(header) : NULL;
    if (!status)
        error_set(error, "the engine does not describe %s", path);
    return status;
}

/* A path through a file, or links in a circle, get the same refusal as a fault of the engine's. */
static bool answers(const struct image_files *files)
{
    struct error ignored;
    AUTO_JSON cJSON *root = status_of(files, "/", &ignored);

    return root != NULL;
}

int image_files_find_program(const struct image_files *files, const char *path, char **real,
                             struct error *error)
{
    AUTO_JSON cJSON *named = status_of(files, path, error);
    const char *target = json_text(named, "linkTarget");
    const bool is_link = json_integer(named, "mode") & MODE_LINK;
    AUTO_JSON cJSON *followed = is_link ? status_of(files, target, error) : NULL;
    const cJSON *status = is_link ? followed : named;

    if (real && named)
        *real = xstrdup(text_is_empty(target) ? path : target);
    if (!status)
        return error->code == ENOENT || answers(files) ? 0 : -1;
    const int64_t mode = json_integer(status, "mode");
    return !(mode & (MODE_FOLDER | MODE_LINK)) && (mode & MODE_EXECUTABLE);
}

int image_files_is_link(const struct image_files *files, const char *path, struct error *error)
{
    AUTO_JSON cJSON *status = status_of(files, path, error);

    return status ? (json_integer(status, "mode") & MODE_LINK) != 0 : -1;
}

void image_files_close(struct image_files *files)
{
    struct error ignored;

    if (files->container)
        container_remove(files->engine, files->container, &ignored);
    free(TAKE(files->container));
}
