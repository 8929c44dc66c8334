#include "alias/mount_flags.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "base/units.h"
#include "session/session.h"

/* Where hand-hardened containers keep their logs. Ours stay on the host. */
#define INSIDE_LOGS "/var/log/security"

static int add(struct docker_request *request, enum mount_kind kind, const char *source,
               const char *given, bool read_only, struct error *error)
{
    if (!given || *given != '/')
        return error_set(error, "the target \"%s\" is not an absolute path", given ? given : "");
    AUTO_FREE char *target = path_normalize("/", given);

    if (text_equal(target, "/") || path_below(target, "/proc") ||
        text_starts(target, INSIDE_SHARED) || text_starts(target, "/var" INSIDE_SHARED))
        return error_set(error, "the sandbox needs %s for itself; choose another target", target);
    if (spec_mount_at(&request->spec, target))
        return error_set(error, "two mounts have the target %s; remove one", target);
    if (kind == MOUNT_BIND && text_equal(target, INSIDE_LOGS)) {
        docker_request_add_setting(request, "log-dir", source);
        strv_printf(&request->notes,
                    "the mount at " INSIDE_LOGS " is taken as --log-dir %s: logs are written "
                    "there from the host, out of the container's reach",
                    source);
        return 0;
    }
    spec_mount(&request->spec, kind, source, target, read_only);
    return 0;
}

static int take_volume_option(struct docker_request *request, const char *option, bool *read_only,
                              struct error *error)
{
    if (text_in(option, WORDS("ro", "rw")))
        *read_only = text_equal(option, "ro");
    else if (text_in(option, WORDS("z", "Z")))
        request->relabels = true;
    /* Docker on Linux does the same with or without these. */
    else if (!text_in(option, WORDS("rprivate", "private", "consistent", "cached", "delegated")))
        return error_set(error, "the option \"%s\" is not supported; ro and rw are", option);
    return 0;
}

int flag_volume(struct docker_request *request, const struct docker_flag *flag, const char *value,
                struct error *error)
{
    AUTO_STRV struct strv fields = {0};
    AUTO_STRV struct strv options = {0};
    bool read_only = false;

    (void)flag;
    strv_split(&fields, value, ":");
    if (fields.count == 0 || fields.count > 3 || *value == ':' || text_ends(value, ":") ||
        strstr(value, "::"))
        return error_set(error, "\"%s\" is not [SOURCE:]TARGET[:ro]", value);
    if (fields.count == 1)
        return add(request, MOUNT_VOLUME, NULL, value, false, error);
    strv_split(&options, fields.count == 3 ? fields.items[2] : "", ",");
    STRV_FOREACH(option, &options) {
        if (take_volume_option(request, option, &read_only, error) < 0)
            return -1;
    }
    const char *source = fields.items[0];
    if (isalnum((unsigned char)*source) && !strchr(source, '/'))
        return add(request, MOUNT_VOLUME, source, fields.items[1], read_only, error);
    strv_add(&request->folders, source);
    return add(request, MOUNT_BIND, source, fields.items[1], read_only, error);
}

int flag_tmpfs(struct docker_request *request, const struct docker_flag *flag, const char *value,
               struct error *error)
{
    AUTO_FREE char *target = NULL;
    const char *options = text_cut(value, ':', &target);

    (void)flag;
    return add(request, MOUNT_TMPFS, options, target, false, error);
}

/* A line of CSV. False if a quote is left open. */
static bool split_fields(const char *line, struct strv *fields)
{
    AUTO_BUF struct buf field = {0};
    bool quoted = false;

    for (; *line; line++) {
        if (quoted && text_starts(line, "\"\""))
            buf_add_char(&field, *line++);
        else if (*line == '"' && (quoted || field.length == 0))
            quoted = !quoted;
        else if (*line == ',' && !quoted)
            strv_add_owned(fields, buf_take(&field));
        else
            buf_add_char(&field, *line);
    }
    strv_add_owned(fields, buf_take(&field));
    return !quoted;
}

struct described_mount {
    enum mount_kind kind;
    const char *source;
    const char *target;
    bool read_only;
    struct strv tmpfs_options;
};

static void described_mount_free(struct described_mount *mount)
{
    strv_free(&mount->tmpfs_options);
}

/* `value` is "" for a field that has none. Returns whether the field is understood. */
static bool take_field(struct described_mount *mount, const char *name, const char *value)
{
    int64_t size;

    if (text_equal(name, "type") && text_in(value, WORDS("bind", "volume", "tmpfs")))
        mount->kind = *value == 'b' ? MOUNT_BIND : *value == 'v' ? MOUNT_VOLUME : MOUNT_TMPFS;
    else if (text_in(name, WORDS("source", "src")))
        mount->source = *value ? value : NULL;
    else if (text_in(name, WORDS("target", "dst", "destination")))
        mount->target = value;
    else if (text_in(name, WORDS("readonly", "ro")) &&
             text_in(value, WORDS("", "true", "1", "false", "0")))
        mount->read_only = !text_in(value, WORDS("false", "0"));
    else if (text_equal(name, "tmpfs-size") && units_parse_size(value, &size))
        strv_printf(&mount->tmpfs_options, "size=%" PRId64, size);
    else if (text_equal(name, "tmpfs-mode") && *value && !value[strspn(value, "01234567")])
        strv_printf(&mount->tmpfs_options, "mode=%s", value);
    else
        return text_equal(name, "consistency") || (text_equal(name, "bind-propagation") &&
                                                   text_in(value, WORDS("private", "rprivate")));
    return true;
}

int flag_mount(struct docker_request *request, const struct docker_flag *flag, const char *value,
               struct error *error)
{
    __attribute__((cleanup(described_mount_free))) struct described_mount mount = {
        .kind = MOUNT_VOLUME};
    AUTO_STRV struct strv fields = {0};

    (void)flag;
    if (!split_fields(value, &fields))
        return error_set(error, "a quote is left open in %s", value);
    STRV_FOREACH(each, &fields) {
        AUTO_FREE char *name = NULL;
        const char *text = text_cut(each, '=', &name);

        text_lower(name);
        if (!take_field(&mount, name, text ? text : ""))
            return error_set(error,
                             "\"%s\" is not supported; type (bind, volume or tmpfs), source, "
                             "target, readonly, tmpfs-size and tmpfs-mode are",
                             each);
    }
    if (mount.kind == MOUNT_BIND && !mount.source)
        return error_set(error, "a bind mount needs a source");
    if (mount.kind == MOUNT_TMPFS ? mount.source != NULL : mount.tmpfs_options.count > 0)
        return error_set(error, "only a tmpfs takes tmpfs options, and it takes no source");
    AUTO_FREE char *options = strv_join(&mount.tmpfs_options, ",");
    return add(request, mount.kind, mount.kind == MOUNT_TMPFS ? options : mount.source,
               mount.target, mount.read_only, error);
}
