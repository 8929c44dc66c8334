/*
 * Runs the sandbox as a pod, through the user's own kubectl.
 *
 * 1. A Job makes the pod, and owns its ConfigMap and policies. The ConfigMap has a loader of a few
 *    kilobytes, so the image needs no shell.
 * 2. The loader receives init through `kubectl exec`, and runs it as the sidecar. A second exec
 *    carries the stream.
 * 3. The sidecar's postStart hook holds the sandbox's container back until the session's files are
 *    in the pod's volumes.
 * 4. The Job is deleted when the supervisor ends, however that happens; see kube/job.h.
 */
#ifndef KUBE_KUBE_H
#define KUBE_KUBE_H

#include "config/config.h"
#include "engine/facts.h"
#include "remote/driver.h"

extern const struct remote_driver kube_driver;

bool kube_is_chosen(const struct config *config);
/*
 * Fails for a setting that no pod can honour. Otherwise it puts the pod's image and GPUs into the
 * settings, and gives the facts to which limits are fitted, since no node is known yet.
 */
int kube_adapt(struct config *config, struct engine_facts *facts, struct error *error);

/* The state for `kube_driver`, which borrows the settings. `workspace` may be NULL. */
void *kube_new(const struct config *config, const char *workspace, struct error *error);
/* Tries the user's role, and adds the verbs that it lacks. `where` is for the caller to free. */
int kube_check_role(const void *state, char **where, struct strv *lacking, struct error *error);

/* The pod as it is asked for first, with our folders among the spec's mounts left out. */
cJSON *kube_render(const struct config *config, const struct spec *spec, struct error *error);

#endif
