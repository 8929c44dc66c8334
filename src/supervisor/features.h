/* The features of a session, and the calling of each step of session/feature.h on all of them. */
#ifndef SUPERVISOR_FEATURES_H
#define SUPERVISOR_FEATURES_H

#include "session/feature.h"
#include "supervisor/control.h"

struct features;

/* None is open yet. */
struct features *features_new(void);

int features_open(struct features *features, struct session *session, struct error *error);
int features_created(const struct features *features, struct error *error);
/* Returns how many ask the start to wait. */
size_t features_starting(const struct features *features);
int features_started(const struct features *features, struct error *error);
void features_serve(const struct features *features, struct control *control);

/* Both take the descriptor. */
void features_take_listener(const struct features *features, enum listener_kind kind, int fd);

void features_evaluate(const struct features *features, cJSON *event, cJSON *alerts);
int features_append(const struct features *features, cJSON *event, struct error *error);
void features_respond(const struct features *features, const cJSON *alert);

void features_add_secret(const struct features *features, const char *secret);
bool features_have_secret(const struct features *features, const char *text);
void features_notify(const struct features *features, const char *line);
void features_authorize(const struct features *features, struct authorization *authorization);
void features_remote_tips(const struct features *features, const struct strv *tips);
void features_pushing(const struct features *features, const struct strv *tips);
void features_paused(const struct features *features);
void features_resuming(const struct features *features);

void features_stopping(const struct features *features);
void features_drain(const struct features *features);
bool features_are_drained(const struct features *features);
void features_cut_off(const struct features *features);
void features_close(const struct features *features);
int features_seal(const struct features *features, cJSON *event, struct session_result *result,
                  struct error *error);
/* Frees them. */
void features_finish(struct features *features, const struct session_result *result);

#endif
