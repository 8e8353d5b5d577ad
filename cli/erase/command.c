#include "base/stop.h"
#include "base/text.h"
#include "cli/erase/result.h"
#include "cli/run/alarms.h"
#include "core/ports/store_calls.h"
#include "core/request/request.h"

#include <string.h>

static bool read_received(const struct invocation *call, int64_t *instant, struct error *err)
{
    const char *text = option_value(call, "received");

    if (!text)
        return true;
    size_t size = strlen(text);
    SCOPED(arena) arena = {0};
    text_trim(&text, &size);
    text = arena_copy(&arena, text, size);
    const enum instant_verdict verdict = clock_parse_instant(text, instant);
    if (verdict == INSTANT_WITHOUT_ZONE)
        error_format(err, ERROR_USAGE, "--received is ambiguous: its time has no zone");
    else if (verdict == INSTANT_UNREADABLE)
        error_format(err, ERROR_USAGE,
                     strspn(text, "0123456789") <= 2 && strpbrk(text, "/.-")
                         ? "--received is ambiguous: day and month could be in either order"
                         : "--received is no ISO date, or names a day that does not exist");
    else if (*instant > clock_now() + CLOCK_SKEW_SECONDS)
        error_format(err, ERROR_USAGE, "--received lies in the future: it is now %s",
                     clock_timestamp(clock_now()).text);
    else if (*instant < DAY_SECONDS)
        error_format(err, ERROR_USAGE, "--received must be later than 1970-01-01");
    else
        return true;
    return error_hint(err,
                      "Write the year first, as in %s, which is a day in UTC, or %sT09:30+01:00.",
                      clock_date(clock_now()).text, clock_date(clock_now() - DAY_SECONDS).text);
}

static bool compile_expressions(const struct catalog *catalog, struct error *err)
{
    for (size_t i = 0; i < catalog->store_count; i++)
        if (!store_compile_expressions(&catalog->stores[i], err))
            return false;
    return true;
}

static bool reaches_stores(const struct catalog *catalog, const struct subject_kind *kind,
                           struct request_terms terms)
{
    bool reaches = !terms.after_ms;

    for (size_t i = 0; i < catalog->store_count; i++)
        reaches |= store_freezes(&catalog->stores[i], kind);
    return reaches && !terms.no_wait;
}

/* Of the erasures that wait on one host, only the next in line connects to anything. */
static bool submit(struct invocation *call, const struct key_list *list, struct request_terms terms,
                   struct requests *requests, struct error *err)
{
    const bool works = reaches_stores(call->catalog, list->subjects[0].kind, terms);
    const bool erases = works && !terms.after_ms;
    struct turnstile queue = {.descriptor = -1};

    if (erases && !catalog_try_secrets(call->catalog, err))
        return false;
    stop_watch(settings_ms(&call->catalog->settings, "time_limit"));
    if (works)
        queue = turnstile_enter(call->catalog->path, REQUEST_WAIT_MS * 3 / 2);
    terms.queue = &queue;
    const bool ok = (!erases || compile_expressions(call->catalog, err))
                    && (call->session || invocation_open_ledger(call, ACCESS_CREATE, err))
                    && request_erase(call->session, list->subjects, list->subject_count, terms,
                                     &call->arena, requests, err);
    turnstile_leave(&queue);
    return ok;
}

static enum status status_of(const struct session *session, const struct request *request,
                             struct request_terms terms)
{
    const enum request_state state = request_state(request);

    if (terms.no_wait && state == REQUEST_RUNNING)
        return STATUS_DONE;
    /* One that should have been done or frozen by now and is only accepted is no success. */
    if (state == REQUEST_ACCEPTED && !terms.no_wait
        && (!terms.after_ms
            || (session->diagnostics.failure_count
                && request_wants_freeze(session->catalog, request))))
        return STATUS_FAILED;
    return erase_status(request);
}

/* No run takes up a request that has failed, so this is the time to tell of it. */
static void raise_alarms(struct session *session, struct requests requests, bool retried)
{
    const int64_t allowed = session->catalog->deadline_seconds;
    bool failed = false;

    for (const struct request *request = requests.items; request < requests.items + requests.count;
         request++) {
        failed |= request_state(request) == REQUEST_FAILED;
        if (allowed && request_state(request) == REQUEST_ACCEPTED
            && request->due_at > request->received_at + allowed)
            diagnostics_warn(&session->diagnostics, "a request will be due after its \"deadline\"");
    }
    if (failed || retried)
        alarms_write_metrics(session);
    if (failed)
        alarms_notify_failed_request(session);
}

static bool carry_out(struct invocation *call, const struct key_list *list,
                      struct request_terms terms, struct error *err)
{
    struct requests requests = {0};

    if (!submit(call, list, terms, &requests, err))
        return false;
    SCOPED(receipt_reader) reader = {.scope.session = call->session};
    raise_alarms(call->session, requests, terms.retry);
    for (size_t i = 0; i < list->count; i++) {
        const struct request *request = &requests.items[list->keys[i].subject];
        const enum status own = status_of(call->session, request, terms);

        call->status = MAX(call->status, own);
        if (!erase_print(call, &reader, request, list->keys[i], list->count == 1, err))
            return false;
    }
    return true;
}

static bool print_as_it_is(struct invocation *call, const struct request *request,
                           struct error *err)
{
    SCOPED(receipt_reader) reader = {.scope.session = call->session};

    return erase_print(call, &reader, request, (struct listed_key){0}, true, err);
}

static bool retry(struct invocation *call, const char *id, struct error *err)
{
    struct request request;
    struct subject subject;
    const struct key_list list = {&(struct listed_key){0}, 1, &subject, 1};

    if (!request_find(call->session, id, &request, err))
        return false;
    if (request_state(&request) == REQUEST_VERIFIED)
        return print_as_it_is(call, &request, err);
    if (request_state(&request) == REQUEST_CANCELLED || !request_is_due(&request))
        return error_set(err, ERROR_USAGE, "cannot retry %s: it is %s", id,
                         request.ended_at ? request.state : "not yet due");
    if (request_subject(call->catalog, &request, &subject))
        return carry_out(
            call, &list,
            (struct request_terms){.retry = true, .no_wait = option_given(call, "no-wait")}, err);
    error_set(err, ERROR_USAGE, "cannot retry %s: %s", id,
              request.key ? "the catalog no longer has its kind of subject"
                          : "the ledger does not have its key");
    return error_hint(err, "Repeat \"orphan-sweep erase KEY\"; the request keeps its clock.");
}

static bool act_on_request(struct invocation *call, struct error *err)
{
    static const char *const for_keys[] = {"after", "living", "reference", "received"};
    const bool cancels = option_given(call, "cancel");
    bool misplaced = call->operand_count
                     || (cancels && (option_given(call, "retry") || option_given(call, "no-wait")));
    struct request request;

    for (size_t i = 0; i < LENGTH(for_keys); i++)
        misplaced |= option_given(call, for_keys[i]);
    if (misplaced)
        return error_set(err, ERROR_USAGE, "--%s takes a request, and no key or terms for it",
                         cancels ? "cancel" : "retry");
    if (!invocation_open_ledger(call, ACCESS_CREATE, err))
        return false;
    if (!cancels)
        return retry(call, option_value(call, "retry"), err);
    return request_cancel(call->session, option_value(call, "cancel"), &request, err)
           && print_as_it_is(call, &request, err);
}

static bool erase(struct invocation *call, struct error *err)
{
    struct request_terms terms = {.living = option_given(call, "living"),
                                  .no_wait = option_given(call, "no-wait")};
    struct key_list list;

    if (option_given(call, "cancel") || option_given(call, "retry"))
        return act_on_request(call, err);
    return option_duration(call, "after", &terms.after_ms, err)
           && option_text(call, "reference", &terms.reference, err)
           && read_received(call, &terms.received_at, err) && key_list_read(call, &list, err)
           && carry_out(call, &list, terms, err);
}

static const struct command_option options[] = {
    {"subject", "KIND", "the kind of subject, if the catalog has several", 0, false},
    {"after", "DURATION", "a cooling-off period, such as 7d; a run then carries it out", 0, false},
    {"living", NULL, "erase even if the truth shows the subject alive", 0, false},
    {"no-wait", NULL, "only accept it, for \"run --requests\" or the night", 0, false},
    {"reference", "TEXT", "its ticket; kept in the register, so name no person", 0, false},
    {"received", "DATE", "when it came in, as 2026-12-01, if that was earlier", 0, false},
    {"retry", "REQUEST", "try a request again that is not yet done", 0, false},
    {"cancel", "REQUEST", "withdraw a request that is not yet done", 0, false},
    {0},
};

const struct command erase_command = {
    .name = "erase",
    .operands = "KEY...",
    .summary = "Erase subjects on request; \"-\" reads keys from stdin.",
    .options = options,
    .most_operands = OPERANDS_ANY,
    .run = erase,
};
