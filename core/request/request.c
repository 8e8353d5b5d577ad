#include "core/request/request.h"

#include "base/text.h"
#include "core/evidence/lease.h"
#include "core/request/receipt.h"
#include "core/request/scope.h"

#include <string.h>

bool request_take_lease(struct session *session, int64_t wait_ms, bool *won, struct error *err)
{
    return lease_take(session, lease_name(session->catalog->job, ORIGIN_REQUEST, &session->arena),
                      wait_ms, won, err);
}

void request_start(struct request *request)
{
    request->attempts++;
    filing_set_state(request, REQUEST_RUNNING);
}

/* One call of request_erase(). */
struct acceptance {
    const struct session *session;
    struct request_terms terms;
    int64_t clock_behind;
    struct arena *arena;
};

/* A repeat that asks for less than before changes nothing, and otherwise its terms hold. They are
 * never mixed: one call's day with another's --living would erase a living person sooner than
 * either asked. `standing` is NULL unless earlier terms are in force. */
static void set_terms(const struct acceptance *acceptance, const struct request *standing,
                      struct request *request)
{
    const struct request_terms terms = acceptance->terms;
    const int64_t seconds = (terms.after_ms + SECOND_MS - 1) / SECOND_MS;
    struct waiting_state waiting = {0};

    request->due_at += seconds;
    request->living = terms.living;
    if (acceptance->clock_behind)
        waiting =
            (struct waiting_state){.restart_at = acceptance->clock_behind, .wait_seconds = seconds};
    if (standing && standing->due_at <= request->due_at && (standing->living || !terms.living)) {
        request->due_at = standing->due_at;
        request->living = standing->living;
        waiting = waiting_state_of(standing);
        /* Only a new --living may take a key that has come alive again. */
        if (terms.living && !terms.after_ms)
            waiting = (struct waiting_state){0};
    }
    waiting_state_set(request, waiting, acceptance->arena);
}

static bool take_up_again(const struct acceptance *acceptance, struct request *request)
{
    if (!request_is_unfinished(request) || !request_is_due(request))
        return false;
    receipt_continue_round(request, acceptance->arena);
    request->attempts = 0;
    filing_set_state(request, REQUEST_WAITING_RETRY);
    return true;
}

/* Gives whether the request has changed. */
static bool accept(const struct acceptance *acceptance, const struct subject *subject,
                   struct request *request)
{
    const struct request_terms terms = acceptance->terms;
    const struct request before = *request;
    const bool continues = request_is_unfinished(request) && !waiting_was_filed_by_sweep(request);
    /* The terms of a request whose key was reused were given for another person. */
    const bool stands = continues && !before.ended_at && !waiting_state_of(request).key_reused;

    if (terms.retry)
        return take_up_again(acceptance, request);
    if (continues)
        receipt_continue_round(request, acceptance->arena);
    else
        receipt_begin_round(acceptance->session, request, false, acceptance->arena);
    filing_open(acceptance->session, subject, request, acceptance->arena);
    set_terms(acceptance, stands ? &before : NULL, request);
    const bool wakes = !terms.after_ms && request_state(&before) != REQUEST_ACCEPTED
                       && request_state(&before) != REQUEST_RUNNING;
    const bool changed = !stands || wakes || acceptance->session->lease
                         || request->due_at != before.due_at || request->living != before.living;
    if (!changed)
        *request = before;
    return receipt_note_origin(request, terms.reference, terms.received_at, acceptance->arena)
           || changed;
}

/* With the lease, the requests are filed as running. */
static bool file(struct session *session, const struct subject *subjects, size_t count,
                 struct request_terms terms, struct arena *arena, struct requests *requests,
                 struct error *err)
{
    struct acceptance acceptance = {session, terms, .arena = arena};
    bool *changed = ARENA_NEW(arena, bool, count);

    if ((terms.after_ms && !evidence_ahead_of_clock(session, &acceptance.clock_behind, err))
        || !scope_remember(session, err) || !evidence_read_head(session, err))
        return false;
    for (bool conflict = true; conflict;) {
        if (!filing_read(session, subjects, count, arena, requests, err)
            || !waiting_cancel_revived(session, *requests, ARENA_NEW(arena, bool, count), err))
            return false;
        for (size_t i = 0; i < count; i++) {
            changed[i] = accept(&acceptance, &subjects[i], &requests->items[i]);
            if (session->lease && changed[i])
                request_start(&requests->items[i]);
        }
        if (!filing_write(session, *requests, changed, &conflict, err))
            return false;
    }
    return true;
}

static bool await_turn(struct session *session, struct turnstile *queue, struct error *err)
{
    bool won = false;

    if (!request_take_lease(session, REQUEST_WAIT_MS - queue->waited_ms, &won, err))
        return false;
    if (won)
        turnstile_leave(queue);
    else
        diagnostics_warn(&session->diagnostics,
                         "other erasures kept this one waiting; the next run does it");
    return true;
}

/* Of requests that are not due, only the freeze is carried out. Others may have worked on them
 * while this process waited for its turn. */
static bool freeze_early(struct session *session, struct checkers *checkers,
                         const struct subject *subjects, struct request_terms terms,
                         struct arena *arena, struct requests *requests, struct error *err)
{
    struct requests waiting = {ARENA_NEW(arena, struct request, requests->count), 0};
    bool wanted = false;

    for (size_t i = 0; i < requests->count; i++)
        wanted |= request_wants_freeze(session->catalog, &requests->items[i]);
    if (!wanted)
        return true;
    if (!await_turn(session, terms.queue, err))
        return false;
    if (!session->lease)
        return error_set(err, ERROR_BUSY, "the request is accepted, but has not frozen yet");
    if (!filing_read(session, subjects, requests->count, arena, requests, err))
        return false;
    for (size_t i = 0; i < requests->count; i++)
        if (request_state(&requests->items[i]) == REQUEST_ACCEPTED)
            waiting.items[waiting.count++] = requests->items[i];
    return attempt_requests(session, checkers, OCCASION_CALL, waiting, arena, err)
           && filing_read(session, subjects, requests->count, arena, requests, err);
}

bool request_erase(struct session *session, const struct subject *subjects, size_t count,
                   struct request_terms terms, struct arena *arena, struct requests *requests,
                   struct error *err)
{
    SCOPED(checkers) checkers = {.catalog = session->catalog};
    bool ok = (terms.after_ms || terms.no_wait || await_turn(session, terms.queue, err))
              && file(session, subjects, count, terms, arena, requests, err);

    if (ok && session->lease)
        ok = attempt_requests(session, &checkers, OCCASION_CALL, *requests, arena, err);
    else if (ok && !terms.no_wait)
        ok = (!terms.living || waiting_update(session, &checkers, *requests, true, arena, err))
             && (!terms.after_ms
                 || freeze_early(session, &checkers, subjects, terms, arena, requests, err));
    if (session->lease)
        lease_drop(session);
    return ok;
}

bool request_find(struct session *session, const char *id, struct request *request,
                  struct error *err)
{
    const struct request_filter filter = {.ids = &id, .id_count = 1};
    struct requests found = {0};

    if (text_valid(id, strlen(id))
        && !session_requests(session, filter, &session->arena, &found, err))
        return false;
    /* What was given may be a key, so it is not repeated. */
    if (!found.count) {
        error_set(err, ERROR_USAGE, "the ledger has no such request");
        return error_hint(err, "\"orphan-sweep status\" lists the open ones.");
    }
    *request = found.items[0];
    return true;
}

static bool is_at_a_provider(const struct request *request)
{
    cJSON *receipt = receipt_open(request);
    bool sent = false;

    FOR_EACH_JSON (line, json_member(receipt, "targets"))
        sent |= text_equal(json_string(line, "result"), "pending");
    cJSON_Delete(receipt);
    return sent;
}

bool request_cancel(struct session *session, const char *id, struct request *request,
                    struct error *err)
{
    for (bool conflict = true; conflict;) {
        if (!request_find(session, id, request, err))
            return false;
        const enum request_state state = request_state(request);
        if (state == REQUEST_CANCELLED)
            break;
        if (state == REQUEST_RUNNING || state == REQUEST_PENDING || state == REQUEST_VERIFIED)
            return error_set(err, ERROR_USAGE, "too late to cancel %s: it is %s", id,
                             request->state);
        if (request_is_on_hold(request) && is_at_a_provider(request))
            return error_set(err, ERROR_USAGE, "too late to cancel %s: a provider has it", id);
        filing_set_state(request, REQUEST_CANCELLED);
        if (!filing_write(session, (struct requests){request, 1}, NULL, &conflict, err))
            return false;
    }
    return session_note_cancelled(session, request, err);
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
            struct request *request = &requests.items[i];

            fresh[i] = !request->version || request->ended_at;
            if (!fresh[i])
                continue;
            if (request_is_unfinished(request))
                receipt_continue_round(request, &arena);
            else
                receipt_begin_round(session, request, true, &arena);
            filing_open(session, &subjects[i], request, &arena);
            filing_set_state(request, REQUEST_WAITING_RETRY);
        }
        ok = ok && filing_write(session, requests, fresh, &conflict, err);
    }
    return ok;
}
