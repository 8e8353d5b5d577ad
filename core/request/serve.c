#include "core/request/serve.h"

#include "base/text.h"
#include "core/evidence/lease.h"
#include "core/request/receipt.h"

struct service {
    struct session *session;
    struct checkers *checkers;
    enum serving serving;
    struct arena arena;
};

/* Sets a flag for each request whose holds are the same or whose subject is still alive. Another
 * attempt would only add to the evidence, perhaps every minute. A truth that fails tells nothing.
 */
static bool find_still_blocked(struct service *service, struct requests open, bool *blocked,
                               struct error *err)
{
    const struct catalog *catalog = service->session->catalog;
    struct subject *subjects = ARENA_NEW(&service->arena, struct subject, open.count);
    enum presence *presences = ARENA_NEW(&service->arena, enum presence, open.count);
    SCOPED(held_subjects) held = {0};
    struct error unreported;

    if (!holds_refresh(service->session, &held, err))
        return false;
    const char *same_holds = cause_of_holds(&held, &service->arena);
    for (size_t i = 0; i < open.count; i++) {
        if (request_state(&open.items[i]) != REQUEST_BLOCKED)
            continue;
        cJSON *receipt = receipt_open(&open.items[i]);
        blocked[i] = text_equal(json_string(receipt, "cause"), same_holds)
                     || waiting_state_of(&open.items[i]).key_reused;
        if (!text_equal(json_string(receipt, "cause"), alive_cause)
            || !request_subject(catalog, &open.items[i], &subjects[i]))
            subjects[i].kind = NULL;
        cJSON_Delete(receipt);
    }
    for (size_t k = 0; k < catalog->kind_count; k++)
        absence_confirm_subjects(checkers_get(service->checkers, &catalog->kinds[k]), subjects,
                                 open.count, presences, &unreported);
    for (size_t i = 0; i < open.count; i++)
        blocked[i] |= presences[i] == PRESENCE_ALIVE;
    return true;
}

/* Those that are due, and those that only want their freeze. */
static bool read_work(struct service *service, struct requests *work, struct error *err)
{
    size_t kept = 0;

    if (!session_requests(service->session, OPEN_REQUESTS, &service->arena, work, err))
        return false;
    bool *left_out = ARENA_NEW(&service->arena, bool, work->count);
    if (service->serving == SERVE_BETWEEN_NIGHTS
        && !find_still_blocked(service, *work, left_out, err))
        return false;
    for (size_t i = 0; i < work->count; i++) {
        const struct request *request = &work->items[i];

        left_out[i] |=
            service->serving == SERVE_UNBLOCKED && request_state(request) == REQUEST_BLOCKED;
        if (!left_out[i]
            && (request_is_due(request)
                || request_wants_freeze(service->session->catalog, request)))
            work->items[kept++] = *request;
    }
    work->count = kept;
    return true;
}

/* A request blocks the run on the night that it becomes blocked. After that it is a warning, so
 * that one mistaken key does not hide every later night's state. A legal hold is no mistake. */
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
    if (state == REQUEST_BLOCKED && (was_blocked || request_is_on_hold(request)))
        diagnostics_warn(&session->diagnostics, "%s; see \"%s\"", err.message, err.hint);
    else if (state == REQUEST_BLOCKED)
        diagnostics_block(&session->diagnostics, "request", err.message, err.hint);
    else if (state != REQUEST_VERIFIED && state != REQUEST_PENDING)
        diagnostics_fail(&session->diagnostics, NULL, &err);
}

/* A pending request cannot be cancelled, so it need not be marked as running. */
static bool serve(struct service *service, cJSON *served, struct error *err)
{
    struct session *session = service->session;
    struct requests work = {0};
    bool *due = NULL;
    bool *was_blocked = NULL;

    for (bool conflict = true; conflict;) {
        if (!read_work(service, &work, err))
            return false;
        bool *started = ARENA_NEW(&service->arena, bool, work.count);
        due = ARENA_NEW(&service->arena, bool, work.count);
        was_blocked = ARENA_NEW(&service->arena, bool, work.count);
        for (size_t i = 0; i < work.count; i++) {
            struct request *request = &work.items[i];

            due[i] = request_is_due(request);
            was_blocked[i] =
                request_state(request) == REQUEST_BLOCKED && !request_is_on_hold(request);
            started[i] = due[i] && request_state(request) != REQUEST_PENDING;
            if (started[i])
                request_start(request);
        }
        if (!filing_write(session, work, started, &conflict, err))
            return false;
    }
    const enum occasion occasion =
        service->serving == SERVE_BETWEEN_NIGHTS ? OCCASION_BETWEEN_NIGHTS : OCCASION_NIGHT;
    if (work.count
        && !attempt_requests(session, service->checkers, occasion, work, &service->arena, err))
        return false;
    for (size_t i = 0; i < work.count; i++)
        if (due[i])
            tell_run(session, &work.items[i], was_blocked[i], served);
    return true;
}

static bool warn_of_held(struct service *service, struct error *err)
{
    struct requests work = {0};

    if (!read_work(service, &work, err))
        return false;
    for (size_t i = 0; i < work.count; i++)
        if (request_is_due(&work.items[i]))
            diagnostics_warn(
                &service->session->diagnostics,
                "request %s is due, and was left as --hold asks; the next run carries it out "
                "unless it is cancelled",
                work.items[i].id);
    return true;
}

static bool review_and_serve(struct service *service, cJSON *served, struct error *err)
{
    struct session *session = service->session;
    const bool all = service->serving != SERVE_UNBLOCKED;
    struct requests unfinished = {0};

    return session_requests(session, all ? UNFINISHED_REQUESTS : OPEN_REQUESTS, &service->arena,
                            &unfinished, err)
           && waiting_update(session, service->checkers, unfinished, all, &service->arena, err)
           && (service->serving == SERVE_NONE ? warn_of_held(service, err)
                                              : serve(service, served, err));
}

bool request_serve_due(struct session *session, struct checkers *checkers, enum serving serving,
                       cJSON *served, struct error *err)
{
    struct service service = {session, checkers, .serving = serving};
    struct requests waiting = {0};
    bool won = false;
    bool ok = (serving == SERVE_UNBLOCKED
                   ? read_work(&service, &waiting, err)
                   : session_requests(session, UNFINISHED_REQUESTS, &service.arena, &waiting, err))
              && (!waiting.count || request_take_lease(session, REQUEST_WAIT_MS, &won, err));

    if (won) {
        ok = review_and_serve(&service, served, err);
        lease_drop(session);
    } else if (ok && waiting.count) {
        diagnostics_warn(&session->diagnostics,
                         "another process is at work on the erasure requests");
    }
    arena_free(&service.arena);
    return ok;
}
