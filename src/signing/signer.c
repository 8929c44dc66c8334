#include "signing/signer.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "session/reach.h"

#define LITERAL_KEY "key::"

enum {
    KEY_COMMAND_MS = 10000,
    OUTPUT_MAX = 16 << 10,
    COMPLAINT_MAX = 200,
};

/* The first word is looked up here, so that the file that is checked is the one that runs. */
static int add_program(struct strv *argv, const struct session *session, const char *word,
                       struct error *error)
{
    char *added = strchr(word, '/')  ? path_expand(session->project->work_tree, word)
                  : argv->count == 0 ? reach_find_safe_program(session, word, error)
                                     : xstrdup(word);

    if (!added)
        return -1;
    strv_add_owned(argv, added);
    return *added == '/' ? reach_check_program(session, added, error) : 0;
}

static char *default_ssh_key(const struct session *session, struct error *error)
{
    const char *command = session->project->git_signer.key_command;
    AUTO_STRV struct strv words = {0}, argv = {0};
    AUTO_BUF struct buf output = {.max = OUTPUT_MAX};
    const struct process_io io = {.output = &output, .timeout_ms = KEY_COMMAND_MS};

    strv_split(&words, command ? command : "", " \t");
    STRV_FOREACH(word, &words) {
        if (add_program(&argv, session, word, error) < 0)
            return NULL;
    }
    const struct process_options options = {.argv = strv_array(&argv), .folder = "/"};
    if (argv.count > 0 && process_run(&options, &io, error) == 0 && output.length > 0)
        return xasprintf("%s%.*s", text_starts(output.data, LITERAL_KEY) ? "" : LITERAL_KEY,
                         (int)strcspn(output.data, "\r\n"), output.data);
    error_set(error, "git has no SSH key to sign with; set user.signingKey");
    return NULL;
}

static int add_ssh_key(struct signer *signer, const struct session *session, struct error *error)
{
    const char *named = session->project->git_signer.key;
    AUTO_FREE char *key = text_is_empty(named) ? default_ssh_key(session, error) : xstrdup(named);

    if (!key)
        return -1;
    const char *literal = text_starts(key, "ssh-") ? key : text_after(key, LITERAL_KEY);
    AUTO_FREE char *path = literal ? path_join(session->folder, "signing-key.pub")
                                   : path_expand(session->project->work_tree, key);
    strv_add_all(&signer->argv, WORDS("-Y", "sign", "-n", "git", "-f", path));
    if (literal) {
        strv_add(&signer->argv, "-U");
        return file_write_scratch(path, literal, strlen(literal), 0600, error);
    }
    if (access(path, R_OK) < 0)
        return error_errno(error, "cannot read user.signingKey, %s", path);
    if (reach_includes(session, path, REACH_READ))
        return error_set(error, "the sandbox could read %s; keep the key somewhere else", path);
    return 0;
}

static int add_gpg_key(struct signer *signer, const struct project *project, struct error *error)
{
    if (text_is_empty(project->git_signer.key))
        return error_set(error, "git has no key to sign with; set user.signingKey");
    strv_add_all(&signer->argv, WORDS("--status-fd=2", "-bsau", project->git_signer.key));
    return 0;
}

int signer_open(struct signer *signer, const struct session *session, struct error *error)
{
    static const struct {
        const char *format, *program, *kind;
    } formats[] = {
        {"ssh", "ssh-keygen", "SSH"}, {"openpgp", "gpg", "GPG"}, {"x509", "gpgsm", "X.509"}};
    const struct git_signer *settings = &session->project->git_signer;
    size_t i = 0;

    while (i < ARRAY_SIZE(formats) && !text_equal(settings->format, formats[i].format))
        i++;
    if (i == ARRAY_SIZE(formats))
        return error_set(error, "gpg.format is \"%s\"; it must be ssh, openpgp or x509",
                         settings->format);
    signer->kind = formats[i].kind;
    signer->payload_path = path_join(session->folder, "commit");
    signer->signature_path = path_join(session->folder, "commit.sig");
    signer->errors_path = path_join(session->folder, "commit.errors");
    /* The terminal is the sandbox's, which must not be where a passphrase is typed. */
    for (char **variable = environ; *variable; variable++) {
        if (!text_starts(*variable, "GPG_TTY="))
            strv_add(&signer->env, *variable);
    }
    if (add_program(&signer->argv, session,
                    settings->program ? settings->program : formats[i].program, error) < 0)
        return -1;
    if (!text_equal(settings->format, "ssh"))
        return add_gpg_key(signer, session->project, error);
    if (add_ssh_key(signer, session, error) < 0)
        return -1;
    strv_add(&signer->argv, signer->payload_path);
    return 0;
}

static int create(const char *path)
{
    return open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
}

int signer_start(struct signer *signer, const struct buf *payload, struct error *error)
{
    const bool uses_files = strv_contains(&signer->argv, signer->payload_path);

    unlink(signer->signature_path);
    if (file_write_scratch(signer->payload_path, buf_text(payload), payload->length, 0600, error) <
        0)
        return -1;
    AUTO_CLOSE int input = uses_files ? -1 : open(signer->payload_path, O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int output = uses_files ? -1 : create(signer->signature_path);
    AUTO_CLOSE int errors = create(signer->errors_path);
    if (errors < 0 || (!uses_files && (input < 0 || output < 0)))
        return error_errno(error, "cannot open the signer's files");

    const struct process_options options = {.argv = strv_array(&signer->argv),
                                            .env = strv_array(&signer->env),
                                            .folder = "/",
                                            .fds = (const int[]){input, output, errors},
                                            .fd_count = 3};
    const pid_t child = process_start(&options, error);
    signer->child = child < 0 ? 0 : child;
    return child < 0 ? -1 : 0;
}

static int explain(const struct signer *signer, struct error *error)
{
    AUTO_BUF struct buf errors = {.max = OUTPUT_MAX};
    AUTO_STRV struct strv lines = {0};
    const char *complaint = "it gave no signature";

    file_read(signer->errors_path, &errors, error);
    strv_split(&lines, buf_text(&errors), "\r\n");
    STRV_FOREACH(line, &lines)
        complaint = text_starts(line, "[GNUPG:]") ? complaint : line;
    return error_set(error,
                     "%s failed on the host (%.*s); a key with a passphrase must be unlocked in "
                     "its agent",
                     path_name(signer->argv.items[0]), COMPLAINT_MAX, complaint);
}

int signer_poll(struct signer *signer, struct buf *signature, struct error *error)
{
    int status = -1;

    if (waitpid(signer->child, &status, WNOHANG) == 0)
        return 0;
    signer->child = 0;
    if (status != 0 || file_read(signer->signature_path, signature, error) < 0 ||
        !text_starts(buf_text(signature), "-----BEGIN "))
        return explain(signer, error);
    return 1;
}

void signer_cancel(struct signer *signer)
{
    if (!signer->child)
        return;
    kill(-signer->child, SIGKILL);
    process_wait(signer->child);
    signer->child = 0;
}

void signer_close(struct signer *signer)
{
    signer_cancel(signer);
    strv_free(&signer->argv);
    strv_free(&signer->env);
    free(signer->payload_path);
    free(signer->signature_path);
    free(signer->errors_path);
}
