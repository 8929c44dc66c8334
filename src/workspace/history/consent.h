/* Asking the user before their folder is changed. */
#ifndef WORKSPACE_HISTORY_CONSENT_H
#define WORKSPACE_HISTORY_CONSENT_H

#include "workspace/history/diff.h"

/*
 * Shows the selection and asks, unless the request says yes. Returns 1 for yes, 0 for no, or -1 if
 * there is no terminal to ask on, or no folder of the user's.
 */
int consent_obtain(const struct selection *selection, struct diff_style style, const char *question,
                   struct error *error);

#endif
