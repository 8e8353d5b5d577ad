/* How results and the evidence name a target. */
#pragma once

#include "core/ports/config.h"

/* Changes when the target comes to mean other rows. */
struct target_id {
    char text[17];
};
struct target_id target_id(const struct target *target);

/* Adds store, target, column and action. */
void target_to_json(const struct target *target, cJSON *object);
