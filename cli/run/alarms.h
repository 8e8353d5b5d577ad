/* How a command tells those who do not read its output. All do nothing unless the catalog asks, and
 * note a failure as a warning. */
#pragma once

#include "core/evidence/session.h"

/* Rewrites `metrics_file` from the ledger, which must be open. */
void alarms_write_metrics(struct session *session);

/* Posts a run's result to `notify` if it `went_wrong`, and otherwise once a day while requests are
 * failed or overdue. Of the last it also warns. Frees `result`. */
void alarms_notify(struct session *session, cJSON *result, bool went_wrong, bool has_ledger);

/* For an `erase` whose request has just failed. */
void alarms_notify_failed_request(struct session *session);

/* Tells a monitor that the night was good. */
void alarms_send_heartbeat(struct session *session);
