/* The checks of the set-up that need no sandbox. Each adds its lines to the report. */
#ifndef DOCTOR_SURVEY_H
#define DOCTOR_SURVEY_H

#include "doctor/report.h"
#include "supervisor/launch.h"

/* These three say whether a sandbox can be tried. The first connects the launch to the engine. */
bool survey_engine(struct report *report, struct launch *launch);
bool survey_settings(struct report *report, struct launch *launch);
bool survey_image(struct report *report, const struct launch *launch);

/* Says where each secret would come from. No file is read and no command is run. */
void survey_credentials(struct report *report, const struct launch *launch);
/* After survey_settings(), which asks for the GPU. */
void survey_gpu(struct report *report, const struct launch *launch);

#endif
