#include "core/evidence/claim.h"

#include "base/text.h"
#include "core/evidence/evidence.h"

/* A start this much too early still belongs to the coming day, so jitter never skips a night. */
enum { EARLY_SECONDS = 5 * MINUTE_SECONDS };

int64_t claim_day_number(const struct catalog *catalog, int64_t instant)
{
    return (instant + EARLY_SECONDS - catalog->day_starts) / DAY_SECONDS;
}

struct time_text claim_day(const struct catalog *catalog, int64_t instant)
{
    return clock_date(claim_day_number(catalog, instant) * DAY_SECONDS);
}

bool claim_is_good(const char *state)
{
    return text_equal(state, "verified") || text_equal(state, "pending");
}

bool claim_finished(struct session *session, bool *finished, struct error *err)
{
    const struct time_text day = claim_day(session->catalog, session->started);
    const char *state = NULL;

    if (!session_claim(session, day.text, &state, err))
        return false;
    *finished = claim_is_good(state);
    return true;
}

static const char *pause_fact(struct session *session)
{
    return arena_printf(&session->arena, "pause:%s", session->catalog->job);
}

bool claim_pause_reason(struct session *session, const char **reason, struct error *err)
{
    return session_fact(session, pause_fact(session), reason, err);
}

bool claim_set_pause(struct session *session, const char *reason, struct error *err)
{
    const struct fact fact = {pause_fact(session), reason};
    cJSON *body = cJSON_CreateObject();

    json_add_string(body, "actor", session->actor);
    if (reason)
        json_add_string(body, "reason", reason);
    return evidence_append(session, &(struct entry){.kind = reason ? "pause" : "resume"}, body,
                           (struct ledger_change){.facts = &fact, .fact_count = 1}, NULL, err);
}

bool claim_check_pause(struct session *session, struct error *err)
{
    const char *reason = NULL;

    if (!claim_pause_reason(session, &reason, err))
        return false;
    if (!reason)
        return true;
    error_set(err, ERROR_BLOCKED, "the sweep is paused: %s", reason);
    error_hint(err, "orphan-sweep resume");
    diagnostics_block(&session->diagnostics, "paused", err->message, err->hint);
    return false;
}
