/* One run in full, from the entries that it wrote. */
#include "cli/status/status.h"

#include "base/text.h"

#include <stdio.h>

struct run_entries {
    cJSON *start;
    cJSON *end;
    cJSON *batches;
    int64_t started;
    int64_t ended;
    const char *state;
    const char *head;
    struct arena arena;
};

static void add_batch(struct run_entries *trace, const struct entry *entry, const cJSON *body)
{
    static const char *const copied[] = {"origin", "subjects", "rows", "restorable_until", NULL};
    cJSON *batch = json_push_object(trace->batches);

    json_add_string(batch, "store", entry->store);
    json_add_string(batch, "state", entry->state);
    json_add_instant(batch, "at", entry->at);
    fields_copy(batch, body, copied);
}

static bool add_entry(void *context, const struct entry *entry, const cJSON *body,
                      struct error *err)
{
    struct run_entries *trace = context;

    (void)err;
    if (text_equal(entry->kind, "start") && !trace->start) {
        trace->start = cJSON_Duplicate(body, true);
        trace->started = entry->at;
    } else if (text_equal(entry->kind, "run") && !trace->end) {
        trace->end = cJSON_Duplicate(body, true);
        trace->ended = entry->at;
        trace->state = arena_string(&trace->arena, entry->state);
        trace->head = arena_string(&trace->arena, entry->hash);
    } else if (text_equal(entry->kind, "outcome") && *entry->store) {
        add_batch(trace, entry, body);
    }
    return true;
}

bool status_run(struct session *session, const char *id, cJSON *view, struct error *err)
{
    static const char *const copied[] = {
        "origin", "day",      "full",   "actor",  "catalog", "approved", "orphan_subjects",
        "rows",   "warnings", "errors", "blocks", "targets", NULL};
    const struct entry_filter filter = {.job = session->catalog->job, .run = id};
    struct run_entries trace = {.batches = cJSON_CreateArray(), .state = "unfinished"};
    const bool read = evidence_each(session, filter, add_entry, &trace, err);

    if (read && (trace.start || trace.end)) {
        json_add_string(view, "run", id);
        json_add_string(view, "state", trace.state);
        json_add_instant(view, "started_at", trace.started);
        json_add_instant(view, "ended_at", trace.ended);
        fields_copy(view, trace.end ? trace.end : trace.start, copied);
        cJSON_AddItemToObject(view, "batches", cJSON_Duplicate(trace.batches, true));
        json_add_string(view, "head", trace.head);
    }
    cJSON_Delete(trace.start);
    cJSON_Delete(trace.end);
    cJSON_Delete(trace.batches);
    arena_free(&trace.arena);
    return read;
}

static void print_notes(const cJSON *view)
{
    struct text_table lines = {.alignment = "l"};

    FOR_EACH_JSON (item, json_member(view, "warnings"))
        table_cell(&lines, "Warning: %s", cJSON_IsString(item) ? item->valuestring : "");
    FOR_EACH_JSON (item, json_member(view, "errors"))
        table_cell(&lines, "Error (%s)%s%s", fields_text(item, "class", &lines.arena),
                   json_string(item, "store") ? " in store " : "",
                   fields_text(item, "store", &lines.arena));
    FOR_EACH_JSON (item, json_member(view, "blocks")) {
        table_cell(&lines, "Blocked (%s): %s", fields_text(item, "guard", &lines.arena),
                   fields_text(item, "reason", &lines.arena));
        if (!text_equal(json_string(item, "release"), json_string(item->next, "release")))
            table_cell(&lines, "  %s", fields_text(item, "release", &lines.arena));
    }
    if (lines.count)
        putchar('\n');
    table_print(&lines);
}

void status_print_run(const cJSON *view)
{
    static const struct field fields[] = {
        {"Run", "run", 'l'},
        {"Kind", "origin", 'l'},
        {"State", "state", 'l'},
        {"Day", "day", 'l'},
        {"All stores", "full", 'l'},
        {"Started", "started_at", 'l'},
        {"Ended", "ended_at", 'l'},
        {"By", "actor", 'l'},
        {"Catalog", "catalog", 'l'},
        {"Approves", "approved", 'l'},
        {"Orphans found", "orphan_subjects", 'l'},
        {"Rows erased", "rows", 'l'},
        {"Evidence head", "head", 'l'},
    };
    static const struct field targets[] = {
        {"STORE", "store", 'l'},   {"TARGET", "target", 'l'}, {"COLUMN", "column", 'l'},
        {"ACTION", "action", 'l'}, {"KEYS", "keys", 'r'},     {"ORPHANS", "orphan_keys", 'r'},
        {"ROWS", "rows", 'r'},     {"STATE", "state", 'l'},
    };
    static const struct field batches[] = {
        {"BATCH IN", "store", 'l'}, {"STATE", "state", 'l'},
        {"CHECKED", "at", 'l'},     {"SUBJECTS", "subjects", 'r'},
        {"ROWS", "rows", 'r'},      {"IN BACKUPS UNTIL", "restorable_until", 'l'},
    };

    fields_print(view, fields, LENGTH(fields));
    fields_print_table(json_member(view, "targets"), targets, LENGTH(targets), SIZE_MAX);
    fields_print_table(json_member(view, "batches"), batches, LENGTH(batches), SIZE_MAX);
    print_notes(view);
}
