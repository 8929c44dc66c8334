#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/digest.h"
#include "base/text.h"
#include "kube/adapt.h"
#include "kube/job.h"
#include "kube/kube.h"
#include "kube/manifest.h"
#include "kube/pod_watch.h"
#include "kube/seccomp_program.h"
#include "protocol/pod.h"
#include "protocol/sidecar.h"

#define SESSION_LABEL "claude-sandbox.session="

enum {
    ASK_AGAIN_MS = 3000,
    /* Until we say that a pod which seems fine has not started yet. */
    SLOW_START_MS = 15000,
    /* The sidecar's container gives no sign of its start but that an exec works. */
    EXEC_AGAIN_MS = 150,
    EXEC_PATIENCE_MS = LOADER_PATIENCE_S * 1000,
    /* Twice the usual limit, since the user's later pods on that node draw on it too. */
    MORE_PROCESSES = 8192,
};

struct kube {
    const struct config *config;
    struct kubectl kubectl;
    struct job job;
    struct pod_watch watch;
    struct remote_terms terms;
    char *root;
    char *pod;      /* its name, once it is prepared */
    pid_t *carrier; /* the kubectl that has the stream; `dial` replaces it */
};

/* The kubelet gives these to every container, whatever the pod says. */
static const char *const api_variables[] = {
    "KUBERNETES_SERVICE_HOST",
    "KUBERNETES_SERVICE_PORT",
    "KUBERNETES_SERVICE_PORT_HTTPS",
    "KUBERNETES_PORT",
    "KUBERNETES_PORT_443_TCP",
    "KUBERNETES_PORT_443_TCP_PROTO",
    "KUBERNETES_PORT_443_TCP_PORT",
    "KUBERNETES_PORT_443_TCP_ADDR",
    NULL,
};

/* The words by which kubectl runs one of our programs in the sidecar's container. */
static void add_exec(const struct kube *kube, struct strv *words, const char *program)
{
    strv_add_all(words, WORDS("exec", "--stdin", "--container", MANIFEST_SIDECAR));
    /* The name is the server's word, and by itself could pass for an option. */
    strv_printf(words, "pod/%s", kube->pod);
    strv_add(words, "--");
    strv_printf(words, "%s%s", kube->root, program);
}

static int send_file(const struct kube *kube, const char *place, const struct buf *content,
                     struct error *error)
{
    AUTO_STRV struct strv words = {0};

    add_exec(kube, &words, MANIFEST_LOADER);
    strv_add(&words, LOADER_RECEIVE);
    strv_printf(&words, "%s%s", kube->root, place);
    strv_printf(&words, "%zu", content->length);
    return kubectl_run(&kube->kubectl, strv_array(&words), content, NULL, error);
}

static int try_admission(const struct kube *kube, const struct pod_plan *plan, struct error *error)
{
    AUTO_JSON cJSON *pod = manifest_pod(plan);
    AUTO_JSON cJSON *admitted = kubectl_create(&kube->kubectl, pod, true, error);

    return admitted ? 0 : -1;
}

static bool is_over_quota(const struct error *refusal)
{
    return strstr(refusal->text, "exceeded quota") != NULL;
}

/*
 * A Job's controller would keep a refusal of the pod to itself, so we ask first, in a dry run.
 * Leaves the plan at the first level that the namespace admits.
 */
static int await_admission(struct kube *kube, struct pod_plan *plan, struct error *error)
{
    struct error first = {0};

    while (try_admission(kube, plan, error) < 0) {
        if (is_over_quota(error)) {
            pod_watch_tell(&kube->watch, strstr(error->text, "exceeded quota"));
            if (pod_watch_wait(&kube->watch, ASK_AGAIN_MS, error) < 0)
                return -1;
        } else if (plan->level < POD_RESTRICTED &&
                   (strstr(error->text, "forbidden") || strstr(error->text, "denied"))) {
            if (plan->level++ == POD_PRIVILEGED)
                first = *error;
        } else {
            return error_prefix(error, "the cluster does not take the pod");
        }
    }
    if (plan->level == POD_PRIVILEGED || kube->config->kubernetes.accept_policy)
        return 0;
    return error_set(error,
                     "the pod would keep its network interface; use a namespace that admits "
                     "NET_ADMIN, or set kubernetes.accept_policy to rely on a NetworkPolicy, which "
                     "can be tried only in part. The cluster said: %s",
                     first.text);
}

static int create_object(const struct kube *kube, cJSON *taken, struct error *error)
{
    AUTO_JSON cJSON *object = taken;
    AUTO_JSON cJSON *made = kubectl_create(&kube->kubectl, object, false, error);

    return made ? 0 : error_prefix(error, "cannot make the pod's %s", json_text(object, "kind"));
}

static int submit(struct kube *kube, const struct pod_plan *plan, const struct asset *loader,
                  struct error *error)
{
    AUTO_JSON cJSON *job = manifest_job(plan);

    if (job_create(&kube->job, &kube->kubectl, job, error) < 0)
        return error_prefix(error, "cannot make the pod's Job");
    if (create_object(kube, manifest_loader(kube->job.object, loader), error) < 0 ||
        pod_watch_start(&kube->watch, error) < 0)
        return -1;
    if (plan->level == POD_PRIVILEGED)
        return 0;
    if (create_object(kube, manifest_policy(kube->job.object, false), error) < 0)
        return -1;
    return create_object(kube, manifest_policy(kube->job.object, true), error);
}

/* Another pod may have taken the last of a quota since we asked. */
static void explain_delay(struct kube *kube, const struct pod_plan *plan)
{
    struct error refusal;

    if (!kube->watch.pod && plan && try_admission(kube, plan, &refusal) < 0)
        pod_watch_tell(&kube->watch, refusal.text);
    else if (!kube->watch.pod)
        pod_watch_tell(&kube->watch, "its Job has not made it yet");
    else
        pod_watch_tell(&kube->watch, "its node is pulling the image or mounting volumes; "
                                     "`kubectl get events` tells more");
}

static int await_progress(struct kube *kube, const struct pod_plan *plan, const char *container,
                          enum pod_progress wanted, struct error *error)
{
    int64_t slow_ms = clock_ms() + SLOW_START_MS;

    for (;;) {
        const int progress = pod_watch_judge(&kube->watch, container, error);

        if (progress < 0)
            return error_prefix(error, "the pod cannot start");
        if (progress >= (int)wanted)
            return 0;
        if (progress == POD_WAITING || progress == POD_PULL_FAILED) {
            slow_ms = clock_ms() + SLOW_START_MS;
        } else if (clock_ms() > slow_ms) {
            explain_delay(kube, plan);
            slow_ms = clock_ms() + SLOW_START_MS;
        }
        if (pod_watch_wait(&kube->watch, ASK_AGAIN_MS, error) < 0)
            return -1;
    }
}

static int deliver_init(struct kube *kube, const struct asset *init, struct error *error)
{
    const int64_t deadline = clock_ms() + EXEC_PATIENCE_MS;
    AUTO_BUF struct buf content = {0};

    buf_add(&content, init->data, init->size);
    while (send_file(kube, MANIFEST_SIDECAR_PROGRAM, &content, error) < 0) {
        if (strstr(error->text, "forbidden") || clock_ms() > deadline)
            return error_prefix(error, "cannot send init to the pod");
        if (pod_watch_wait(&kube->watch, EXEC_AGAIN_MS, error) < 0 ||
            pod_watch_judge(&kube->watch, MANIFEST_SIDECAR, error) < 0)
            return -1;
    }
    return 0;
}

/*
 * The first half of init/network_proof.h. A cluster accepts a policy even if nothing enforces it,
 * so the pod first finds who answers while a second policy lets everything out. This ends with only
 * the deny-all policy in force.
 */
static int find_witnesses(struct kube *kube, struct error *error)
{
    const char *node = json_text_or(json_get(kube->watch.pod, "status"), "hostIP", "");
    AUTO_FREE char *trial = xasprintf("%s" MANIFEST_TRIAL_SUFFIX, kube->job.name);
    AUTO_BUF struct buf lines = {.max = 4 * KIB};
    AUTO_STRV struct strv words = {0};

    add_exec(kube, &words, MANIFEST_SIDECAR_PROGRAM);
    strv_add_all(&words, WORDS(POD_WITNESSES_ARGUMENT, node));
    if (kubectl_run(&kube->kubectl, strv_array(&words), NULL, &lines, error) < 0 ||
        kubectl_run(&kube->kubectl, WORDS("delete", "networkpolicy", trial, "--wait=false"), NULL,
                    NULL, error) < 0)
        return error_prefix(error, "cannot try the NetworkPolicy");
    strv_split(&kube->terms.witnesses, buf_text(&lines), "\n");
    if (kube->terms.witnesses.count == 0)
        return error_set(error, "no server of the cluster answers the pod, so nothing could show "
                                "that its NetworkPolicy holds; use a namespace that admits "
                                "NET_ADMIN");

    AUTO_JSON cJSON *policies = kubectl_get(&kube->kubectl, "networkpolicies", error);
    if (!policies)
        return error_prefix(error, "cannot list the NetworkPolicies");
    const char *open = pod_find_open_policy(kube->watch.pod, policies);
    if (open)
        return error_set(error,
                         "the pod has a way out: policies add up, and \"%s\" lets it through; have "
                         "that one leave out pods with the label " MANIFEST_LABEL
                         ", or use a namespace that admits NET_ADMIN",
                         open);
    return 0;
}

/* Never by an attach: the node would keep all that the sidecar sends as the container's log. */
static int join(const struct kube *kube, struct remote_transport *transport, struct error *error)
{
    AUTO_STRV struct strv words = {0};
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(error, "cannot make a socket");
    AUTO_CLOSE int ours = ends[0], its = ends[1];
    add_exec(kube, &words, MANIFEST_SIDECAR_PROGRAM);
    strv_add_all(&words, WORDS(SIDECAR_JOIN, kube->root));
    kubectl_stop(kube->carrier);
    *kube->carrier = kubectl_start(&kube->kubectl, strv_array(&words), its, its, error);
    if (*kube->carrier < 0)
        return -1;
    *transport = (struct remote_transport){.socket = fd_take(&ours)};
    return 0;
}

static void state_terms(struct kube *kube, const struct pod_plan *plan)
{
    struct remote_terms *terms = &kube->terms;
    const enum pod_level level = plan->level;

    strv_add_all(&terms->command, strv_array(&plan->sandbox->command));
    terms->processes = MORE_PROCESSES;
    strv_add_all(&terms->withdrawn_variables, api_variables);
    terms->place =
        xasprintf("%s in %s/%s, with %s", kube->pod, kube->kubectl.context, kube->kubectl.namespace,
                  level == POD_PRIVILEGED ? "its network interface removed"
                                          : "a deny-all NetworkPolicy that was tried");
    strv_add_all(&terms->lacks, WORDS("pause (it is stopped instead)", "noexec on /tmp"));
    if (level != POD_PRIVILEGED)
        strv_add_all(&terms->lacks,
                     WORDS("proof that the policy stops UDP, or TCP to other addresses than those "
                           "tried",
                           "a guard against later policies, and against callers from its node"));
}

static char *choose_name(const struct spec *sandbox)
{
    const char *session = "";

    STRV_FOREACH(label, &sandbox->labels)
        session = text_starts(label, SESSION_LABEL) ? text_after(label, SESSION_LABEL) : session;
    /* Another user of the namespace may have drawn the same id. */
    return xasprintf("claude-sandbox-%s-%s", session, digest_random(4).hex);
}

static int start_pod(struct kube *kube, struct pod_plan *plan, const struct asset *loader,
                     struct error *error)
{
    pod_watch_init(&kube->watch, &kube->kubectl, plan->name,
                   kube->config->kubernetes.start_timeout);
    job_sweep(&kube->kubectl);
    if (await_admission(kube, plan, error) < 0 || submit(kube, plan, loader, error) < 0 ||
        await_progress(kube, plan, MANIFEST_SIDECAR, POD_PREPARED, error) < 0)
        return -1;
    AUTO_JSON cJSON *asked = manifest_pod(plan);
    kube->pod = xstrdup(json_text_or(json_get(kube->watch.pod, "metadata"), "name", ""));
    state_terms(kube, plan);
    return pod_check_admitted(asked, kube->watch.pod, error);
}

static int open_sidecar(void *state, const struct sidecar_plan *sidecar,
                        struct remote_transport *transport, struct error *error)
{
    struct kube *kube = state;
    AUTO_FREE char *name = choose_name(sidecar->sandbox);
    struct pod_plan plan = {.config = kube->config,
                            .sandbox = sidecar->sandbox,
                            .name = name,
                            .root = kube->root,
                            .architecture = kube_architecture(kube->config),
                            .link_timeout_s = sidecar->link_timeout_s};
    const struct asset *init = asset_init(plan.architecture);

    if (!init)
        return error_set(error, "this build has no init for a node of the architecture %s; %s",
                         plan.architecture, ASSET_INIT_ADVICE);
    AUTO_FREE char *loader = xasprintf("loader%s", strchr(init->name, '-'));
    if (manifest_check(plan.sandbox, error) < 0 ||
        seccomp_program_compile(plan.sandbox, plan.architecture, &kube->terms.syscall_list, error) <
            0 ||
        start_pod(kube, &plan, asset_find(loader), error) < 0 ||
        deliver_init(kube, init, error) < 0 ||
        (plan.level != POD_PRIVILEGED && find_witnesses(kube, error) < 0))
        return -1;
    pod_watch_stop(&kube->watch);
    return join(kube, transport, error);
}

static int dial(const void *state, struct remote_transport *transport, struct error *error)
{
    const struct kube *kube = state;
    AUTO_FREE char *what = xasprintf("pod/%s", kube->pod);
    AUTO_JSON cJSON *pod = kubectl_get(&kube->kubectl, what, error);

    if (pod && !pod_container_has_ended(pod, MANIFEST_SIDECAR, error))
        return join(kube, transport, error);
    error->code = pod || strstr(error->text, "(NotFound)") ? ENOENT : 0;
    return -1;
}

/* The pod has had the sandbox's container from the start, held back by the sidecar's hook. */
static char *create(void *state, const struct spec *spec, struct strv *warnings,
                    struct error *error)
{
    const struct kube *kube = state;

    (void)spec, (void)warnings, (void)error;
    return xstrdup(kube->pod);
}

static int start(void *state, const char *id, struct error *error)
{
    struct kube *kube = state;
    int result = -1;

    (void)id;
    /* However long the files took, that was no pending pod. */
    pod_watch_allow(&kube->watch, kube->config->kubernetes.start_timeout);
    if (pod_watch_start(&kube->watch, error) == 0 &&
        send_file(kube, MANIFEST_GATE, &(struct buf){0}, error) == 0)
        result = await_progress(kube, NULL, MANIFEST_SANDBOX, POD_RUNNING, error);
    pod_watch_stop(&kube->watch);
    return result;
}

/* By its terms, it is never asked to pause. */
static void act(void *state, const char *id, enum remote_action action, engine_handler *handler,
                void *context)
{
    struct kube *kube = state;

    (void)id, (void)handler, (void)context;
    if (action == REMOTE_KILL)
        job_abandon(&kube->job);
}

/*
 * The kubelet ends no pod while a postStart hook runs. The sandbox's container may then start, but
 * init runs nothing without us.
 */
static int remove_pod(void *state, const char *id, struct error *error)
{
    struct kube *kube = state;
    const int result = job_remove(&kube->job, error);
    struct error ignored;

    (void)id;
    if (result == 0 && kube->pod && *kube->carrier <= 0)
        send_file(kube, MANIFEST_GATE, &(struct buf){0}, &ignored);
    return result;
}

static const struct remote_terms *terms_of(const void *state)
{
    return &((const struct kube *)state)->terms;
}

static void kube_free(void *state)
{
    struct kube *kube = state;

    job_free(&kube->job);
    kubectl_stop(kube->carrier);
    pod_watch_free(&kube->watch);
    kubectl_close(&kube->kubectl);
    remote_terms_free(&kube->terms);
    free(kube->carrier);
    free(kube->root);
    free(kube->pod);
    free(kube);
}

const struct remote_driver kube_driver = {
    .open = open_sidecar,
    .dial = dial,
    .create = create,
    .start = start,
    .act = act,
    .remove = remove_pod,
    .terms = terms_of,
    .free = kube_free,
};

void *kube_new(const struct config *config, const char *workspace, struct error *error)
{
    struct kube *kube = xcalloc(1, sizeof *kube);
    AUTO_STRV struct strv untrusted = {0};

    *kube = (struct kube){.config = config,
                          .job = JOB_NONE,
                          .terms = {.sets_variables = true, .cannot_pause = true},
                          .root = xasprintf("/claude-sandbox-%s", digest_random(16).hex),
                          .carrier = xcalloc(1, sizeof *kube->carrier)};
    if (workspace)
        strv_add(&untrusted, workspace);
    if (kubectl_open(&kube->kubectl, config->kubernetes.context, &untrusted, error) == 0)
        return kube;
    kube_free(kube);
    return NULL;
}

int kube_check_role(const void *state, char **where, struct strv *lacking, struct error *error)
{
    static const char *const needs[][3] = {
        {"create", "jobs"},
        {"delete", "jobs"},
        {"create", "pods"},
        {"get", "pods"},
        {"list", "pods"},
        {"watch", "pods"},
        {"create", "pods", "--subresource=exec"},
        {"create", "configmaps"},
    };
    const struct kubectl *kubectl = &((const struct kube *)state)->kubectl;

    *where = xasprintf("%s/%s", kubectl->context, kubectl->namespace);
    for (size_t i = 0; i < ARRAY_SIZE(needs); i++) {
        const char *const *need = needs[i];
        AUTO_BUF struct buf answer = {0};

        if (kubectl_run(kubectl, WORDS("auth", "can-i", need[0], need[1], need[2]), NULL, &answer,
                        error) == 0)
            continue;
        if (!text_starts(buf_text(&answer), "no"))
            return -1;
        strv_printf(lacking, "%s %s%s", need[0], need[1], need[2] ? "/exec" : "");
    }
    return 0;
}
