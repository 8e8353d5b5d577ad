#include "cli/key_list.h"
#include "cli/table.h"
#include "core/absence/absence.h"
#include "core/erase/follow.h"
#include "core/erase/parent_ids.h"
#include "core/erase/spelling.h"
#include "core/ports/store_calls.h"
#include "core/request/disclosure.h"

#include <stdio.h>

enum { ROWS_UNKNOWN = -1 };

/* What the ledger knows of where else an erasure would look. */
struct find_store {
    bool wanted; /* it has such keys, and has not failed */
    const struct spelling_hints *hints;
    struct parent_ids kept;
};

struct find_search {
    const struct invocation *call;
    const struct subject_kind *kind;
    bool exports;
    const struct key_list *list;
    struct store_readers readers;
    struct find_store *stores;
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

/* An ordinary store is asked once for all the keys, and an instance for the one in hand. */
static bool recall(struct find_search *search, struct store *store, struct find_store *known,
                   struct arena *arena, struct error *err)
{
    const bool instance = store->config->instance;
    const struct subject *subjects = search->list->subjects + (instance ? search->key->subject : 0);

    if (known->hints || !search->readers.session)
        return true;
    return parent_ids_load(search->readers.session, store->config, arena, &known->kept, err)
           && spelling_search(search->readers.job_state, store, subjects,
                              instance ? 1 : search->list->subject_count, arena, &known->hints,
                              err);
}

/* Each subject is a batch by itself, so a row that two of them share counts for both. */
static bool search_store(void *context, struct store *store, struct error *err)
{
    struct find_search *search = context;
    const size_t number = store->config->number;
    SCOPED(arena) arena = {0};
    struct find_store passing = {0};
    struct find_store *known = store->config->instance ? &passing : &search->stores[number];
    struct following following = {&search->readers, .judges = search->exports};
    struct batch batch;
    struct plan plan;
    struct batch_findings found = {.batch = &batch, .arena = &arena};

    if (!recall(search, store, known, known == &passing ? &arena : &search->readers.arena, err))
        return false;
    batch_init(&batch, store->config, &search->list->subjects[search->key->subject], 1,
               known->hints);
    parent_ids_attach(&known->kept, &batch);
    const bool ok = follow_plan(&following, store, &batch, &found, &plan, err)
                    && (!search->exports || !found.rows.count
                        || disclosure_export(store, &found, &plan, print_row, search, err));
    for (size_t i = 0; ok && i < found.rows.count; i++) {
        const struct tally_item *item = &found.rows.items[i];

        search->rows[number][item->target] += item->rows;
        search->others_rows[number][item->target] += item->others ? item->rows : 0;
    }
    tally_free(&found.rows);
    batch_free(&batch);
    return ok;
}

static void set_rows(struct find_search *search, const struct store_config *config, int64_t rows)
{
    for (size_t i = 0; i < config->target_count; i++)
        search->rows[config->number][i] = search->others_rows[config->number][i] = rows;
}

/* An export gives what the other instances have, and each that fails is named. */
static bool search_instances(struct find_search *search, const struct store_config *config)
{
    struct instances instances = {0};
    struct error err = {0};
    bool whole = readers_instances(&search->readers, config, &instances, &err);

    if (!whole)
        give_up(search, &err);
    FOR_EACH_INSTANCE (instance, instances) {
        struct store *store = NULL;

        if (!store_open(instance, ACCESS_READ, &store, &err)
            || !search_store(search, store, &err)) {
            give_up(search, &err);
            whole = false;
        }
        store_close(store);
    }
    return whole;
}

static void search_stores(struct find_search *search)
{
    const struct catalog *catalog = search->call->catalog;
    struct error err = {0};

    for (size_t s = 0; s < catalog->store_count; s++) {
        const struct store_config *config = &catalog->stores[s];
        bool *wanted = &search->stores[s].wanted;
        bool whole = *wanted;

        set_rows(search, config, 0);
        if (*wanted && config->is_template) {
            whole = search_instances(search, config);
        } else if (*wanted
                   && !readers_visit(&search->readers, config, false, search_store, search, &err)) {
            give_up(search, &err);
            whole = *wanted = false;
        }
        if (!whole)
            set_rows(search, config, ROWS_UNKNOWN);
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

static void choose_stores(struct find_search *search, struct arena *arena)
{
    const struct catalog *catalog = search->call->catalog;

    search->stores = ARENA_NEW(arena, struct find_store, catalog->store_count);
    search->rows = ARENA_NEW(arena, int64_t *, catalog->store_count);
    search->others_rows = ARENA_NEW(arena, int64_t *, catalog->store_count);
    for (size_t s = 0; s < catalog->store_count; s++) {
        search->rows[s] = ARENA_NEW(arena, int64_t, catalog->stores[s].target_count);
        search->others_rows[s] = ARENA_NEW(arena, int64_t, catalog->stores[s].target_count);
        search->stores[s].wanted = store_has_kind(&catalog->stores[s], search->kind);
    }
}

static void search_keys(struct find_search *search, const enum presence *presences)
{
    const struct key_list *list = search->list;

    for (search->key = list->keys; search->key < list->keys + list->count; search->key++) {
        search_stores(search);
        if (search->exports)
            continue;
        cJSON *result = describe(search, presences[search->key->subject]);
        if (search->call->json) {
            json_print(result);
        } else {
            print_text(search, result);
            cJSON_Delete(result);
        }
    }
}

static bool find(struct invocation *call, struct error *err)
{
    struct key_list list;
    struct find_search search = {.call = call,
                                 .exports = option_given(call, "export"),
                                 .list = &list,
                                 .readers.catalog = call->catalog,
                                 .status = STATUS_DONE};
    struct session session;
    struct job_state job_state = {0};
    struct error unread = {0};

    if (!key_list_read(call, &list, err) || !catalog_try_secrets(call->catalog, err))
        return false;
    enum presence *presences = ARENA_NEW(&call->arena, enum presence, list.subject_count);
    search.kind = list.subjects[0].kind;
    if (!search.exports)
        ask_truth(&search, &list, presences);
    choose_stores(&search, &call->arena);
    /* Whoever may only read the stores can still use `find`, with the usual spellings. */
    if (session_open(&session, call->catalog, ACCESS_READ, &unread)
        && job_state_load(&job_state, &session, "", &unread))
        search.readers = (struct store_readers){call->catalog, &session, .job_state = &job_state};
    else
        log_warning("without the ledger, only the usual spellings are looked up: %s",
                    unread.message);
    search_keys(&search, presences);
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
