/*
 * The services' data, which lasts in the engine's volumes. A project has numbered sets of them,
 * each with a folder, services/N in its state folder. A session locks the first set that is free,
 * so no two servers ever open the same files.
 */
#ifndef SERVICES_DATA_H
#define SERVICES_DATA_H

#include "engine/engine.h"

/* On a volume and on a service's container: the set's folder. */
#define DATA_SET_LABEL "claude-sandbox.data"
/* How the name of such a container starts. The session and the service follow. */
#define DATA_CONTAINER_PREFIX "claude-sandbox-"

/* Start from {.lock = -1}. */
struct data_set {
    int lock;
    int number;
    char *folder;
    char *start;       /* tells the volumes that this session makes from any others */
    struct strv fresh; /* the volumes that this session made */
};

int data_claim(struct data_set *set, struct engine *engine, const char *project_state,
               struct error *error);
/* The volume that stands for `key` in this set, made if need be. The caller frees its name. */
char *data_volume(struct data_set *set, struct engine *engine, const char *service, const char *key,
                  struct error *error);
/*
 * Every service has started. Until then new volumes count as unfinished, and the next session
 * starts without them: an image fills only an empty folder, and would take a half-filled one for
 * whole.
 */
int data_settle(struct data_set *set, struct error *error);
/* `prune` counts its age from the last such call. */
void data_mark_used(const struct data_set *set);
/* The value of its label, for the caller to free. */
char *data_set_name(const struct data_set *set, const struct engine *engine);
void data_release(struct data_set *set);

/* These print a line for each volume, and return how many there were, or -1. */
int data_list(struct engine *engine, const char *project_state, struct error *error);
/* Fails at a set that a session has. */
int data_reset(struct engine *engine, const char *project_state, const struct strv *services,
               struct error *error);
/* The sets of all projects that no session has used for so many seconds. */
int data_prune(int64_t age, bool dry_run, struct error *error);

#endif
