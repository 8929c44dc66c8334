/*
 * The scripts that stand before sudo, apt, npm, git and the interpreters on a sandbox's PATH. They
 * are a convenience and no guard: they run inside, with no more rights than the agent has.
 *
 * There is one assets/shim_*.sh for each kind of program. That for apt leads to prefix_apt.py,
 * which installs without root into a prefix in the project's home; the other prefix_*.py serve it.
 */
#ifndef TOOLS_SHIMS_H
#define TOOLS_SHIMS_H

#include "session/session.h"

/* Puts them in the session's shared folder, where entrypoint.sh looks for them. */
int shims_share(const struct session *session, struct error *error);

#endif
