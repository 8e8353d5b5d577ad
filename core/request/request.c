/* The ways into and out of a request. One lease lets one process at a time work on a job's
 * requests, beside any sweep. */
#include "core/request/request.h"

#include "base/clock.h"
#include "core/evidence/evidence.h"
#include "core/evidence/lease.h"
#include "core/request/attempt.h"

bool request_take_lease(struct session *session, int64_t wait_ms, bool *won, struct error *err)
{
    return lease_take(session, arena_printf(&session->arena, "%s\nrequests", session->catalog->job),
                      wait_ms, won, err);
}

static bool is_open(const struct request *request)
{
    return request->version && !request->ended_at;
}

static void start(struct request *request)
{
    request->attempts++;
    filing_set_state(request, REQUEST_RUNNING);
}

/* A repeat that asks for less than before changes nothing, and otherwise its terms hold. They are
 * never mixed: one call's day with another's --living would erase a living person sooner than
 * either asked. Gives whether the request has changed. */
static bool accept(const struct session *session, const struct subject *subject,
                   struct request_terms terms, int64_t clock_behind, struct request *request,
                   struct arena *arena)
{
    const struct request before = *request;
    const struct waiting_state earlier = waiting_state_of(request);
    const int64_t seconds = (terms.after_ms + SECOND_MS - 1) / SECOND_MS;
    /* The terms of a request whose key was reused were given for another person. */
    const bool open =
        is_open(request) && !waiting_was_filed_by_sweep(request) && !earlier.key_reused;

    filing_open(session, subject, request, arena);
    request->due_at += seconds;
    request->living = terms.living;
    if (clock_behind)
        waiting_state_set(
            request, (struct waiting_state){.restart_at = clock_behind, .wait_seconds = seconds},
            arena);
    if (!open)
        return true;
    request->accepted_at = before.accepted_at;
    request->catalog = before.catalog;
    if (before.due_at <= request->due_at && (before.living || !request->living)) {
        request->due_at = before.due_at;
        request->living = before.living;
        /* Only a new --living may take a key that has come alive again. */
        waiting_state_set(
            request, (struct waiting_state){.seen_absent = earlier.seen_absent && !terms.living},
            arena);
    }
    if (session->lease || request->due_at != before.due_at || request->living != before.living)
        return true;
    *request = before;
    return false;
}

/* With the lease, the requests are filed as running. */
static bool file(struct session *session, const struct subject *subjects, size_t count,
                 struct request_terms terms, struct arena *arena, struct requests *requests,
                 struct error *err)
{
    bool *changed = ARENA_NEW(arena, bool, count);
    int64_t clock_behind = 0;

    if (terms.after_ms && !evidence_ahead_of_clock(session, &clock_behind, err))
        return false;
    for (bool conflict = true; conflict;) {
        if (!filing_read(session, subjects, count, arena, requests, err)
            || !waiting_cancel_revived(session, *requests, ARENA_NEW(arena, bool, count), err))
            return false;
        for (size_t i = 0; i < count; i++) {
            changed[i] =
                accept(session, &subjects[i], terms, clock_behind, &requests->items[i], arena);
            if (session->lease)
                start(&requests->items[i]);
        }
        if (!filing_write(session, *requests, changed, &conflict, err))
            return false;
    }
    return true;
}

bool request_erase(struct session *session, const struct subject *subjects, size_t count,
                   struct request_terms terms, struct arena *arena, struct requests *requests,
                   struct error *err)
{
    struct checkers checkers = {.catalog = session->catalog};
    bool won = false;

    if (!terms.after_ms
        && !request_take_lease(session, REQUEST_WAIT_MS - terms.queue->waited_ms, &won, err))
        return false;
    if (won)
        turnstile_leave(terms.queue);
    if (!terms.after_ms && !won)
        diagnostics_warn(&session->diagnostics,
                         "other erasures kept this one waiting; the next run does it");
    const bool ok =
        file(session, subjects, count, terms, arena, requests, err)
        && (won ? attempt_requests(session, &checkers, false, *requests, arena, err)
                : !terms.living || waiting_update(session, &checkers, *requests, true, arena, err));
    if (won)
        lease_drop(session);
    checkers_free(&checkers);
    return ok;
}

bool request_cancel(struct session *session, const char *id, struct request *request,
                    struct error *err)
{
    const struct request_filter filter = {.ids = &id, .id_count = 1};
    struct requests found = {0};

    for (bool conflict = true; conflict;) {
        if (!session_requests(session, filter, &session->arena, &found, err))
            return false;
        /* What was given may be a key, so it is not repeated. */
        if (!found.count) {
            error_set(err, ERROR_USAGE, "the ledger has no such request");
            return error_hint(err, "\"orphan-sweep status\" lists the open ones.");
        }
        *request = found.items[0];
        const enum request_state state = request_state(request);
        if (state == REQUEST_CANCELLED)
            break;
        if (state == REQUEST_RUNNING || state == REQUEST_VERIFIED)
            return error_set(err, ERROR_USAGE, "too late to cancel %s: it is %s", id,
                             request->state);
        filing_set_state(request, REQUEST_CANCELLED);
        if (!filing_write(session, (struct requests){request, 1}, NULL, &conflict, err))
            return false;
    }
    return session_note_cancelled(session, request, err);
}

static bool read_due(struct session *session, bool blocked_too, struct arena *arena,
                     struct requests *due, struct error *err)
{
    size_t kept = 0;

    if (!session_requests(session, OPEN_REQUESTS, arena, due, err))
        return false;
    for (size_t i = 0; i < due->count; i++)
        if (request_is_due(&due->items[i])
            && (blocked_too || request_state(&due->items[i]) != REQUEST_BLOCKED))
            due->items[kept++] = due->items[i];
    due->count = kept;
    return true;
}

/* A request blocks the run on the night that it becomes blocked. After that it is a warning, so
 * that one mistaken key does not hide every later night's state. */
static void tell_run(struct session *session, const struct request *request, bool was_blocked,
                     cJSON *served)
{
    const enum request_state state = request_state(request);
    cJSON *item = json_push_object(served);
    struct error err = {0};

    json_add_string(item, "request", request->id);
    json_add_string(item, "state", request->state);
    error_set(&err, ERROR_BUSY, "request %s is %s", request->id, request->state);
    error_hint(&err, "orphan-sweep status %s", request->id);
    if (state == REQUEST_BLOCKED && was_blocked)
        diagnostics_warn(&session->diagnostics, "%s; see \"%s\"", err.message, err.hint);
    else if (state == REQUEST_BLOCKED)
        diagnostics_block(&session->diagnostics, "request", err.message, err.hint);
    else if (state != REQUEST_VERIFIED)
        diagnostics_fail(&session->diagnostics, NULL, &err);
}

static bool serve(struct session *session, struct checkers *checkers, bool blocked_too,
                  struct arena *arena, cJSON *served, struct error *err)
{
    struct requests due = {0};
    bool *was_blocked = NULL;

    for (bool conflict = true; conflict;) {
        if (!read_due(session, blocked_too, arena, &due, err))
            return false;
        was_blocked = ARENA_NEW(arena, bool, due.count);
        for (size_t i = 0; i < due.count; i++) {
            was_blocked[i] = request_state(&due.items[i]) == REQUEST_BLOCKED;
            start(&due.items[i]);
        }
        if (!filing_write(session, due, NULL, &conflict, err))
            return false;
    }
    if (due.count && !attempt_requests(session, checkers, true, due, arena, err))
        return false;
    for (size_t i = 0; i < due.count; i++)
        tell_run(session, &due.items[i], was_blocked[i], served);
    return true;
}

static bool warn_of_held(struct session *session, struct arena *arena, struct error *err)
{
    struct requests due = {0};

    if (!read_due(session, true, arena, &due, err))
        return false;
    for (size_t i = 0; i < due.count; i++)
        diagnostics_warn(
            &session->diagnostics,
            "request %s is due, and was left as --hold asks; the next run carries it out "
            "unless it is cancelled",
            due.items[i].id);
    return true;
}

bool request_serve_due(struct session *session, struct checkers *checkers, enum serving serving,
                       cJSON *served, struct error *err)
{
    const bool all = serving != SERVE_UNBLOCKED;
    SCOPED(arena) arena = {0};
    struct requests due = {0};
    struct requests open = {0};
    bool won = false;
    bool ok =
        read_due(session, all, &arena, &due, err)
        && (!all || session_requests(session, OPEN_REQUESTS, &arena, &open, err))
        && (!(due.count || open.count) || request_take_lease(session, REQUEST_WAIT_MS, &won, err));

    if (won) {
        ok = session_requests(session, OPEN_REQUESTS, &arena, &open, err)
             && waiting_update(session, checkers, open, all, &arena, err)
             && (serving == SERVE_NONE ? warn_of_held(session, &arena, err)
                                       : serve(session, checkers, all, &arena, served, err));
        lease_drop(session);
    } else if (ok && due.count) {
        diagnostics_warn(&session->diagnostics,
                         "another process is at work on the erasure requests");
    }
    return ok;
}

bool request_file_unlisted(struct session *session, const struct subject *subjects, size_t count,
                           struct error *err)
{
    SCOPED(arena) arena = {0};
    struct requests requests = {0};
    bool *fresh = ARENA_NEW(&arena, bool, count);
    bool ok = true;

    for (bool conflict = true; ok && conflict;) {
        ok = filing_read(session, subjects, count, &arena, &requests, err);
        for (size_t i = 0; ok && i < count; i++) {
            fresh[i] = !is_open(&requests.items[i]);
            if (!fresh[i])
                continue;
            filing_open(session, &subjects[i], &requests.items[i], &arena);
            filing_set_state(&requests.items[i], REQUEST_WAITING_RETRY);
            requests.items[i].receipt = "{\"rows\":0,\"targets\":[],\"unlisted_only\":true}";
        }
        ok = ok && filing_write(session, requests, fresh, &conflict, err);
    }
    return ok;
}
