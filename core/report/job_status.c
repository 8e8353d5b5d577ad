#include "core/report/job_status.h"

#include "base/clock.h"
#include "base/text.h"
#include "core/evidence/claim.h"
#include "core/evidence/holds.h"
#include "core/report/register.h"

#include <stdlib.h>

enum { RECENT_RUNS = 10 };

static bool read_entries(struct session *session, struct entry_filter filter,
                         struct job_status *job_status, struct entries *entries, struct error *err)
{
    filter.job = session->catalog->job;
    return session_entries(session, filter, &job_status->arena, entries, err);
}

static bool is_sweep(const cJSON *body)
{
    return text_equal(json_string(body, "origin"), origin_names[ORIGIN_SWEEP]);
}

/* Ends are added before starts. */
static bool add_run_entry(struct job_status *job_status, const struct entry *entry,
                          struct error *err)
{
    const bool ends = text_equal(entry->kind, "run");

    for (size_t i = 0; i < job_status->run_count; i++) {
        if (text_equal(job_status->runs[i].id, entry->run)) {
            job_status->runs[i].started = entry->at;
            return true;
        }
    }
    struct past_run *run = ARENA_PUSH(&job_status->arena, job_status->runs, job_status->run_count);
    *run = (struct past_run){.id = entry->run,
                             .state = ends ? entry->state : "interrupted",
                             .started = ends ? 0 : entry->at,
                             .ended = ends ? entry->at : 0,
                             .seq = entry->seq,
                             .head = ends ? entry->hash : NULL};
    return evidence_parse(entry, &job_status->arena, &run->body, err);
}

static int newest_first(const void *a, const void *b)
{
    const int64_t one = ((const struct past_run *)a)->seq;
    const int64_t other = ((const struct past_run *)b)->seq;

    return (one < other) - (one > other);
}

static bool read_runs(struct session *session, struct job_status *job_status, struct error *err)
{
    static const char *const kinds[] = {"run", "start"};
    struct entry_filter filter = {.newest_first = true, .limit = RECENT_RUNS};

    for (size_t k = 0; k < LENGTH(kinds); k++) {
        struct entries entries;

        filter.kind = kinds[k];
        if (!read_entries(session, filter, job_status, &entries, err))
            return false;
        for (size_t i = 0; i < entries.count; i++)
            if (!add_run_entry(job_status, &entries.items[i], err))
                return false;
    }
    if (!job_status->run_count)
        return true;
    qsort(job_status->runs, job_status->run_count, sizeof *job_status->runs, newest_first);
    job_status->run_count = MIN(job_status->run_count, RECENT_RUNS);
    if (!job_status->runs[0].ended)
        job_status->runs[0].state = "unfinished";
    return true;
}

static bool find_verified(struct session *session, struct job_status *job_status, struct error *err)
{
    /* An entry from the future says nothing of how long ago its run was. */
    struct entry_filter filter = {.kind = "run",
                                  .state = "verified",
                                  .or_state = "pending",
                                  .until = clock_now() + CLOCK_SKEW_SECONDS,
                                  .newest_first = true,
                                  .limit = 1};
    struct entries entries;

    while (!job_status->verified_run) {
        cJSON *body = NULL;

        if (!read_entries(session, filter, job_status, &entries, err))
            return false;
        if (!entries.count || entries.items[0].seq <= 0)
            return true;
        if (!evidence_parse(&entries.items[0], &job_status->arena, &body, err))
            return false;
        if (is_sweep(body) && json_flag(body, "full")) {
            job_status->verified_run = entries.items[0].run;
            job_status->verified_at = entries.items[0].at;
        }
        filter.before_seq = entries.items[0].seq;
    }
    return true;
}

bool job_status_read_requests(struct session *session, struct job_status *job_status,
                              struct error *err)
{
    if (!session_requests(session, UNFINISHED_REQUESTS, &job_status->arena, &job_status->requests,
                          err))
        return false;
    for (size_t i = 0; i < job_status->requests.count; i++) {
        const struct request *request = &job_status->requests.items[i];

        job_status->failed_requests += request->ended_at != 0;
        job_status->overdue_requests += request_timeliness(session, request) == TIMELINESS_OVERDUE;
        if (!job_status->oldest_open && !request->ended_at)
            job_status->oldest_open = request;
    }
    return true;
}

bool job_status_read(struct session *session, struct job_status *job_status, struct error *err)
{
    *job_status = (struct job_status){0};
    return read_runs(session, job_status, err) && find_verified(session, job_status, err)
           && claim_pause_reason(session, &job_status->pause_reason, err)
           && read_entries(session, (struct entry_filter){.open_intents = true}, job_status,
                           &job_status->open_intents, err)
           && job_status_read_requests(session, job_status, err)
           && holds_in_force(session, &job_status->arena, &job_status->holds, err);
}

const struct past_run *job_status_last_sweep(const struct job_status *job_status)
{
    for (size_t i = 0; i < job_status->run_count; i++) {
        const struct past_run *run = &job_status->runs[i];

        if (run->ended && is_sweep(run->body)
            && (json_flag(run->body, "full") || !claim_is_good(run->state)))
            return run;
    }
    return NULL;
}
