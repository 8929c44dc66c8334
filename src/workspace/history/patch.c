/*
 * The bytes are the sandbox's, and so are the names. Git therefore sees only numbered plain files,
 * in a folder that is no repository and with none of the user's settings: no .gitattributes can
 * hide a change or choose a driver, and no path reaches its arguments.
 */
#include "workspace/history/patch.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "workspace/git/command.h"
#include "workspace/git/index.h"
#include "workspace/history/scratch.h"

static int add_file(const struct replica *scratch, const char *side, size_t number,
                    const struct buf *bytes, struct error *error)
{
    AUTO_FREE char *name = xasprintf("%s/%zu", side, number);

    if (replica_write(scratch, name, bytes) < 0)
        return error_errno(error, "cannot write in %s", scratch->path);
    return 0;
}

static int run_git(const struct replica *scratch, const char *const *arguments, struct buf *output,
                   struct error *error)
{
    const struct git_call call = {
        .git_dir = "/dev/null",
        .work_tree = scratch->path,
        .output = output,
        .timeout_ms = SCRATCH_PATIENCE_MS,
    };

    return git_run(&call, arguments, error);
}

/* No line of a file can pass for a header, as git puts a mark before each. */
static void share_out(const struct buf *output, struct patch *patches, size_t count)
{
    const char *line = buf_text(output), *const end = line + output->length;
    struct patch *patch = NULL;
    const char *index = NULL;

    for (const char *next; line < end; line = next) {
        const char *number = text_after(line, "diff --git a/a/");

        next = memchr(line, '\n', (size_t)(end - line));
        next = next ? next + 1 : end;
        if (number) {
            const size_t which = strtoul(number, NULL, 10);
            patch = which < count ? &patches[which] : NULL;
        } else if (text_starts(line, "index ")) {
            index = line;
        } else if (patch && index && text_starts(line, "GIT binary patch")) {
            /* `git apply` checks a binary patch against the hashes. */
            patch->is_binary = true;
            buf_printf(&patch->hunks, "index %.*s\nGIT binary patch\n",
                       (int)strcspn(index + strlen("index "), " \n"), index + strlen("index "));
        } else if (patch && (patch->hunks.length > 0 || text_starts(line, "@@"))) {
            buf_add(&patch->hunks, line, (size_t)(next - line));
        }
    }
}

int patch_compare(const struct history *history, struct patch *patches, size_t count,
                  struct error *error)
{
    AUTO_SCRATCH struct replica scratch = {0};
    AUTO_BUF struct buf output = {0};

    for (size_t i = 0; i < count; i++) {
        if (patches[i].before.length + patches[i].after.length == 0)
            continue;
        if ((!scratch.path && scratch_make(history, &scratch, error) < 0) ||
            add_file(&scratch, "a", i, &patches[i].before, error) < 0 ||
            add_file(&scratch, "b", i, &patches[i].after, error) < 0)
            return -1;
    }
    if (!scratch.path)
        return 0;
    const int status = run_git(&scratch,
                               WORDS("diff", "--no-index", "--no-ext-diff", "--no-textconv",
                                     "--no-renames", "--binary", "a", "b"),
                               &output, error);
    if (status != (output.length > 0))
        return status == 0 ? error_set(error, "git diff contradicts itself") : -1;
    share_out(&output, patches, count);
    return 0;
}

bool patch_merge(const struct history *history, const struct patch *patch, const struct buf *ours,
                 struct buf *merged)
{
    AUTO_SCRATCH struct replica scratch = {0};
    struct error ignored;

    return scratch_make(history, &scratch, &ignored) == 0 &&
           add_file(&scratch, "a", 0, ours, &ignored) == 0 &&
           add_file(&scratch, "a", 1, &patch->before, &ignored) == 0 &&
           add_file(&scratch, "a", 2, &patch->after, &ignored) == 0 &&
           run_git(&scratch, WORDS("merge-file", "--stdout", "a/0", "a/1", "a/2"), merged,
                   &ignored) == 0;
}

static bool needs_quoting(unsigned char byte)
{
    return byte < ' ' || byte > '~' || byte == '"' || byte == '\\';
}

/* As git quotes a name. */
static char *quote(const char *side, const char *path)
{
    AUTO_BUF struct buf text = {0};

    for (const unsigned char *at = (const unsigned char *)path; *at; at++) {
        if (needs_quoting(*at))
            buf_printf(&text, "\\%03o", *at);
        else
            buf_add_char(&text, (char)*at);
    }
    const char *mark = text.length == strlen(path) ? "" : "\"";
    return xasprintf("%s%s/%s%s", mark, side, buf_text(&text), mark);
}

void patch_add_header(struct buf *out, const char *path, mode_t before, mode_t after,
                      const struct patch *patch)
{
    AUTO_FREE char *old = quote("a", path);
    AUTO_FREE char *new = quote("b", path);
    const char *end = strchr(path, ' ') ? "\t" : "";

    buf_printf(out, "diff --git %s %s\n", old, new);
    if (!before || !after)
        buf_printf(out, "%s file mode %s\n", before ? "deleted" : "new",
                   git_mode_text(before | after));
    else if (!text_equal(git_mode_text(before), git_mode_text(after)))
        buf_printf(out, "old mode %s\nnew mode %s\n", git_mode_text(before), git_mode_text(after));
    if (patch->hunks.length > 0 && !patch->is_binary)
        buf_printf(out, "--- %s%s\n+++ %s%s\n", before ? old : "/dev/null", before ? end : "",
                   after ? new : "/dev/null", after ? end : "");
}

void patch_free(struct patch *patch)
{
    buf_free(&patch->before);
    buf_free(&patch->after);
    buf_free(&patch->hunks);
    *patch = (struct patch){0};
}
