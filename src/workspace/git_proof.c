#include "workspace/git_proof.h"

#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "workspace/git_refs.h"

#define HISTORY_LIMIT "--max-count=50000"
#define BATCH_BYTES_MAX ((size_t)32 << 20)

enum {
    BATCH_OBJECTS_MAX = 2000
};

static bool has_name(const char *name, const char *type, const uint8_t *bytes, size_t size,
                     bool sha256)
{
    AUTO_BUF struct buf object = {.max = BATCH_BYTES_MAX};
    unsigned char hash[EVP_MAX_MD_SIZE];
    char hex[2 * EVP_MAX_MD_SIZE + 1] = "";
    unsigned length = 0;

    buf_printf(&object, "%s %zu", type, size);
    buf_add_char(&object, '\0');
    buf_add(&object, bytes, size);
    if (EVP_Digest(object.data, object.length, hash, &length, sha256 ? EVP_sha256() : EVP_sha1(),
                   NULL))
        text_hex(hex, hash, length);
    return text_equal(hex, name);
}

/* Takes one answer of `git cat-file --batch`: "NAME TYPE SIZE", the contents, an empty line. */
static bool read_genuine(struct reader *answers, bool sha256)
{
    AUTO_STRV struct strv fields = {0};
    const uint8_t *end = memchr(answers->next, '\n', answers->left);

    if (!end)
        return false;
    const size_t length = (size_t)(end - answers->next);
    AUTO_FREE char *header = xstrndup((const char *)reader_bytes(answers, length + 1), length);
    if (text_ends(header, " missing")) /* which cannot vouch for anything */
        return true;
    strv_split(&fields, header, " ");
    if (fields.count != 3)
        return false;
    const size_t size = strtoul(fields.items[2], NULL, 10);
    const uint8_t *bytes = reader_bytes(answers, size);
    reader_u8(answers);
    return !answers->failed && has_name(fields.items[0], fields.items[1], bytes, size, sha256);
}

/* `names` has a line for each object. */
static bool are_genuine(struct git_view *view, const struct buf *names)
{
    AUTO_BUF struct buf output = {.max = BATCH_BYTES_MAX};
    struct error ignored;

    if (git_view_run(view, names, &output, WORDS("cat-file", "--batch"), &ignored) != 0)
        return false;
    for (struct reader answers = reader_over(output.data, output.length); answers.left > 0;) {
        if (!read_genuine(&answers, view->baseline->sha256))
            return false;
    }
    return true;
}

static void list_history(struct git_proof *proof, struct git_view *view)
{
    AUTO_BUF struct buf tips = {0}, commits = {0};
    struct error ignored;

    STRV_FOREACH(ref, &view->baseline->refs) {
        if (text_starts(ref, "refs/tags/"))
            strv_add(&proof->history, git_refs_object(ref));
    }
    git_view_list_launch(view, "", &tips);
    git_view_run(view, &tips, &commits,
                 WORDS("rev-list", HISTORY_LIMIT, "--ignore-missing", "--stdin"), &ignored);
    strv_split(&proof->history, buf_text(&commits), "\n");
}

bool git_proof_of_history(struct git_proof *proof, struct git_view *view, const char *commit)
{
    size_t place = 0;

    if (proof->history.count == 0)
        list_history(proof, view);
    while (place < proof->history.count && !text_equal(proof->history.items[place], commit))
        place++;
    if (place == proof->history.count)
        return false;
    while (proof->proven < place) {
        AUTO_BUF struct buf names = {0};
        size_t next = proof->proven;

        for (; next < place && next - proof->proven < BATCH_OBJECTS_MAX; next++)
            buf_printf(&names, "%s\n", proof->history.items[next]);
        if (!are_genuine(view, &names))
            return false;
        proof->proven = next;
    }
    return true;
}

bool git_proof_of_path(struct git_view *view, const char *const *commits, const char *path)
{
    AUTO_BUF struct buf names = {0};

    for (; *commits; commits++) {
        buf_printf(&names, "%s\n%s:\n%s:%s\n", *commits, *commits, *commits, path);
        for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
            buf_printf(&names, "%s:%.*s\n", *commits, (int)(slash - path), path);
    }
    return !strpbrk(path, "\r\n") && are_genuine(view, &names);
}

void git_proof_free(struct git_proof *proof)
{
    strv_free(&proof->history);
}
