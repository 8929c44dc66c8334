/* Waiting for a Job's pod, and saying why that takes long. */
#ifndef KUBE_POD_WATCH_H
#define KUBE_POD_WATCH_H

#include "kube/kubectl.h"
#include "kube/pod.h"

struct pod_watch {
    const struct kubectl *kubectl;
    char *selector;
    cJSON *pod; /* as last seen, or NULL */
    int64_t deadline_ms;
    int64_t pull_failed_ms; /* when that was first seen, or 0 */
    struct error told;      /* the last reason for waiting */

    pid_t child;
    int output;
    struct buf unread;
};

void pod_watch_init(struct pod_watch *watch, const struct kubectl *kubectl, const char *job,
                    int64_t timeout_s);
/* Moves the deadline to so long from now. */
void pod_watch_allow(struct pod_watch *watch, int64_t timeout_s);
/* From now on, the pod's changes arrive in pod_watch_wait(). */
int pod_watch_start(struct pod_watch *watch, struct error *error);
/*
 * Waits for one change, or so long. It fails past the deadline, and with EINTR while a signal that
 * asks us to end is pending: the caller has those blocked, and they stay pending.
 */
int pod_watch_wait(struct pod_watch *watch, int timeout_ms, struct error *error);
/* Tells the user why we wait, unless that has been said. */
void pod_watch_tell(struct pod_watch *watch, const char *reason);
/* Returns the progress towards a container's start, or -1 if there is no hope. Tells of a wait. */
int pod_watch_judge(struct pod_watch *watch, const char *container, struct error *error);
void pod_watch_stop(struct pod_watch *watch);
void pod_watch_free(struct pod_watch *watch);

#endif
