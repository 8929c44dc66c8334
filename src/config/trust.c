#include "config/trust.h"

#include <fcntl.h>
#include <string.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "config/clean.h"

enum {
    TRUST_FORMAT = 1
};

static char *record_path(const char *root)
{
    AUTO_FREE char *name = xasprintf("trust/%s.json", digest_sha256(root, strlen(root)).hex);

    return path_state(name);
}

static void list_named_files(const struct config_document *document, struct strv *files)
{
    for (const struct setting *setting = settings; setting->key; setting++) {
        if (setting->clean != clean_file)
            continue;
        AUTO_JSON cJSON *value = setting_show(setting, document->alone);
        if (cJSON_IsString(value))
            strv_add(files, value->valuestring);
        json_get_texts(value, files);
    }
}

/* {"path in the repository": "SHA-256", ...} */
static cJSON *fingerprint(const struct config_document *document, struct error *error)
{
    AUTO_JSON cJSON *hashes = cJSON_CreateObject();
    AUTO_STRV struct strv files = {0};
    AUTO_CLOSE int root = open(document->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);

    json_set_text(hashes, CONFIG_REPOSITORY_FILE,
                  digest_sha256(buf_text(&document->text), document->text.length).hex);
    list_named_files(document, &files);
    STRV_FOREACH(file, &files) {
        AUTO_BUF struct buf contents = {0};
        const char *inner = path_below(file, document->folder);

        if (!inner || json_get(hashes, inner))
            continue;
        if (file_read_beneath(root, inner, &contents) < 0) {
            error_errno(error, "cannot read %s (links are not followed)", file);
            return NULL;
        }
        json_set_text(hashes, inner, digest_sha256(buf_text(&contents), contents.length).hex);
    }
    return TAKE(hashes);
}

bool trust_holds(const struct config_document *document)
{
    AUTO_FREE char *path = record_path(document->folder);
    AUTO_BUF struct buf text = {0};
    struct error ignored;

    if (file_read(path, &text, &ignored) < 0)
        return false;
    AUTO_JSON cJSON *record = cJSON_Parse(buf_text(&text));
    AUTO_JSON cJSON *hashes = fingerprint(document, &ignored);
    return json_integer(record, "format") == TRUST_FORMAT &&
           cJSON_Compare(json_get(record, "sha256"), hashes, true);
}

int trust_grant(const struct config_document *document, struct error *error)
{
    AUTO_FREE char *path = record_path(document->folder);
    AUTO_FREE char *folder = path_parent(path);
    AUTO_JSON cJSON *record = cJSON_CreateObject();
    cJSON *hashes = fingerprint(document, error);

    if (!hashes)
        return -1;
    json_set_integer(record, "format", TRUST_FORMAT);
    json_set_text(record, "repository", document->folder);
    json_set(record, "sha256", hashes);
    AUTO_FREE char *text = json_print(record);
    if (file_make_folders(folder, 0700, error) < 0)
        return -1;
    return file_write(path, text, strlen(text), 0600, error);
}

int trust_revoke(const char *root, struct error *error)
{
    AUTO_FREE char *path = record_path(root);

    return file_remove(path, error);
}
