/* The receipt of one erasure request. It never holds the key. Its text is for the person who asked,
 * so what only an operator needs comes last, and only while the request needs one. */
#include "cli/status/status.h"

#include "base/text.h"
#include "core/report/register.h"

#include <stdio.h>

struct timeline {
    const char *id;
    cJSON *steps;
    cJSON *catalogs;
};

static bool add_step(void *context, const struct entry *entry, const cJSON *body, struct error *err)
{
    const struct timeline *timeline = context;

    (void)err;
    FOR_EACH_JSON (request, json_member(body, "requests")) {
        const char *state = json_string(request, "state");

        if (!text_equal(json_string(request, "id"), timeline->id))
            continue;
        cJSON *step = json_push_object(timeline->steps);
        json_add_instant(step, "at", entry->at);
        json_add_string(step, "state", state);
        json_add_string(step, "actor", json_string(body, "actor"));
        json_add_string(step, "catalog", json_string(body, "catalog"));
        json_add_integer(step, "entry", entry->seq);
        if (text_equal(state, "running") || text_equal(state, "verified"))
            json_push_once(timeline->catalogs, json_string(body, "catalog"));
    }
    return true;
}

static void describe(const struct session *session, const struct request *request,
                     const cJSON *receipt, cJSON *view)
{
    static const char *const copied[] = {"rows", "restorable_until",   "targets", "dropped_targets",
                                         "gaps", "further_references", NULL};

    listing_describe_request(session, request, receipt, view);
    cJSON_AddBoolToObject(view, "living", request->living);
    json_add_integer(view, "attempts",
                     request->attempts + json_integer(receipt, "earlier_attempts"));
    json_add_string(view, "catalog", request->catalog);
    json_add_instant(view, "rechecked_at", json_integer(receipt, "rechecked_at"));
    fields_copy(view, receipt, copied);
    if (json_integer(receipt, "undo_seconds") && !json_flag(receipt, "unlisted_only"))
        json_add_integer(cJSON_AddObjectToObject(view, "undo"), "keep_seconds",
                         json_integer(receipt, "undo_seconds"));
}

bool status_request(struct session *session, const char *id, cJSON *view, struct error *err)
{
    const struct request_filter filter = {.ids = &id, .id_count = 1};
    const struct entry_filter steps = {.job = session->catalog->job, .kind = "request"};
    SCOPED(receipt_reader) reader = {.scope.session = session};
    struct requests found = {0};
    cJSON *receipt = NULL;

    if (!session_requests(session, filter, &session->arena, &found, err))
        return false;
    if (!found.count)
        return true;
    const bool read = receipt_read(&reader, found.items, &receipt, err);
    if (read)
        describe(session, found.items, receipt, view);
    cJSON_Delete(receipt);

    struct timeline timeline = {id, cJSON_AddArrayToObject(view, "history"),
                                cJSON_AddArrayToObject(view, "catalogs")};
    return read && evidence_each(session, steps, add_step, &timeline, err);
}

static const char *meaning_of(const cJSON *view)
{
    const char *state = json_string(view, "state");

    if (text_equal(state, "verified"))
        return "A fresh search of the places below found nothing left to erase.";
    if (text_equal(state, "cancelled"))
        return "The request was withdrawn.";
    if (text_equal(state, "accepted"))
        return "The request is accepted, and will be carried out once it is due.";
    if (text_equal(state, "pending"))
        return "The erasure is not finished: an outside provider is yet to confirm its part.";
    return json_flag(view, "legal_hold")
               ? "The erasure is not finished: a legal hold covers some of the data."
               : "The erasure is not finished.";
}

static void add_place(struct text_table *lines, const cJSON *target, const char *remark)
{
    const char *column = json_string(target, "column");

    table_cell(lines, "  %s.%s%s%s%s", fields_text(target, "store", &lines->arena),
               fields_text(target, "target", &lines->arena), column ? "." : "",
               column ? column : "", remark);
}

static void add_retained(struct text_table *lines, const cJSON *view)
{
    const size_t before = lines->count;

    FOR_EACH_JSON (target, json_member(view, "targets")) {
        const int64_t rows = json_integer(target, "rows");

        if (!rows || !text_equal(json_string(target, "action"), action_names[ACTION_RETAIN]))
            continue;
        if (lines->count == before)
            table_cell(lines, "Kept, and why:");
        add_place(lines, target,
                  arena_printf(&lines->arena, ", %s row%s: %s", number_text(rows).text,
                               text_plural(rows), fields_text(target, "reason", &lines->arena)));
    }
}

static void add_undo(struct text_table *lines, const cJSON *view)
{
    const int64_t seconds = json_integer(json_member(view, "undo"), "keep_seconds");

    if (!seconds)
        return;
    table_cell(lines,
               "Rows erased on request are not kept for undo. Any earlier such copy of yours %s.",
               text_equal(json_string(view, "state"), "verified") ? "was destroyed"
                                                                  : "goes when this is verified");
    table_cell(lines,
               "Another person's erased row that also names you can stay, encrypted, for %s.",
               span_text(seconds).text);
}

static void print_limits(const cJSON *view)
{
    struct text_table lines = {.alignment = "l"};

    add_retained(&lines, view);
    if (json_string(view, "restorable_until"))
        table_cell(&lines, "Backups are not erased. They hold copies of erased rows until %s.",
                   json_string(view, "restorable_until"));
    add_undo(&lines, view);
    if (json_member(view, "gaps")->child)
        table_cell(&lines, "Not searched, though they may hold such data:");
    FOR_EACH_JSON (gap, json_member(view, "gaps")) {
        if (json_string(gap, "target"))
            add_place(&lines, gap, "");
        else
            table_cell(&lines, "  %s: %s", fields_text(gap, "store", &lines.arena),
                       fields_text(gap, "reason", &lines.arena));
    }
    if (json_member(view, "dropped_targets")->child)
        table_cell(&lines, "Dropped from the search, or changed, since the request was accepted:");
    FOR_EACH_JSON (target, json_member(view, "dropped_targets"))
        add_place(&lines, target,
                  arena_printf(&lines.arena, ", %s: %s until then",
                               fields_text(target, "action", &lines.arena),
                               fields_text(target, "rows", &lines.arena)));
    if (lines.count)
        putchar('\n');
    table_print(&lines);
}

/* A request that is blocked is tried every night, to the same end. */
static void print_steps(const cJSON *view, bool verbose)
{
    static const struct field fields[] = {{"WHEN", "at", 'l'},
                                          {"STATE", "state", 'l'},
                                          {"CATALOG", "catalog", 'l'},
                                          {"BY", "actor", 'l'},
                                          {"ENTRY", "entry", 'r'}};
    enum { FOR_THE_PERSON = 3 };
    cJSON *steps = cJSON_CreateArray();
    const cJSON *last = NULL;

    FOR_EACH_JSON (step, json_member(view, "history")) {
        const char *state = json_string(step, "state");
        const bool alike =
            text_equal(state, json_string(last, "state"))
            && text_equal(json_string(step, "catalog"), json_string(last, "catalog"));

        if (!verbose && step->next && (alike || text_equal(state, "running")))
            continue;
        cJSON_AddItemToArray(steps, cJSON_Duplicate(step, true));
        last = step;
    }
    fields_print_table(steps, fields, verbose ? LENGTH(fields) : FOR_THE_PERSON, SIZE_MAX);
    cJSON_Delete(steps);
}

void status_print_request(const cJSON *view, bool verbose)
{
    static const struct field fields[] = {
        {"Erasure request", "request", 'l'},
        {"Reference", "reference", 'l'},
        {"Also", "further_references", 'l'},
        {"Kind of subject", "subject", 'l'},
        {"State", "state", 'l'},
        {"Received", "received_at", 'l'},
        {"Accepted", "accepted_at", 'l'},
        {"Due", "due_at", 'l'},
        {"Deadline", "deadline_at", 'l'},
        {"Ended", "ended_at", 'l'},
        {"Checked again", "rechecked_at", 'l'},
        {"Rows erased", "rows", 'l'},
    };
    static const struct field targets[] = {
        {"STORE", "store", 'l'},
        {"TARGET", "target", 'l'},
        {"COLUMN", "column", 'l'},
        {"ACTION", "action", 'l'},
        {"ROWS", "rows", 'r'},
        {"RESULT", "result", 'l'},
        {"IN BACKUPS UNTIL", "restorable_until", 'l'},
    };
    static const struct field for_operator[] = {
        {"Reason", "reason", 'l'},
        {"Waits for", "unfinished_stores", 'l'},
        {"Owner", "owners", 'l'},
        {"Next", "next", 'l'},
        {"Against the deadline", "timeliness", 'l'},
        {"Even if alive", "living", 'l'},
        {"Attempts", "attempts", 'l'},
    };

    fields_print(view, fields, LENGTH(fields));
    printf("\n%s\n", meaning_of(view));
    fields_print_table(json_member(view, "targets"), targets, LENGTH(targets), SIZE_MAX);
    print_limits(view);
    print_steps(view, verbose);
    if (!verbose && !json_flag(view, "overdue")
        && (!json_string(view, "next") || json_flag(view, "legal_hold")))
        return;
    puts("\nFor the operator:");
    fields_print(view, for_operator, LENGTH(for_operator));
}
