/* The ledger's questions. */
#include "adapters/sql/ledger.h"

#include "base/text.h"
#include "embedded_sql.h"

#include <inttypes.h>
#include <stdlib.h>

enum { HASHES_PER_QUERY = 5000 };

/* Closes the parenthesis that the last condition has opened. */
static void or_state(struct ledger_search *search, const char *state)
{
    if (!state)
        return;
    search->parameters[search->count++] = value_text(state);
    buffer_printf(&search->text, " OR state = $%zu)", search->count);
}

static bool run_search(struct ledger *ledger, struct ledger_search *search, struct arena *arena,
                       struct sql_rows *rows, struct error *err)
{
    return ledger_query((struct sql_ledger *)ledger, ledger_search_statement(search, arena), arena,
                        rows, err);
}

static bool read_text(struct ledger *ledger, struct sql_statement statement, struct arena *arena,
                      const char **text, struct error *err)
{
    struct sql_rows rows;

    if (!ledger_query((struct sql_ledger *)ledger, statement, arena, &rows, err))
        return false;
    *text = rows.count ? ledger_text(rows.cells[0]) : NULL;
    return true;
}

static bool read_claim(struct ledger *ledger, const char *job, const char *day, struct arena *arena,
                       const char **state, struct error *err)
{
    return read_text(ledger,
                     LEDGER_STATEMENT(arena, sql_ledger_claim, value_text(job), value_text(day)),
                     arena, state, err);
}

static bool read_fact(struct ledger *ledger, const char *name, struct arena *arena,
                      const char **value, struct error *err)
{
    return read_text(ledger, LEDGER_STATEMENT(arena, sql_ledger_fact, value_text(name)), arena,
                     value, err);
}

static bool read_facts(struct ledger *ledger, const char *prefix, struct arena *arena,
                       struct facts *facts, struct error *err)
{
    struct sql_rows rows;

    if (!ledger_query((struct sql_ledger *)ledger,
                      LEDGER_STATEMENT(arena, sql_ledger_facts, value_text(prefix)), arena, &rows,
                      err))
        return false;
    *facts = (struct facts){ARENA_NEW(arena, struct fact, rows.count), rows.count};
    for (size_t i = 0; i < rows.count; i++)
        facts->items[i] =
            (struct fact){ledger_text(rows.cells[2 * i]), ledger_text(rows.cells[2 * i + 1])};
    return true;
}

static struct entry entry_from(const struct value *row)
{
    return (struct entry){
        .seq = value_as_integer(row[0]),
        .at = value_as_integer(row[1]),
        .job = ledger_text(row[2]),
        .run = ledger_text(row[3]),
        .kind = ledger_text(row[4]),
        .store = ledger_text(row[5]),
        .state = ledger_text(row[6]),
        .closes = value_as_integer(row[7]),
        .body = ledger_text(row[8]),
        .hash = ledger_text(row[9]),
    };
}

static bool read_entries(struct ledger *ledger, const struct entry_filter *filter,
                         struct arena *arena, struct entries *entries, struct error *err)
{
    struct ledger_search search = {0};
    struct sql_rows rows;

    buffer_puts(&search.text,
                filter->without_bodies ? sql_ledger_entries_without_bodies : sql_ledger_entries);
    if (filter->open_intents)
        buffer_printf(&search.text, " %s", sql_ledger_open_intents);
    ledger_narrow(&search, "job =", value_text(filter->job));
    ledger_narrow(&search, "run =", value_text(filter->run));
    ledger_narrow(&search, "kind =", value_text(filter->kind));
    ledger_narrow(&search, filter->or_state ? "(state =" : "state =", value_text(filter->state));
    or_state(&search, filter->or_state);
    ledger_narrow(&search, "seq >", value_integer(filter->after_seq));
    ledger_narrow(&search, "seq <", value_integer(filter->before_seq));
    ledger_narrow(&search, "at >=", value_integer(filter->since));
    ledger_narrow(&search, "at <", value_integer(filter->until));
    buffer_puts(&search.text, filter->newest_first ? " ORDER BY seq DESC" : " ORDER BY seq");
    if (filter->limit)
        buffer_printf(&search.text, " LIMIT %" PRId64, filter->limit);
    if (!run_search(ledger, &search, arena, &rows, err))
        return false;
    *entries = (struct entries){ARENA_NEW(arena, struct entry, rows.count), rows.count};
    for (size_t i = 0; i < rows.count; i++)
        entries->items[i] = entry_from(&rows.cells[i * rows.width]);
    return true;
}

static struct request request_from(const struct value *row)
{
    return (struct request){
        .id = ledger_text(row[0]),
        .version = value_as_integer(row[1]),
        .job = ledger_text(row[2]),
        .kind = ledger_text(row[3]),
        .key = value_as_text(row[4]),
        .state = ledger_text(row[5]),
        .catalog = ledger_text(row[6]),
        .living = value_as_integer(row[7]) != 0,
        .attempts = value_as_integer(row[8]),
        .accepted_at = value_as_integer(row[9]),
        .due_at = value_as_integer(row[10]),
        .ended_at = value_as_integer(row[11]),
        .receipt = value_as_text(row[12]),
        .sealed_key = value_as_text(row[13]),
        .reference = value_as_text(row[14]),
        .received_at = value_as_integer(row[15]),
    };
}

static struct value id_list(const struct request_filter *filter, struct arena *arena)
{
    cJSON *list = cJSON_CreateObject();

    for (size_t i = 0; i < filter->id_count; i++)
        json_add_integer(list, filter->ids[i], (int64_t)i);
    const char *text = json_text(arena, list);
    cJSON_Delete(list);
    return value_text(text);
}

static bool read_requests(struct ledger *ledger, const struct request_filter *filter,
                          struct arena *arena, struct requests *requests, struct error *err)
{
    struct ledger_search search = {0};
    struct sql_rows rows;

    buffer_puts(&search.text, ((struct sql_ledger *)ledger)->version == 1
                                  ? sql_ledger_requests_of_version_1
                                  : sql_ledger_requests);
    /* The expression keeps SQLite from preferring the job's index to the ids. */
    ledger_narrow(&search, filter->id_count || filter->limit ? "job || '' =" : "job =",
                  value_text(filter->job));
    if (filter->id_count) {
        ledger_narrow(&search, "id IN (SELECT key FROM json_each(", id_list(filter, arena));
        buffer_puts(&search.text, "))");
    }
    if (filter->open)
        buffer_printf(&search.text, " AND %sended_at = 0", filter->or_state ? "(" : "");
    or_state(&search, filter->or_state);
    ledger_narrow(&search, "id >", value_text(filter->after_id));
    if (filter->limit)
        buffer_printf(&search.text, " ORDER BY id LIMIT %" PRId64, filter->limit);
    else
        buffer_puts(&search.text, " ORDER BY received_at, id");
    if (!run_search(ledger, &search, arena, &rows, err))
        return false;
    *requests = (struct requests){ARENA_NEW(arena, struct request, rows.count), rows.count};
    for (size_t i = 0; i < rows.count; i++)
        requests->items[i] = request_from(&rows.cells[i * rows.width]);
    return true;
}

static bool read_holds(struct ledger *base, struct arena *arena, struct legal_holds *holds,
                       struct error *err)
{
    struct sql_ledger *ledger = (struct sql_ledger *)base;
    struct sql_rows rows = {0};

    if (ledger->version > 1
        && !ledger_query(ledger, (struct sql_statement){.text = sql_ledger_holds}, arena, &rows,
                         err))
        return false;
    *holds = (struct legal_holds){ARENA_NEW(arena, struct legal_hold, rows.count), rows.count};
    for (size_t i = 0; i < rows.count; i++) {
        const struct value *row = &rows.cells[i * rows.width];

        holds->items[i] = (struct legal_hold){.id = ledger_text(row[0]),
                                              .subject = ledger_text(row[1]),
                                              .job = ledger_text(row[2]),
                                              .kind = ledger_text(row[3]),
                                              .sealed_key = ledger_text(row[4]),
                                              .reason = ledger_text(row[5]),
                                              .actor = ledger_text(row[6]),
                                              .placed_at = value_as_integer(row[7]),
                                              .ends_at = value_as_integer(row[8])};
    }
    return true;
}

static struct hashes part_from(struct hashes all, size_t first)
{
    return (struct hashes){all.items + first, MIN(all.count - first, HASHES_PER_QUERY)};
}

static bool read_erasures(struct ledger *ledger, struct hashes subjects, struct arena *arena,
                          struct past_erasures *erasures, struct error *err)
{
    *erasures = (struct past_erasures){0};
    for (size_t first = 0; first < subjects.count; first += HASHES_PER_QUERY) {
        const struct value list = ledger_hash_list(arena, part_from(subjects, first));
        struct sql_rows rows;

        if (!ledger_query((struct sql_ledger *)ledger,
                          LEDGER_STATEMENT(arena, sql_ledger_erasures, list), arena, &rows, err))
            return false;
        for (size_t i = 0; i < rows.count; i++) {
            const struct value *row = &rows.cells[i * rows.width];
            const bool requested = value_as_integer(row[6]);

            *ARENA_PUSH(arena, erasures->items, erasures->count) =
                (struct past_erasure){.subject = first + (size_t)value_as_integer(row[0]),
                                      .job = ledger_text(row[1]),
                                      .run = ledger_text(row[2]),
                                      .store = ledger_text(row[3]),
                                      .outcome = value_as_integer(row[4]),
                                      .at = value_as_integer(row[5]),
                                      .requested = requested,
                                      .undone_at = requested ? 0 : value_as_integer(row[7])};
        }
    }
    return true;
}

static bool read_attached(struct ledger *ledger, int64_t seq, struct arena *arena,
                          struct hashes *hashes, struct error *err)
{
    struct sql_rows rows;

    if (!ledger_query((struct sql_ledger *)ledger,
                      LEDGER_STATEMENT(arena, sql_ledger_attached, value_integer(seq)), arena,
                      &rows, err))
        return false;
    *hashes = (struct hashes){ARENA_NEW(arena, struct hash, rows.count), rows.count};
    for (size_t i = 0; i < rows.count; i++) {
        const char *text = ledger_text(rows.cells[i]);

        /* In another spelling it would match no subject, and must not pass for the original. */
        if (!hash_from_text(&hashes->items[i], text)
            || !text_equal(text, hash_to_text(&hashes->items[i]).text))
            hashes->items[i] = (struct hash){0};
    }
    qsort(hashes->items, hashes->count, sizeof *hashes->items, hash_compare);
    return true;
}

/* Runs a query that gives (position, number) rows, and keeps each subject's greatest number. */
static bool look_up(struct ledger *ledger, const char *text, struct hashes subjects,
                    const char *qualifier, int64_t *numbers, struct error *err)
{
    bool read = true;

    for (size_t i = 0; i < subjects.count; i++)
        numbers[i] = 0;
    for (size_t first = 0; read && first < subjects.count; first += HASHES_PER_QUERY) {
        SCOPED(arena) arena = {0};
        const struct value list = ledger_hash_list(&arena, part_from(subjects, first));
        struct sql_rows rows;

        read = ledger_query((struct sql_ledger *)ledger,
                            LEDGER_STATEMENT(&arena, text, list, value_text(qualifier)), &arena,
                            &rows, err);
        for (size_t i = 0; read && i < rows.count; i++) {
            int64_t *number = &numbers[first + (size_t)value_as_integer(rows.cells[2 * i])];

            *number = MAX(*number, value_as_integer(rows.cells[2 * i + 1]));
        }
    }
    return read;
}

static bool read_tombstones(struct ledger *ledger, struct hashes subjects, const char *store,
                            enum tombstone_state *tombstone_states, struct error *err)
{
    int64_t *numbers = memory_zeroed(subjects.count, sizeof *numbers);
    const bool read = look_up(ledger, sql_ledger_tombstone_states, subjects, store, numbers, err);

    for (size_t i = 0; i < subjects.count; i++)
        tombstone_states[i] = (enum tombstone_state)numbers[i];
    free(numbers);
    return read;
}

static bool read_set_times(struct ledger *ledger, const char *name, struct hashes subjects,
                           int64_t *since, struct error *err)
{
    return look_up(ledger, sql_ledger_marked, subjects, name, since, err);
}

static bool read_set_size(struct ledger *ledger, const char *name, int64_t *count,
                          struct error *err)
{
    SCOPED(arena) arena = {0};
    struct sql_rows rows;
    const bool read = ledger_query(
        (struct sql_ledger *)ledger,
        LEDGER_STATEMENT(&arena, sql_ledger_mark_count, value_text(name)), &arena, &rows, err);

    *count = read && rows.count ? value_as_integer(rows.cells[0]) : 0;
    return read;
}

void ledger_provide_reading(struct ledger_operations *operations)
{
    operations->claim_state = read_claim;
    operations->fact = read_fact;
    operations->facts = read_facts;
    operations->entries = read_entries;
    operations->requests = read_requests;
    operations->holds = read_holds;
    operations->erasures = read_erasures;
    operations->attached = read_attached;
    operations->tombstone_states = read_tombstones;
    operations->set_times = read_set_times;
    operations->set_size = read_set_size;
}
