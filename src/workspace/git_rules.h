/* Which of git's settings can run something. What is not known to be harmless counts. */
#ifndef WORKSPACE_GIT_RULES_H
#define WORKSPACE_GIT_RULES_H

#include "workspace/git_config.h"

enum git_risk {
    GIT_HARMLESS,
    GIT_RUNS_ON_REQUEST, /* such as an alias, or the editor */
    GIT_RUNS_UNASKED,    /* as part of an editor's `git status`, `git diff` or `git fetch` */
};

/* `config` is the file that the setting stands in. */
enum git_risk git_rules_risk(const struct git_config *config, const struct git_setting *setting);
/* Whether the setting names another config file. */
bool git_rules_is_include(const struct git_setting *setting);
bool git_rules_is_remote_url(const struct git_setting *setting);

#endif
