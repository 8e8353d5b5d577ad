#include "core/undo/undo.h"
#include "base/stop.h"
#include "base/text.h"
#include "cli/fields.h"
#include "cli/key_list.h"
#include "core/undo/limits.h"

#include <stdio.h>

struct undo_result {
    const struct undo *undo;
    const struct key_list *list;
    int64_t subjects[UNDO_STATES];
    int64_t rows;
};

/* Of a whole run, most subjects are absent for good reason. */
static bool refuses_absent(const struct undo_result *result)
{
    const int64_t absent = result->subjects[UNDO_ABSENT];

    return absent
           && (!result->undo->run
               || (!result->undo->done_before && absent == (int64_t)result->undo->subject_count));
}

static bool lacks_copy(const struct undo_result *result)
{
    return result->undo->run ? !result->undo->subject_count && !result->undo->done_before
                             : result->subjects[UNDO_NO_COPY] > 0;
}

static enum status status_of(const struct undo_result *result)
{
    if (result->undo->busy)
        return STATUS_BUSY;
    if (result->subjects[UNDO_LEFT_ALONE] || result->subjects[UNDO_REQUESTED]
        || refuses_absent(result))
        return STATUS_BLOCKED;
    return lacks_copy(result) || result->undo->session->diagnostics.failure_count ? STATUS_FAILED
                                                                                  : STATUS_DONE;
}

static void tell(const char *message, const char *hint)
{
    struct error err = {0};

    error_format(&err, ERROR_BLOCKED, "%s", message);
    error_format_hint(&err, "%s", hint);
    log_error(&err);
}

static const char *so_many(int64_t count, struct arena *arena)
{
    return arena_printf(arena, "%s subject%s", number_text(count).text, text_plural(count));
}

static void tell_of_trouble(const struct undo_result *result, struct arena *arena)
{
    const struct undo *undo = result->undo;

    if (lacks_copy(result))
        tell(
            arena_printf(arena, "the ledger has no copy for %s",
                         undo->run ? "that run" : so_many(result->subjects[UNDO_NO_COPY], arena)),
            undo->session->catalog->undo_seconds
                ? "Only a sweep saves one, in SQLite, PostgreSQL and D1. It ends with \"keep\", or "
                  "with a verified request. \"orphan-sweep find\" says until when backups have the "
                  "rows."
                : "A sweep saves one only if the catalog has \"undo\".");
    if (refuses_absent(result))
        tell(
            arena_printf(arena,
                         "the truth does not show %s alive, so the next night would erase the rows "
                         "again",
                         so_many(result->subjects[UNDO_ABSENT], arena)),
            "Restore the account or correct the truth's \"where\", and run this again. If the "
            "account cannot come back first, list its key under the subject's \"keep\".");
    if (result->subjects[UNDO_REQUESTED])
        tell(arena_printf(arena, "an erasure request is open for %s",
                          so_many(result->subjects[UNDO_REQUESTED], arena)),
             "If that is a mistake too, cancel it first; \"orphan-sweep status\" lists it.");
    for (const struct undo_refusal *refusal = undo->refusals;
         refusal < undo->refusals + undo->refusal_count; refusal++)
        tell(arena_printf(arena, "store \"%s\": %s left alone: %s", refusal->store,
                          so_many((int64_t)refusal->subjects, arena), refusal->cause),
             arena_printf(arena,
                          "Nothing of theirs was changed there, and the copy stays until it "
                          "expires. Remove the "
                          "cause and run this again%s.",
                          refusal->in_conflict ? ", or give up the rows in conflict with --partial"
                                               : ""));
}

static void add_tables(const struct undo *undo, cJSON *view)
{
    cJSON *tables = cJSON_AddArrayToObject(view, "tables");
    cJSON *refusals = cJSON_AddArrayToObject(view, "left_alone");

    for (size_t i = 0; i < undo->table_count; i++) {
        cJSON *item = json_push_object(tables);

        json_add_string(item, "store", undo->tables[i].store);
        json_add_string(item, "table", undo->tables[i].table);
        json_add_integer(item, "inserted_rows", undo->tables[i].inserted);
        json_add_integer(item, "updated_rows", undo->tables[i].updated);
        json_add_integer(item, "given_up_rows", undo->tables[i].given_up);
    }
    for (size_t i = 0; i < undo->refusal_count; i++) {
        cJSON *item = json_push_object(refusals);

        json_add_string(item, "store", undo->refusals[i].store);
        json_add_string(item, "cause", undo->refusals[i].cause);
        json_add_integer(item, "subjects", (int64_t)undo->refusals[i].subjects);
    }
}

static cJSON *describe(const struct undo_result *result, enum status status)
{
    static const char *const states[] = {[STATUS_DONE] = "undone",
                                         [STATUS_FAILED] = "failed",
                                         [STATUS_BLOCKED] = "blocked",
                                         [STATUS_BUSY] = "busy"};
    const struct undo *undo = result->undo;
    cJSON *view = cJSON_CreateObject();

    json_add_string(view, "state", undo->dry && status == STATUS_DONE ? "planned" : states[status]);
    json_add_integer(view, "rows", result->rows);
    json_add_integer(view, "withheld_rows", undo->withheld_rows);
    cJSON *subjects = cJSON_AddObjectToObject(view, "subjects");
    for (size_t i = 0; i < UNDO_STATES; i++)
        json_add_integer(subjects, undo_state_names[i], result->subjects[i]);
    cJSON *keys = cJSON_AddArrayToObject(view, "keys");
    for (size_t i = 0; !undo->busy && i < result->list->count; i++) {
        const struct listed_key *key = &result->list->keys[i];
        cJSON *item = json_push_object(keys);

        json_add_integer(item, "position", (int64_t)key->position);
        json_add_string(item, "state", undo_state_names[undo->subjects[key->subject].state]);
        json_add_integer(item, "rows", undo->subjects[key->subject].rows);
    }
    add_tables(undo, view);
    undo_limits_to_json(&undo->limits, view);
    diagnostics_to_json(&undo->session->diagnostics, FOR_RESULT, view);
    return view;
}

static void print_notes(const struct undo_result *result, const cJSON *view)
{
    const struct undo *undo = result->undo;
    const int64_t earlier = result->subjects[UNDO_EARLIER];
    struct text_table lines = {.alignment = "l"};

    if (earlier)
        table_cell(&lines, "Undone before: %s.", so_many(earlier, &lines.arena));
    if (undo->run && result->subjects[UNDO_ABSENT])
        table_cell(&lines, "Still absent from the truth, and so left erased: %s.",
                   so_many(result->subjects[UNDO_ABSENT], &lines.arena));
    if (undo->withheld_rows)
        table_cell(&lines,
                   "Rows that stay out, whole or in part, because they also name someone who is "
                   "erased: %s.",
                   number_text(undo->withheld_rows).text);
    FOR_EACH_JSON (limit, json_member(view, "not_restored"))
        table_cell(&lines, "Undo cannot bring back %s.", limit->valuestring);
    if (undo->dry && result->rows)
        table_cell(&lines,
                   "A dry run cannot tell whether a constraint or trigger would refuse a row.");
    if (lines.count)
        putchar('\n');
    table_print(&lines);
}

static void print_text(const struct undo_result *result, const cJSON *view)
{
    static const struct field tables[] = {{"STORE", "store", 'l'},
                                          {"TABLE", "table", 'l'},
                                          {"INSERTED", "inserted_rows", 'r'},
                                          {"UPDATED", "updated_rows", 'r'},
                                          {"GIVEN UP", "given_up_rows", 'r'}};
    static const struct field keys[] = {
        {"POSITION", "position", 'r'}, {"STATE", "state", 'l'}, {"ROWS", "rows", 'r'}};
    SCOPED(arena) arena = {0};

    printf("%s %s row%s. %s: %s.\n", result->undo->dry ? "Would put back" : "Put back",
           number_text(result->rows).text, text_plural(result->rows),
           result->undo->dry ? "Would be undone" : "Undone",
           so_many(result->subjects[UNDO_DONE], &arena));
    fields_print_table(json_member(view, "tables"), tables, LENGTH(tables) - !result->undo->partial,
                       SIZE_MAX);
    if (result->list->count > 1)
        fields_print_table(json_member(view, "keys"), keys, LENGTH(keys), SIZE_MAX);
    print_notes(result, view);
}

static void report(struct invocation *call, const struct undo *undo, const struct key_list *list)
{
    struct undo_result result = {undo, .list = list};

    for (size_t i = 0; i < undo->subject_count; i++) {
        result.subjects[undo->subjects[i].state]++;
        result.rows += undo->subjects[i].rows;
    }
    call->status = status_of(&result);
    cJSON *view = describe(&result, call->status);
    if (call->json)
        json_print(cJSON_Duplicate(view, true));
    else if (call->level != LOG_QUIET && !undo->busy)
        print_text(&result, view);
    cJSON_Delete(view);
    fflush(stdout);
    if (undo->busy)
        tell("another run is at work, so nothing was put back",
             "Run this again when it has ended.");
    else
        tell_of_trouble(&result, &call->arena);
}

static bool run_undo(struct invocation *call, struct error *err)
{
    SCOPED(undo)
    undo = {.run = option_value(call, "run"),
            .dry = option_given(call, "dry-run"),
            .partial = option_given(call, "partial")};
    struct key_list list = {0};

    if (!undo.run == !call->operand_count || (undo.run && option_given(call, "subject")))
        return error_set(err, ERROR_USAGE, "\"undo\" takes either KEY... or --run RUN");
    if (!option_text(call, "run", &undo.run, err) || (!undo.run && !key_list_read(call, &list, err))
        || !catalog_try_secrets(call->catalog, err))
        return false;
    stop_watch(settings_ms(&call->catalog->settings, "time_limit"));
    if (!invocation_open_ledger(call, undo.dry ? ACCESS_READ : ACCESS_CREATE, err))
        return false;
    undo.session = call->session;
    if (!undo_perform(&undo, list.subjects, list.subject_count, err))
        return false;
    report(call, &undo, &list);
    return true;
}

static const struct command_option options[] = {
    {"dry-run", NULL, "count what would be put back, and change nothing", 'n', false},
    {"subject", "KIND", "the kind of subject, if the catalog has several", 0, false},
    {"run", "RUN", "in place of keys: all whom that run erased, and who are alive again", 0, false},
    {"partial", NULL, "give up the rows that are in conflict for good, and put back the rest", 0,
     false},
    {0},
};

const struct command undo_command = {
    .name = "undo",
    .operands = "KEY...",
    .summary = "Put back the rows that a sweep erased by mistake.",
    .options = options,
    .most_operands = OPERANDS_ANY,
    .run = run_undo,
};
