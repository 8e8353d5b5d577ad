#include "cli/fields.h"
#include "cli/find/search.h"

#include <stdio.h>

enum { ROWS_UNKNOWN = -1 };

struct found_rows {
    int64_t all;
    int64_t others;
};

static struct found_rows rows_of(const struct find_store *store, size_t subject, size_t target)
{
    const struct tally_item *items = store->rows.items;
    struct found_rows rows = {0};
    size_t first = 0;

    if (subject >= store->counted)
        return (struct found_rows){ROWS_UNKNOWN, ROWS_UNKNOWN};
    for (size_t end = store->rows.count; first < end;) {
        const size_t middle = (first + end) / 2;

        if (items[middle].subject < subject
            || (items[middle].subject == subject && items[middle].target < target))
            first = middle + 1;
        else
            end = middle;
    }
    for (size_t i = first;
         i < store->rows.count && items[i].subject == subject && items[i].target == target; i++) {
        rows.all += items[i].rows;
        rows.others += items[i].others ? items[i].rows : 0;
    }
    return rows;
}

static void add_rows(cJSON *object, const char *name, int64_t rows)
{
    if (rows == ROWS_UNKNOWN)
        cJSON_AddNullToObject(object, name);
    else
        json_add_integer(object, name, rows);
}

static cJSON *describe(const struct find_search *search, const struct listed_key *key,
                       enum presence presence)
{
    const struct catalog *catalog = search->call->catalog;
    cJSON *result = cJSON_CreateObject();
    cJSON *targets = cJSON_CreateArray();
    int64_t erasable = 0;
    int64_t retained = 0;

    for (size_t s = 0; s < catalog->store_count; s++) {
        for (size_t i = 0; i < catalog->stores[s].target_count; i++) {
            const struct target *target = &catalog->stores[s].targets[i];
            const struct found_rows found = rows_of(&search->stores[s], key->subject, i);
            const int64_t rows = found.all;
            int64_t *total = target_erases(target) ? &erasable : &retained;

            if (!target_concerns(target, search->kind))
                continue;
            cJSON *item = json_push_object(targets);
            target_to_json(target, item);
            json_add_string(item, "state", rows == ROWS_UNKNOWN ? "unknown" : "counted");
            add_rows(item, "rows", rows);
            if (target->includes_others)
                add_rows(item, "others_rows", found.others);
            *total = rows == ROWS_UNKNOWN || *total == ROWS_UNKNOWN ? ROWS_UNKNOWN : *total + rows;
        }
    }
    json_add_integer(result, "position", (int64_t)key->position);
    json_add_string(result, "subject", search->kind->name);
    if (presence == PRESENCE_UNKNOWN || presence == PRESENCE_UNDECIDED)
        cJSON_AddNullToObject(result, "alive");
    else
        cJSON_AddBoolToObject(result, "alive", presence == PRESENCE_ALIVE);
    add_rows(result, "rows", erasable);
    add_rows(result, "retained_rows", retained);
    cJSON_AddItemToObject(result, "targets", targets);
    if (search->history)
        erasure_history_add(search->history, key->subject, result);
    if (search->readers.held.read)
        cJSON_AddBoolToObject(
            result, "legal_hold",
            holds_cover(&search->readers.held, &search->list->subjects[key->subject]));
    return result;
}

static struct number_text rows_text(const cJSON *object, const char *name)
{
    return cJSON_IsNull(json_member(object, name)) ? (struct number_text){"unknown"}
                                                   : number_text(json_integer(object, name));
}

static void print_erasures(const cJSON *result)
{
    static const struct field fields[] = {
        {"ERASED AT", "at", 'l'}, {"BY", "origin", 'l'},
        {"RUN", "run", 'l'},      {"REQUEST", "request", 'l'},
        {"IN", "stores", 'l'},    {"IN BACKUPS UNTIL", "restorable_until", 'l'}};
    const cJSON *erasures = json_member(result, "erasures");

    if (json_flag(result, "legal_hold"))
        puts("  It is under a legal hold.");
    if (json_flag(result, "frozen"))
        puts("  A request has frozen it, which erased some of its rows.");
    if (json_flag(result, "at_provider"))
        puts("  A provider has been sent its erasure, and has not confirmed it.");
    if (erasures && erasures->child)
        fields_print_rows(erasures, fields, LENGTH(fields), SIZE_MAX, "  ");
    else if (erasures)
        puts("  The ledger knows of no finished erasure.");
    FOR_EACH_JSON (erasure, erasures)
        if (json_string(erasure, "undone_at"))
            printf("  The erasure of %s was undone at %s.\n", json_string(erasure, "at"),
                   json_string(erasure, "undone_at"));
}

static void print_text(const struct find_search *search, const struct listed_key *key,
                       const cJSON *result)
{
    static const char *const titles[] = {"  STORE", "TARGET", "COLUMN", "ACTION", "ROWS"};
    struct text_table table = {.alignment = "llllr"};
    const char *life = json_flag(result, "alive") ? "alive" : "absent from the truth";

    printf("The %s of %s is %s. Rows: %s, and %s retained.\n", search->kind->name, key->place,
           cJSON_IsNull(json_member(result, "alive")) ? "unknown: the truth did not tell" : life,
           rows_text(result, "rows").text, rows_text(result, "retained_rows").text);
    table_cells(&table, titles, LENGTH(titles));
    FOR_EACH_JSON (item, json_member(result, "targets")) {
        const char *const names[] = {json_string(item, "target"), json_string(item, "column"),
                                     json_string(item, "action")};

        table_cell(&table, "  %s", json_string(item, "store"));
        table_cells(&table, names, LENGTH(names));
        table_cell(&table, "%s", rows_text(item, "rows").text);
    }
    table_print(&table);
    print_erasures(result);
}

static void ask_truth(struct find_search *search, const struct key_list *list,
                      enum presence *presences)
{
    struct absence_checker *checker = absence_new(search->call->catalog, search->kind);
    struct error err = {0};

    if (!absence_confirm_subjects(checker, list->subjects, list->subject_count, presences, &err))
        find_give_up(search, &err);
    absence_free(checker);
}

static void choose_stores(struct find_search *search, struct arena *arena)
{
    const struct catalog *catalog = search->call->catalog;

    search->stores = ARENA_NEW(arena, struct find_store, catalog->store_count);
    for (size_t s = 0; s < catalog->store_count; s++)
        search->stores[s].wanted = store_has_kind(&catalog->stores[s], search->kind);
}

/* "Never erased" would be untrue of a ledger that was lost. */
static void recall_erasures(struct find_search *search, struct erasure_history *history)
{
    struct session *session = search->readers.session;
    struct error err = {0};

    if (session && session->lost)
        log_warning("%s", session_lost_reason);
    if (!session || session->lost)
        return;
    if (erasure_history_read(history, session, search->list->subjects, search->list->subject_count,
                             &err))
        search->history = history;
    if (!search->history || !holds_refresh(session, &search->readers.held, &err))
        log_warning("%s", err.message);
}

static void count_and_print(struct find_search *search, const enum presence *presences)
{
    const struct key_list *list = search->list;
    SCOPED(erasure_history) history = {0};

    find_count(search);
    recall_erasures(search, &history);
    for (const struct listed_key *key = list->keys; key < list->keys + list->count; key++) {
        cJSON *result = describe(search, key, presences[key->subject]);

        if (search->call->json) {
            json_print(result);
        } else {
            print_text(search, key, result);
            cJSON_Delete(result);
        }
    }
    for (size_t s = 0; s < search->call->catalog->store_count; s++)
        tally_free(&search->stores[s].rows);
    search->history = NULL;
}

static bool find(struct invocation *call, struct error *err)
{
    struct key_list list;
    struct find_search search = {
        .call = call, .list = &list, .readers.catalog = call->catalog, .status = STATUS_DONE};
    const bool exports = option_given(call, "export");
    struct session session;
    struct job_state job_state = {0};
    struct error unread = {0};

    if (!key_list_read(call, &list, err) || !catalog_try_secrets(call->catalog, err))
        return false;
    enum presence *presences = ARENA_NEW(&call->arena, enum presence, list.subject_count);
    search.kind = list.subjects[0].kind;
    if (!exports)
        ask_truth(&search, &list, presences);
    choose_stores(&search, &call->arena);
    /* Whoever may only read the stores can still use `find`, with the usual spellings. */
    if (session_open(&session, call->catalog, ACCESS_READ, &unread)
        && job_state_load(&job_state, &session, "", &unread))
        search.readers = (struct store_readers){call->catalog, &session, .job_state = &job_state};
    else
        log_warning("without the ledger, only the usual spellings are looked up: %s",
                    unread.message);
    if (exports)
        find_export(&search);
    else
        count_and_print(&search, presences);
    readers_free(&search.readers);
    job_state_free(&job_state);
    session_close(&session);
    call->status = search.status;
    return true;
}

static const struct command_option options[] = {
    {"subject", "KIND", "the kind of subject, if the catalog has several", 0, false},
    {"export", NULL, "print the rows themselves, as JSON Lines", 0, false},
    {0},
};

const struct command find_command = {
    .name = "find",
    .operands = "KEY...",
    .summary = "Count or export a subject's rows; \"-\" reads keys from stdin.",
    .options = options,
    .least_operands = 1,
    .most_operands = OPERANDS_ANY,
    .run = find,
};
