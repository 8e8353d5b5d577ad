/* --ask: puts a draft's questions on stderr, one at a time, and reads the answers from stdin. A
 * question that is skipped, or still open when the input ends, stays in the draft. */
#pragma once

#include "core/discover/coverage.h"

/* False, after a warning, if nobody could answer. */
bool ask_has_terminal(void);

void ask_about_subjects(cJSON *subjects);

/* Also drops the children of a table that no longer loses rows. */
void ask_about_targets(struct proposals *proposals);
