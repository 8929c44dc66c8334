#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "alias/command_line.h"
#include "alias/detach.h"
#include "alias/docker_cli.h"
#include "alias/logs_hint.h"
#include "alias/plan.h"
#include "alias/subcommand.h"
#include "alias/target.h"
#include "base/text.h"
#include "cli/help.h"
#include "cli/setup.h"

static void print_id(const struct launch *launch, const char *container)
{
    (void)launch;
    puts(container);
}

static int launch_container(struct docker_request *request, struct saved_sandbox *saved,
                            struct error *error)
{
    AUTO_SETUP struct setup setup = {.launch.saved = saved};
    struct launch *launch = &setup.launch;

    launch->only_creates = text_equal(request->subcommand, "create");
    launch->config = setup.config = plan_config(request, error);
    if (!setup.config)
        return -1;
    /* A supervisor that stays must not keep its caller's pipes and locks. */
    if (request->spec.detached)
        closefrom(STDERR_FILENO + 1);
    /* `create -it` needs no terminal yet, and makes a container that one can attach to. */
    request->spec.detached |= launch->only_creates;
    launch->engine = target_connect(request, error);
    if (!launch->engine || engine_facts_fetch(launch->engine, &launch->facts, error) < 0 ||
        plan_launch(request, launch, error) < 0)
        return -1;
    if (launch->only_creates) {
        launch->spec.detached = false;
        launch->on_ready = print_id;
    }
    return launch->spec.detached ? detach_launch(launch, NULL, error) : launch_run(launch, error);
}

static int run_container(struct docker_request *request, const struct strv *words,
                         struct error *error)
{
    AUTO_SAVED struct saved_sandbox saved = {.lock = -1};

    if (!request->spec.keep && text_equal(request->subcommand, "run"))
        return launch_container(request, NULL, error);
    command_line_lasting_flags(strv_array(words), &saved.flags);
    saved.command_words = request->spec.command.count;
    saved.folder = getcwd(NULL, 0);
    return launch_container(request, &saved, error);
}

static bool asks_for_our_help(const struct strv *words)
{
    return words->count == 1 && text_in(words->items[0], WORDS("--help", "-h")) &&
           !text_equal(program_invocation_short_name, "docker");
}

static int run(const struct invocation *call, struct error *error)
{
    AUTO_REQUEST struct docker_request request = {0};

    if (command_line_parse(&request, strv_array(&call->words), error) < 0)
        return -1;
    if (request.kind == REQUEST_RUN_HELP || asks_for_our_help(&call->words)) {
        help_print_command(call->command);
        return 0;
    }
    if (request.docker_config && setenv("DOCKER_CONFIG", request.docker_config, true) < 0)
        return error_errno(error, "cannot set DOCKER_CONFIG");
    logs_hint_say(&request, &call->words);
    if (request.kind == REQUEST_RUN)
        return run_container(&request, &call->words, error);
    if (subcommand_concerns_us(&request, &call->words))
        return subcommand_run(&request, &call->words, error);
    return docker_cli_execute(&request, &call->words, error);
}

const struct command command_docker = {
    .name = "docker",
    .group = GROUP_START,
    .usage = "ARGS",
    .summary = "stand in for docker, with each `docker run` in a sandbox",
    .description =
        "Meant for alias docker='claude-sandbox docker', or a link named docker on PATH. exec, "
        "start, restart and port work on a sandbox through its supervisor. For other containers "
        "they go to the real docker, as does any other subcommand (see `docker help`). run and "
        "create take Docker's -i -t -d -q --rm --name -e --env-file -v --mount --tmpfs -w -u "
        "--group-add -p -P --expose --add-host --ipc --entrypoint --gpus -m --memory-swap --cpus "
        "--pids-limit --shm-size --ulimit --storage-opt --label --hostname --platform --pull "
        "--init --read-only --cap-add --cap-drop --security-opt --network none --log-driver none, "
        "and our --allow --read --host-port --profile --push --timeout --log-dir --config. With "
        "--broker, the gateway adds your API key and tokens to the container's requests. Any other "
        "flag is refused. The root is read-only and no program has a capability, unless --as-root "
        "gives what apt-get, chown and su need.",
    .examples = WORDS("claude-sandbox docker run --rm -v .:/src -w /src node:24 npm test",
                      "claude-sandbox docker run -d --name web -p 8000:8000 python:3 "
                      "python -m http.server",
                      "claude-sandbox docker run --rm -it --broker claude-sandbox"),
    .unparsed = true,
    .run = run,
};
