/* How the job stands, and what a person should do next. */
#include "cli/status/status.h"

#include "base/clock.h"
#include "base/text.h"
#include "core/report/history.h"

#include <stdio.h>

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

    if (overview->session->lost)
        attend(overview, session_lost_release, "Nothing is erased: %s.", session_lost_reason);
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

static void attend_to_request(struct overview *overview, const cJSON *request)
{
    struct arena *arena = &overview->job_status.arena;
    const char *id = json_string(request, "request");
    const char *state = json_string(request, "state");
    const char *next = json_string(request, "next");
    const char *timeliness = json_string(request, "timeliness");

    if (text_equal(state, "failed")
        || (text_equal(state, "blocked") && !json_flag(request, "legal_hold")))
        attend(overview, next, "Request %s %s%s: %s", id,
               text_equal(state, "failed") ? "failed" : "is blocked",
               owner_note(overview, fields_text(request, "owners", arena)),
               fields_text(request, "reason", arena));
    if (text_equal(timeliness, "overdue") || text_equal(timeliness, "near"))
        attend(overview, next ? next : arena_printf(arena, "orphan-sweep status %s", id),
               "Request %s is %s: it was received %s ago, and its deadline %s %s.", id,
               json_flag(request, "overdue") ? "overdue" : "near its deadline",
               fields_text(request, "seconds", arena), json_flag(request, "overdue") ? "was" : "is",
               json_string(request, "deadline_at"));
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
    listing_add_requests(overview->session, job_status, requests);
    FOR_EACH_JSON (request, requests)
        attend_to_request(overview, request);
    json_add_integer(view, "overdue_requests", (int64_t)job_status->overdue_requests);
    listing_add_holds(job_status, cJSON_AddArrayToObject(view, "legal_holds"));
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
    const char *verified_at = json_string(view, "last_verified_at");

    printf("Last verified run: %s\n", verified_at ? verified_at : "none");
    fields_print_table(json_member(view, "runs"), runs, LENGTH(runs), ROWS_SHOWN);
    fields_print_table(json_member(view, "requests"), open_request_fields.items,
                       open_request_fields.count, ROWS_SHOWN);
    fields_print_table(json_member(view, "legal_holds"), hold_fields.items, hold_fields.count,
                       ROWS_SHOWN);
    puts(json_member(view, "attention")->child ? "\nNeeds a person:" : "\nNothing needs a person.");
    status_print_attention(view);
}
