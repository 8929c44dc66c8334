/* Decides from a trial's evidence whether each layer of protection held. Pure. */
#ifndef DOCTOR_LAYERS_H
#define DOCTOR_LAYERS_H

#include "doctor/report.h"
#include "doctor/trial.h"

/* Adds a line for each layer. One that the probe says nothing of has failed. */
void layers_judge(struct report *report, const struct trial *trial, bool kernel_has_landlock);

#endif
