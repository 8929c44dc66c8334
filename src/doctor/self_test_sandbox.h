/* The settings and the command of the self-test's sandbox. */
#ifndef DOCTOR_SELF_TEST_SANDBOX_H
#define DOCTOR_SELF_TEST_SANDBOX_H

#include "doctor/self_test.h"

/* Becomes its supervisor. Call it in a child, whose environment it replaces. */
_Noreturn void self_test_supervise(const struct self_test *test, const char *scratch,
                                   const char *image, uint16_t echo_server_port);

#endif
