#include "core/request/task.h"

const char alive_reason[] = "the truth does not show this subject absent; delete the account "
                            "first, repeat with --living, or cancel the request";

struct party party_empty(const struct request_attempt *attempt)
{
    return (struct party){ARENA_NEW(attempt->arena, struct errand *, attempt->count),
                          ARENA_NEW(attempt->arena, struct subject, attempt->count), 0};
}

void party_join(struct party *party, struct errand *errand)
{
    party->errands[party->count] = errand;
    party->subjects[party->count++] = errand->subject;
}

void errand_set_back(struct errand *errand, enum progress progress, const char *reason)
{
    if (progress > errand->progress) {
        errand->progress = progress;
        errand->reason = reason;
    }
}

void errand_stop(struct errand *errand, enum progress progress, const char *reason)
{
    errand->stopped = true;
    errand_set_back(errand, progress, reason);
}

enum progress errand_progress_of(const struct error *err)
{
    if (err->kind == ERROR_BLOCKED)
        return PROGRESS_REVIEW;
    if (err->kind == ERROR_STOPPED)
        return PROGRESS_PENDING;
    return err->kind == ERROR_TRANSIENT || err->kind == ERROR_BUSY ? PROGRESS_RETRY
                                                                   : PROGRESS_FAILED;
}

/* Once the account has been seen absent, one that is alive under its key may be a newcomer's. */
bool errand_needs_absence(const struct errand *errand)
{
    return !errand->request->living || errand->notes.seen_absent;
}
