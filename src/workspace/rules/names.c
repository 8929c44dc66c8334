#include "workspace/rules/names.h"

#include <fnmatch.h>
#include <string.h>

#include "base/strv.h"
#include "base/text.h"

/* Most texts are told from a word by their first byte, which is worth it once for each file. */
static bool starts_alike(const char *text, const char *word)
{
    return (*text | ' ') == (*word | ' ');
}

static bool is_among(const char *name, const char *const *words)
{
    while (*words && !(starts_alike(name, *words) && strcasecmp(name, *words) == 0))
        words++;
    return *words != NULL;
}

bool names_fit(const char *text, const char *const *patterns)
{
    for (; *patterns; patterns++) {
        const bool may_fit = starts_alike(text, *patterns) || strchr("*?[\\", **patterns);
        if (may_fit && fnmatch(*patterns, text, FNM_CASEFOLD) == 0)
            return true;
    }
    return false;
}

char *names_fold(const char *path)
{
    struct buf folded = {0};

    for (size_t left = strlen(path), size; left > 0; path += size, left -= size) {
        uint32_t code = 0;

        size = text_utf8_decode(path, left, &code);
        size += size == 0;
        /* Unicode folds a long s and the Kelvin sign; HFS+ passes over the invisible ones. */
        if (code == 0x17f || code == 0x212a)
            buf_add_char(&folded, code == 0x17f ? 's' : 'k');
        else if (!(code >= 0x200c && code <= 0x200f) && !(code >= 0x202a && code <= 0x202e) &&
                 !(code >= 0x206a && code <= 0x206f) && code != 0xfeff)
            buf_add(&folded, path, size);
    }
    char *text = buf_take(&folded);
    text_lower(text);
    return text;
}

/* clang-format off */
static const char *const caches[] = {
    "node_modules", "bower_components", "__pycache__", "__pypackages__", NULL,
};
static const char *const dot_caches[] = {
    "venv", "tox", "nox", "eggs", "pixi", "mypy_cache", "pytest_cache", "ruff_cache", "pytype",
    "pyre", "hypothesis", "pnpm-store", "parcel-cache", "turbo", "eslintcache", "sass-cache",
    "gradle", "ccache", "zig-cache", "dart_tool", "stack-work", "terraform", "direnv", NULL,
};
static const char *const secrets[] = {
    "id_rsa", "id_dsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk", "_netrc",
    "master.key", "credentials.toml", NULL,
};
static const char *const dot_secrets[] = {
    "envrc", "netrc", "git-credentials", "pypirc", "pgpass", "s3cfg", "dockercfg", "vault-token",
    "dev.vars", NULL,
};
static const char *const secret_endings[] = {
    "env", "p12", "pfx", "jks", "keystore", "kdbx", "ppk", NULL,
};
/* clang-format on */

bool names_is_cache(const char *name)
{
    return *name == '.' ? is_among(name + 1, dot_caches) : is_among(name, caches);
}

static enum secrecy secrecy_of(const char *name)
{
    const char *dot = strrchr(name, '.'), *ending = dot ? dot + 1 : "";

    if (*name == '.' && names_fit(name, WORDS(".env.*", ".envrc.*")))
        return names_fit(name, WORDS("*.example", "*.sample", "*.template", "*.dist"))
                   ? SECRECY_NONE
                   : SECRECY_ALWAYS;
    if (is_among(ending, secret_endings) ||
        (*name == '.' ? is_among(name + 1, dot_secrets) : is_among(name, secrets)))
        return SECRECY_ALWAYS;
    if (is_among(ending, WORDS("pem", "key", "p8")))
        return SECRECY_IF_KEY;
    return is_among(name, WORDS(".npmrc", ".yarnrc.yml")) ? SECRECY_IF_TOKEN : SECRECY_NONE;
}

/* The length of what an editor, or a careful user, appends to the name of a file's copy. */
static size_t copy_suffix(const char *name, size_t length)
{
    const char *dot = strrchr(name, '.');

    if (length > 1 && strchr("~#", name[length - 1]))
        return 1;
    if (length > 1 && name[length - 1] == '_' && names_fit(name, WORDS("*___jb_???___")))
        return strlen("___jb_tmp___");
    return dot && is_among(dot + 1, WORDS("swp", "swo", "bak", "orig", "old", "save")) ? strlen(dot)
                                                                                       : 0;
}

enum secrecy names_secrecy(const char *name)
{
    const size_t length = strlen(name), suffix = copy_suffix(name, length);

    if (suffix == 0)
        return secrecy_of(name);
    AUTO_FREE char *original = xstrndup(name, length - suffix);
    const enum secrecy secrecy = secrecy_of(original);
    /* Vim puts a dot before the name too, and Emacs a hash. */
    return secrecy == SECRECY_NONE && (*original == '.' || *original == '#')
               ? secrecy_of(original + 1)
               : secrecy;
}

bool names_holds_secret(enum secrecy secrecy, const struct buf *bytes)
{
    AUTO_STRV struct strv lines = {0};

    if (secrecy != SECRECY_IF_TOKEN)
        return memmem(buf_text(bytes), bytes->length, "PRIVATE KEY", strlen("PRIVATE KEY"));
    strv_split(&lines, buf_text(bytes), "\r\n");
    STRV_FOREACH(line, &lines) {
        /* A line that is commented out still has the token. */
        const char *key = strcasestr(line, "_auth");
        key = key ? key : strcasestr(line, "_password");
        key = key ? key : strstr(line, "npmAuth");
        const char *value = key ? key + strcspn(key, "=:") : "";
        value += strspn(value, "=: \t\"'");
        if (*value && *value != '$')
            return true;
    }
    return false;
}
