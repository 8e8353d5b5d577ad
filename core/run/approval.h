/* `--approve RUN` releases the orphans that a blocked run found, under the same catalog and truth,
 * for seven days. Later runs honour the last approval until then, so a retry needs no flag. */
#pragma once

#include "core/run/run.h"

enum { APPROVAL_SECONDS = 7 * DAY_SECONDS };

/* A run that cannot be approved is a usage error. A NULL id loads nothing. */
bool approval_load(struct run *run, const char *id, struct error *err);

/* Remembers the loaded approval, or loads the remembered one if it still holds. */
bool approval_remember(struct run *run, struct error *err);

/* Whether that guard blocked the approved run. */
bool approval_lifts(const struct run *run, const char *guard);

/* Whether the approved run judged this kind by the present truth. */
bool approval_covers(const struct run *run, const struct kind_run *kind);

/* Sets the `approved` of a covered kind and of its targets. */
bool approval_apply(struct run *run, struct kind_run *kind, struct error *err);

/* Then: the same for the targets of those instances in which that run saw orphans. */
bool approval_apply_to_instances(struct run *run, struct error *err);

/* Files this run's orphans, and adds to its entry what an approval is bound to. */
bool approval_offer(struct run *run, struct error *err);
void approval_describe(const struct run *run, cJSON *body);
