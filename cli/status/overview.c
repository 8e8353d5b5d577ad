/* How the job stands, and what a person should do next. */
#include "cli/status/status.h"

#include "base/clock.h"
#include "base/text.h"
#include "core/report/history.h"
#include "core/request/request.h"

#include <stdio.h>

enum { ROWS_SHOWN = 20 };

static const char run_again[] = "orphan-sweep run";

struct overview {
    const struct session *session;
    struct job_status job_status;
    cJSON *attention;
};

static void attend(struct overview *overview, const char *next, const char *format, ...)
    PRINTF_LIKE(3);
static void attend(struct overview *overview, const char *next, const char *format, ...)
{
    cJSON *item = json_push_object(overview->attention);
    SCOPED(buffer) text = {0};

    BUFFER_FORMAT(&text, format);
    json_add_string(item, "problem", buffer_text(&text));
    json_add_string(item, "next", next);
}

static const char *owner_note(struct overview *overview, const char *owner)
{
    return owner && *owner ? arena_printf(&overview->job_status.arena, " (owner: %s)", owner) : "";
}

static void attend_to_sweep(struct overview *overview, const struct past_run *run)
{
    struct arena *arena = &overview->job_status.arena;

    FOR_EACH_JSON (item, json_member(run->body, "blocks")) {
        /* The pause is told as it is now. */
        if (!text_equal(json_string(item, "guard"), "paused"))
            attend(overview, json_string(item, "release"), "Run %s was blocked: %s", run->id,
                   fields_text(item, "reason", arena));
    }
    FOR_EACH_JSON (item, json_member(run->body, "errors")) {
        const char *store = json_string(item, "store");
        const char *class = fields_text(item, "class", arena);

        if (store)
            attend(overview, "orphan-sweep check, then orphan-sweep run",
                   "Store \"%s\"%s failed in run %s (%s).", store,
                   owner_note(overview, history_owner(overview->session->catalog, store)), run->id,
                   class);
        else if (text_equal(json_string(item, "cause"), "truth"))
            attend(overview, "orphan-sweep check, then orphan-sweep run",
                   "The truth did not answer in run %s (%s).", run->id, class);
        else
            attend(overview, run_again, "Run %s did not finish (%s).", run->id, class);
    }
    if (json_integer(run->body, "uncatalogued"))
        attend(overview, "orphan-sweep check",
               "Run %s saw columns that look like keys and are not in the catalog.", run->id);
}

static void attend_to_runs(struct overview *overview)
{
    const struct job_status *job_status = &overview->job_status;
    const struct past_run *sweep = job_status_last_sweep(job_status);

    if (job_status->pause_reason)
        attend(overview, "orphan-sweep resume", "The sweep is paused: %s",
               job_status->pause_reason);
    if (job_status->run_count && !job_status->runs[0].ended)
        attend(overview,
               text_equal(json_string(job_status->runs[0].body, "origin"), "replay")
                   ? "orphan-sweep replay"
                   : run_again,
               "Run %s is still at work, or was killed.", job_status->runs[0].id);
    if (sweep)
        attend_to_sweep(overview, sweep);
    for (size_t i = 0; i < job_status->open_intents.count; i++) {
        const struct entry *intent = &job_status->open_intents.items[i];

        if (*intent->store)
            attend(overview, run_again, "A batch in store \"%s\", begun %s, is not yet verified.",
                   intent->store, clock_timestamp(intent->at).text);
    }
}

static void add_runs(const struct job_status *job_status, cJSON *view)
{
    static const char *const copied[] = {"origin", "day", "full", "orphan_subjects", "rows", NULL};
    cJSON *runs = cJSON_AddArrayToObject(view, "runs");

    for (size_t i = 0; i < job_status->run_count; i++) {
        const struct past_run *run = &job_status->runs[i];
        cJSON *item = json_push_object(runs);

        json_add_string(item, "run", run->id);
        json_add_string(item, "state", run->state);
        json_add_instant(item, "started_at", run->started);
        json_add_instant(item, "ended_at", run->ended);
        fields_copy(item, run->body, copied);
        json_add_string(item, "head", run->head);
    }
}

static void add_requests(struct overview *overview, struct requests requests, cJSON *list)
{
    struct arena *arena = &overview->job_status.arena;

    for (size_t i = 0; i < requests.count; i++) {
        const struct request *request = &requests.items[i];
        const enum request_state state = request_state(request);
        cJSON *item = json_push_object(list);
        /* One damaged receipt must not hide the rest; its own view tells of it. */
        cJSON *receipt = json_parse_or_null(request->receipt);

        status_describe_request(overview->session->catalog, request, receipt, item);
        cJSON_Delete(receipt);
        if (state == REQUEST_FAILED || state == REQUEST_BLOCKED)
            attend(overview, json_string(item, "next"), "Request %s %s%s: %s", request->id,
                   state == REQUEST_FAILED ? "failed" : "is blocked",
                   owner_note(overview, fields_text(item, "owners", arena)),
                   fields_text(item, "reason", arena));
    }
}

static bool judge_age(struct overview *overview, int64_t max_age_ms)
{
    const struct job_status *job_status = &overview->job_status;
    const int64_t age = overview->session->started - job_status->verified_at;

    if (max_age_ms < 0 || (job_status->verified_run && age * SECOND_MS <= max_age_ms))
        return false;
    if (job_status->verified_run)
        attend(overview, run_again, "The last verified run was %s ago.", span_text(age).text);
    else
        attend(overview, run_again, "No full run has been verified yet.");
    return true;
}

static void describe(struct overview *overview, int64_t max_age_ms, cJSON *view)
{
    const struct job_status *job_status = &overview->job_status;

    json_add_string(view, "job", overview->session->catalog->job);
    cJSON_AddBoolToObject(view, "paused", job_status->pause_reason != NULL);
    json_add_string(view, "last_verified_run", job_status->verified_run);
    json_add_instant(view, "last_verified_at", job_status->verified_at);
    overview->attention = cJSON_AddArrayToObject(view, "attention");
    cJSON_AddBoolToObject(view, "too_old", judge_age(overview, max_age_ms));
    attend_to_runs(overview);
    add_runs(job_status, view);

    cJSON *requests = cJSON_AddArrayToObject(view, "requests");
    add_requests(overview, job_status->failed_requests, requests);
    add_requests(overview, job_status->open_requests, requests);
}

bool status_overview(struct session *session, int64_t max_age_ms, cJSON *view, struct error *err)
{
    struct overview overview = {.session = session};
    const bool read = job_status_read(session, &overview.job_status, err);

    if (read)
        describe(&overview, max_age_ms, view);
    arena_free(&overview.job_status.arena);
    return read;
}

void status_print_attention(const cJSON *view)
{
    const cJSON *attention = json_member(view, "attention");
    const cJSON *item = attention->child;
    struct text_table lines = {.alignment = "l"};

    for (int shown = 0; item && shown < ROWS_SHOWN; shown++, item = item->next) {
        table_cell(&lines, "- %s", fields_text(item, "problem", &lines.arena));
        if (shown + 1 == ROWS_SHOWN
            || !text_equal(json_string(item, "next"), json_string(item->next, "next")))
            table_cell(&lines, "  Next: %s", fields_text(item, "next", &lines.arena));
    }
    if (item)
        table_cell(&lines, "and %d more, which --json lists",
                   cJSON_GetArraySize(attention) - ROWS_SHOWN);
    table_print(&lines);
}

void status_print_overview(const cJSON *view)
{
    static const struct field runs[] = {{"RUN", "run", 'l'},
                                        {"KIND", "origin", 'l'},
                                        {"STATE", "state", 'l'},
                                        {"ORPHANS", "orphan_subjects", 'r'},
                                        {"ROWS", "rows", 'r'}};
    static const struct field requests[] = {{"REQUEST", "request", 'l'},
                                            {"STATE", "state", 'l'},
                                            {"ACCEPTED", "accepted_at", 'l'},
                                            {"DUE", "due_at", 'l'},
                                            {"WAITS FOR", "unfinished_stores", 'l'}};
    const char *verified_at = json_string(view, "last_verified_at");

    printf("Last verified run: %s\n", verified_at ? verified_at : "none");
    fields_print_table(json_member(view, "runs"), runs, LENGTH(runs), ROWS_SHOWN);
    fields_print_table(json_member(view, "requests"), requests, LENGTH(requests), ROWS_SHOWN);
    puts(json_member(view, "attention")->child ? "\nNeeds a person:" : "\nNothing needs a person.");
    status_print_attention(view);
}
