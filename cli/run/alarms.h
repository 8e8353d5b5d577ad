/* How a run tells those who do not read its output. Both do nothing unless the catalog asks, and
 * note a failure as a warning. */
#pragma once

#include "core/evidence/session.h"

/* Rewrites `metrics_file` from the ledger, which must be open. */
void alarms_write_metrics(struct session *session);

/* Posts the result of a run that failed or was blocked to `notify`. Frees `result`. */
void alarms_notify(struct session *session, cJSON *result);
