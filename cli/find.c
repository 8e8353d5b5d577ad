#include "cli/key_list.h"
#include "cli/table.h"
#include "core/absence/absence.h"
#include "core/erase/parent_ids.h"
#include "core/erase/plan.h"
#include "core/ports/store_calls.h"
#include "core/request/disclosure.h"
#include "core/request/spelling.h"

#include <stdio.h>

enum { ROWS_UNKNOWN = -1 };

struct find_search {
    const struct invocation *call;
    const struct subject_kind *kind;
    bool exports;
    struct store **stores; /* NULL for one that has failed or has no such keys */
    /* By store: what the ledger knows of where else an erasure would look. */
    const struct spelling_hints **hints;
    struct parent_ids *kept;
    enum status status;

    /* Of the key in hand. */
    const struct listed_key *key;
    int64_t **rows; /* by store and target */
    int64_t **others_rows;
};

static void give_up(struct find_search *search, const struct error *err)
{
    log_error(err);
    search->status = MAX(search->status, err->kind == ERROR_CATALOG ? STATUS_USAGE : STATUS_FAILED);
}

static void print_row(void *context, const struct target *target, const cJSON *row, bool whole)
{
    const struct find_search *search = context;
    cJSON *line = cJSON_CreateObject();

    json_add_integer(line, "position", (int64_t)search->key->position);
    target_to_json(target, line);
    if (!whole)
        cJSON_AddTrueToObject(line, "mention_only");
    cJSON_AddItemToObject(line, "row", cJSON_Duplicate(row, true));
    json_print(line);
}

/* Each subject is a batch by itself, so a row that two of them share counts for both. */
static bool search_store(struct find_search *search, struct store *store,
                         const struct subject *subject, struct error *err)
{
    const size_t number = store->config->number;
    int64_t *rows = search->rows[number];
    int64_t *others_rows = search->others_rows[number];
    SCOPED(arena) arena = {0};
    struct batch batch;
    struct plan plan;
    struct batch_findings found = {.batch = &batch, .arena = &arena};

    batch_init(&batch, store->config, subject, 1, search->hints[number]);
    parent_ids_attach(&search->kept[number], &batch);
    const bool ok = plan_make(store, &found, &plan, err)
                    && (!search->exports || !found.rows.count
                        || disclosure_export(store, &found, &plan, print_row, search, err));
    for (size_t i = 0; ok && i < store->config->target_count; i++)
        rows[i] = others_rows[i] = 0;
    for (size_t i = 0; ok && i < found.rows.count; i++) {
        const struct tally_item *item = &found.rows.items[i];

        rows[item->target] += item->rows;
        others_rows[item->target] += item->others ? item->rows : 0;
    }
    tally_free(&found.rows);
    batch_free(&batch);
    return ok;
}

static void search_stores(struct find_search *search, const struct subject *subject)
{
    const struct catalog *catalog = search->call->catalog;
    struct error err = {0};

    for (size_t s = 0; s < catalog->store_count; s++) {
        for (size_t i = 0; i < catalog->stores[s].target_count; i++)
            search->rows[s][i] = search->others_rows[s][i] = ROWS_UNKNOWN;
        if (search->stores[s] && !search_store(search, search->stores[s], subject, &err)) {
            give_up(search, &err);
            store_close(search->stores[s]);
            search->stores[s] = NULL;
        }
    }
}

static void add_rows(cJSON *object, const char *name, int64_t rows)
{
    if (rows == ROWS_UNKNOWN)
        cJSON_AddNullToObject(object, name);
    else
        json_add_integer(object, name, rows);
}

static cJSON *describe(const struct find_search *search, enum presence presence)
{
    const struct catalog *catalog = search->call->catalog;
    cJSON *result = cJSON_CreateObject();
    cJSON *targets = cJSON_CreateArray();
    int64_t erasable = 0;
    int64_t retained = 0;

    for (size_t s = 0; s < catalog->store_count; s++) {
        for (size_t i = 0; i < catalog->stores[s].target_count; i++) {
            const struct target *target = &catalog->stores[s].targets[i];
            const int64_t rows = search->rows[s][i];
            int64_t *total = target_erases(target) ? &erasable : &retained;

            if (!target_concerns(target, search->kind))
                continue;
            cJSON *item = json_push_object(targets);
            target_to_json(target, item);
            json_add_string(item, "state", rows == ROWS_UNKNOWN ? "unknown" : "counted");
            add_rows(item, "rows", rows);
            if (target->includes_others)
                add_rows(item, "others_rows", search->others_rows[s][i]);
            *total = rows == ROWS_UNKNOWN || *total == ROWS_UNKNOWN ? ROWS_UNKNOWN : *total + rows;
        }
    }
    json_add_integer(result, "position", (int64_t)search->key->position);
    json_add_string(result, "subject", search->kind->name);
    if (presence == PRESENCE_UNKNOWN || presence == PRESENCE_UNDECIDED)
        cJSON_AddNullToObject(result, "alive");
    else
        cJSON_AddBoolToObject(result, "alive", presence == PRESENCE_ALIVE);
    add_rows(result, "rows", erasable);
    add_rows(result, "retained_rows", retained);
    cJSON_AddItemToObject(result, "targets", targets);
    return result;
}

static struct number_text rows_text(const cJSON *object, const char *name)
{
    return cJSON_IsNull(json_member(object, name)) ? (struct number_text){"unknown"}
                                                   : number_text(json_integer(object, name));
}

static void print_text(const struct find_search *search, const cJSON *result)
{
    static const char *const titles[] = {"  STORE", "TARGET", "COLUMN", "ACTION", "ROWS"};
    struct text_table table = {.alignment = "llllr"};
    const char *life = json_flag(result, "alive") ? "alive" : "absent from the truth";

    printf("The %s of %s is %s. Rows: %s, and %s retained.\n", search->kind->name,
           search->key->place,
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
}

static void ask_truth(struct find_search *search, const struct key_list *list,
                      enum presence *presences)
{
    struct absence_checker *checker = absence_new(search->call->catalog, search->kind);
    struct error err = {0};

    if (!absence_confirm_subjects(checker, list->subjects, list->subject_count, presences, &err))
        give_up(search, &err);
    absence_free(checker);
}

static void open_stores(struct find_search *search, struct arena *arena)
{
    const struct catalog *catalog = search->call->catalog;
    struct error err = {0};

    search->stores = ARENA_NEW(arena, struct store *, catalog->store_count);
    search->rows = ARENA_NEW(arena, int64_t *, catalog->store_count);
    search->others_rows = ARENA_NEW(arena, int64_t *, catalog->store_count);
    for (size_t s = 0; s < catalog->store_count; s++) {
        search->rows[s] = ARENA_NEW(arena, int64_t, catalog->stores[s].target_count);
        search->others_rows[s] = ARENA_NEW(arena, int64_t, catalog->stores[s].target_count);
        if (store_has_kind(&catalog->stores[s], search->kind)
            && !store_open(&catalog->stores[s], ACCESS_READ, &search->stores[s], &err))
            give_up(search, &err);
    }
}

/* Whoever may only read the stores can still use `find`, with the usual spellings. */
static void consult_ledger(struct find_search *search, const struct key_list *list,
                           struct arena *arena)
{
    const struct catalog *catalog = search->call->catalog;
    struct session session;
    struct job_state job_state = {0};
    struct error err = {0};
    const bool opened = session_open(&session, catalog, ACCESS_READ, &err)
                        && job_state_load(&job_state, &session, "", &err);

    search->hints = ARENA_NEW(arena, const struct spelling_hints *, catalog->store_count);
    search->kept = ARENA_NEW(arena, struct parent_ids, catalog->store_count);
    if (!opened)
        log_warning("without the ledger, only the usual spellings are looked up: %s", err.message);
    for (size_t s = 0; opened && s < catalog->store_count; s++) {
        if (!search->stores[s]
            || (parent_ids_load(&session, &catalog->stores[s], arena, &search->kept[s], &err)
                && spelling_search(&job_state, search->stores[s], list->subjects,
                                   list->subject_count, arena, &search->hints[s], &err)))
            continue;
        give_up(search, &err);
        store_close(search->stores[s]);
        search->stores[s] = NULL;
    }
    job_state_free(&job_state);
    session_close(&session);
}

static bool find(struct invocation *call, struct error *err)
{
    struct find_search search = {
        .call = call, .exports = option_given(call, "export"), .status = STATUS_DONE};
    struct key_list list;

    if (!key_list_read(call, &list, err) || !catalog_try_secrets(call->catalog, err))
        return false;
    enum presence *presences = ARENA_NEW(&call->arena, enum presence, list.subject_count);
    search.kind = list.subjects[0].kind;
    if (!search.exports)
        ask_truth(&search, &list, presences);
    open_stores(&search, &call->arena);
    consult_ledger(&search, &list, &call->arena);
    for (search.key = list.keys; search.key < list.keys + list.count; search.key++) {
        search_stores(&search, &list.subjects[search.key->subject]);
        if (search.exports)
            continue;
        cJSON *result = describe(&search, presences[search.key->subject]);
        if (call->json) {
            json_print(result);
        } else {
            print_text(&search, result);
            cJSON_Delete(result);
        }
    }
    for (size_t s = 0; s < call->catalog->store_count; s++)
        store_close(search.stores[s]);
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
