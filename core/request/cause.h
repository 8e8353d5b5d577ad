/* A receipt's `cause`: of a block that can be told to last without another attempt. */
#pragma once

#include "core/evidence/holds.h"

/* For a subject who is alive, and for one whom just these holds stop. */
extern const char alive_cause[];
const char *cause_of_holds(const struct held_subjects *held, struct arena *arena);

bool request_is_on_hold(const struct request *request);
