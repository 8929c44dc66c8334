#include "alias/plan_again.h"

#include <stdlib.h>
#include <unistd.h>

#include "alias/command_line.h"
#include "alias/plan.h"
#include "base/text.h"
#include "engine/container.h"
#include "supervisor/engine_names.h"

#define MAKE_ANEW "or make a new sandbox with `docker run`"

/* By the image's id, since its name may stand for another by now. */
static int parse_line(const struct saved_sandbox *saved, struct docker_request *request,
                      struct error *error)
{
    const cJSON *config = json_get(saved->container, "Config");
    AUTO_STRV struct strv words = {0};
    AUTO_STRV struct strv variables = {0};
    AUTO_STRV struct strv command = {0};

    strv_add(&words, "run");
    strv_add_all(&words, strv_array(&saved->flags));
    json_get_texts(json_get(config, "Env"), &variables);
    STRV_FOREACH(variable, &variables) {
        AUTO_FREE char *name = NULL;
        if (text_cut(variable, '=', &name) && strv_contains(&saved->passed, name))
            strv_add_all(&words, WORDS("--env", variable));
    }
    strv_add_all(&words, WORDS("--detach", "--pull=never", "--",
                               json_text_or(saved->container, "Image", "")));
    json_get_texts(json_get(config, "Cmd"), &command);
    if (saved->command_words <= command.count)
        strv_add_all(&words, strv_array(&command) + command.count - saved->command_words);
    if (command_line_parse(request, strv_array(&words), error) < 0)
        return -1;
    /* The user has read these when the container was made. */
    strv_free(&request->notes);
    return 0;
}

/*
 * The plan's sources have no link in them, and have passed the checks. The engine follows the links
 * in the container's, and the sandbox may have put one there, by way of a mount further up.
 */
static int check_mounts(const struct launch *launch, struct error *error)
{
    JSON_FOREACH(mount, json_get(launch->saved->container, "Mounts")) {
        const char *source = json_text_or(mount, "Source", "");
        const struct mount *planned =
            spec_mount_at(&launch->spec, json_text_or(mount, "Destination", ""));

        if (!text_equal(json_text(mount, "Type"), "bind") ||
            saved_sandbox_owns(launch->saved, source))
            continue;
        if (!planned || planned->kind != MOUNT_BIND ||
            (planned->read_only && json_flag(mount, "RW")))
            return error_set(error,
                             "its line would no longer mount %s as it did; make a new "
                             "sandbox with `docker run`",
                             source);
        /* Docker Desktop may report a source by its own name for it. */
        if (!text_equal(planned->source, source) &&
            !(planned->on_engine && text_equal(planned->source, engine_names_on_desktop(source))))
            return error_set(error,
                             "it mounted %s, and that mount's path now leads to %s; a sandbox can "
                             "make such a link, so put back what was there, " MAKE_ANEW,
                             source, planned->source);
    }
    return 0;
}

static bool has_writable_root(const cJSON *container)
{
    return !json_flag(json_get(container, "HostConfig"), "ReadonlyRootfs");
}

static int check_privileges(const struct launch *launch, struct error *error)
{
    const struct saved_sandbox *saved = launch->saved;
    const char *lost = NULL;

    STRV_FOREACH(name, &saved->cap_add) {
        if (!strv_contains(&launch->spec.cap_add, name))
            lost = "capabilities";
    }
    if (has_writable_root(saved->container) && !launch->spec.writable_root)
        lost = "a writable root";
    if (!saved_sandbox_has_profile(saved, launch->config, &launch->spec))
        lost = "a seccomp profile";
    return lost ? error_set(error,
                            "it has %s that your config would no longer give it; change "
                            "that back, " MAKE_ANEW,
                            lost)
                : 0;
}

/* So that the session and its log go by what the container is. */
static void take_fixed_parts(struct spec *spec, const struct saved_sandbox *saved)
{
    const cJSON *config = json_get(saved->container, "Config");
    const char *name = json_text_or(saved->container, "Name", "");
    const char *user = json_text(config, "User");

    alloc_replace(&spec->name, name + (*name == '/'));
    alloc_replace(&spec->image, json_text_or(config, "Image", ""));
    alloc_replace(&spec->user, text_is_empty(user) ? NULL : user);
    strv_free(&spec->command);
    json_get_texts(json_get(config, "Cmd"), &spec->command);
    strv_free(&spec->cap_add);
    strv_add_all(&spec->cap_add, strv_array(&saved->cap_add));
    spec->writable_root = has_writable_root(saved->container);
}

/* The file was out of the sandbox's reach. A link or a folder on the way to it may not have been.
 */
static int check_config_file(const struct launch *launch, struct error *error)
{
    AUTO_FREE char *real = realpath(launch->config->user_file, NULL);

    if (text_equal(real, launch->saved->config_file))
        return 0;
    return error_set(error,
                     "its --config now leads to %s; a sandbox can make such a link, so put "
                     "back what was there, " MAKE_ANEW,
                     real ? real : "nothing");
}

static int plan_line(struct launch *launch, struct config **config, struct error *error)
{
    AUTO_REQUEST struct docker_request request = {0};

    if (parse_line(launch->saved, &request, error) < 0)
        return -1;
    launch->config = *config = plan_config(&request, error);
    if (!*config)
        return -1;
    if (launch->facts.elsewhere && !launch->saved->session_volume)
        return error_set(error, "it was made where the engine shared our files, which it does not "
                                "from here; start it from there, " MAKE_ANEW);
    /* Its mounts are made for one of the two paths. */
    (*config)->engine.stream = launch->saved->session_volume ? STREAM_ALWAYS : STREAM_AUTO;
    /* A container that exists cannot be given what that stands for. */
    (*config)->security.as_root &= launch->saved->as_root;
    if ((request.config_file && check_config_file(launch, error) < 0) ||
        plan_launch(&request, launch, error) < 0 || check_mounts(launch, error) < 0 ||
        check_privileges(launch, error) < 0)
        return -1;
    take_fixed_parts(&launch->spec, launch->saved);
    return 0;
}

/* A sandbox can put a link in its place, and so choose where a relative --log-dir leads. */
static bool enter_real_folder(const char *folder)
{
    AUTO_FREE char *entered = chdir(folder) == 0 ? getcwd(NULL, 0) : NULL;

    return text_equal(entered, folder);
}

int plan_again(struct launch *launch, struct config **config, struct error *error)
{
    const char *folder = launch->saved->folder;

    if (enter_real_folder(folder))
        return plan_line(launch, config, error);
    /* Only a relative path needs that folder. From this one, it can find and make nothing. */
    if (chdir("/proc/sys/kernel") < 0)
        return error_errno(error, "cannot work in %s", folder);
    if (plan_line(launch, config, error) < 0)
        return error_advise(error, "its line was typed in %s, which is gone or has become a link",
                            folder);
    return 0;
}

int plan_again_apply_limits(const struct launch *launch, struct error *error)
{
    const cJSON *container = launch->saved->container, *now = json_get(container, "HostConfig");
    const struct spec *spec = &launch->spec;

    /* An engine that cannot enforce a limit shows a value of its own for it. */
    if ((!spec->memory || json_integer(now, "Memory") == spec->memory) &&
        (!spec->memory_swap || json_integer(now, "MemorySwap") == spec->memory_swap) &&
        (!spec->nano_cpus || json_integer(now, "NanoCpus") == spec->nano_cpus) &&
        (!spec->pids || json_integer(now, "PidsLimit") == spec->pids))
        return 0;
    if (container_set_limits(launch->engine, json_text_or(container, "Id", ""), spec, error) == 0)
        return 0;
    error_prefix(error, "the engine cannot give it the limits that your config has now");
    return error_advise(error, "change them back, " MAKE_ANEW);
}
