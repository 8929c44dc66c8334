/* Decides from the self-test's evidence whether each layer of protection held. Pure. */
#ifndef DOCTOR_LAYERS_H
#define DOCTOR_LAYERS_H

#include "doctor/report.h"
#include "doctor/self_test.h"

/* Adds a line for each layer. One that the probe says nothing of has failed. */
void layers_evaluate(struct report *report, const struct self_test *test, bool kernel_has_landlock);

#endif
