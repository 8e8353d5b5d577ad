#pragma once

#include "core/run/run.h"

/* Spares the subjects whose request is not yet due. Requests arrive during a run, so each store's
 * turn begins with this. */
bool spare_requested(struct run *run, struct error *err);
