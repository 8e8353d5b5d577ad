/* Orphans who have passed the guards, and then had to wait for a legal hold or a provider. Every
 * night finds them again. The guards on volume count them only once, since a hold on a large tenant
 * would otherwise block each night for as long as it lasts. */
#pragma once

#include "core/run/run.h"

/* Before the guards: sets each kind's `deferred`. */
bool deferred_recall(struct run *run, struct error *err);

/* After the stores' turns: spares those whom a legal hold has stopped, and notes all who wait. */
bool deferred_record(struct run *run, struct error *err);
