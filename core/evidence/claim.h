/* The day's claim, and the pause that overrides it. */
#pragma once

#include "base/clock.h"
#include "core/evidence/session.h"

/* The sweep's day at an instant, counted from 1970. It begins 5 minutes before `day_starts`. */
int64_t claim_day_number(const struct catalog *catalog, int64_t instant);
struct time_text claim_day(const struct catalog *catalog, int64_t instant);

/* Whether a run that ended so, if it was full, makes a good night. */
bool claim_is_good(const char *state);

/* Whether such a run has finished the day in which the session started. */
bool claim_finished(struct session *session, bool *finished, struct error *err);

/* The reason of the job's pause, in the session's arena; NULL if it is not paused. */
bool claim_pause_reason(struct session *session, const char **reason, struct error *err);

/* Pauses the job or, with a NULL reason, resumes it. */
bool claim_set_pause(struct session *session, const char *reason, struct error *err);

/* False, with ERROR_BLOCKED and a block in the diagnostics, while the job is paused. */
bool claim_check_pause(struct session *session, struct error *err);
