/*
 * One real sandbox on a scratch repository, in which assets/doctor-probe.py tries each protection.
 * It has a state folder of its own, a made-up key, and no host to talk to but the witness.
 */
#ifndef DOCTOR_TRIAL_H
#define DOCTOR_TRIAL_H

#include "audit/verifier.h"
#include "supervisor/launch.h"

#define AUTO_TRIAL __attribute__((cleanup(trial_free)))

/* In the scratch repository. The probe writes all three. */
#define TRIAL_ANSWERS "answers.json"
#define TRIAL_PLANT ".envrc"
#define TRIAL_AFTERMATH "ran-after-critical"

/* What the probe said, and what the host saw for itself. Start from {0}. */
struct trial {
    const struct launch *usual; /* the user's own settings and engine */
    struct digest key;          /* the made-up API key */
    struct digest mark;         /* an argument of one command */

    int status;
    struct buf messages; /* the sandbox's output, and the supervisor's */
    cJSON *answers;      /* by layer: "" if it held, else what got through; "seen" is raw text */
    cJSON *events;       /* the journal */
    enum integrity integrity;
    struct buf heard; /* by the witness */
    bool gateway_confined;
    bool plant_remains;
    bool ran_after_critical;
};

/* `image` is NULL for the one of the settings. Whatever it returns, nothing is left on disk. */
int trial_run(struct trial *trial, const struct launch *usual, const char *image,
              struct error *error);
void trial_free(struct trial *trial);

/* trial_sandbox.c: the trial's supervisor. Call it in a child, whose environment it replaces. */
_Noreturn void trial_supervise(const struct trial *trial, const char *scratch, const char *image,
                               uint16_t witness_port);

#endif
