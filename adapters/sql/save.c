/* Reads the answers of saving.h into saved rows, each with its owner. */
#include "adapters/sql/saving.h"

#include "adapters/sql/answer.h"
#include "adapters/sql/cells.h"

enum {
    ROW_COST = 48,
    MOST_SENT_ROW_BYTES = 900000, /* twice that must fit one parameter */
};

static void saving_free(struct saving *saving)
{
    set_free(&saving->places);
    arena_free(&saving->scratch);
}

/* A subject that a mark names. */
struct named_subject {
    size_t mark;
    struct subject subject;
};

struct named_subjects {
    struct named_subject *items;
    size_t count;
};

static bool read_mark(struct saving *saving, struct sql_builder *scratch, size_t mark,
                      struct named_subjects *named)
{
    const struct table_target *target = saving->marked[mark];
    const struct value cell = saving->cells[saving->mark_cells ? mark : saving->mark_at];
    const struct value value =
        scratch->dialect->encode ? cell : sql_read(scratch, saving->marks[mark].column, cell);
    struct subject subject = {.kind = target->target->kind};
    size_t place = 0;

    if (value.type == VALUE_NULL)
        return true;
    if (!target_has_keys(target->target)) {
        if (!sql_owner(saving->scope, target, value, &place, &saving->failure))
            return false;
        *ARENA_PUSH(scratch->arena, named->items, named->count) =
            (struct named_subject){mark, saving->scope->batch->subjects[place]};
        /* A dangling value may be the key of a person, who may ask to be erased. */
        if (saving->scope->batch->subjects[place].kind->dangling
            && target_id_is_key(target->target, value, &subject.kind, &subject.key))
            *ARENA_PUSH(scratch->arena, named->items, named->count) =
                (struct named_subject){mark, subject};
        return true;
    }
    const struct values keys = sql_term_keys(target->target, value, scratch->arena);
    for (size_t i = 0; i < keys.count; i++)
        if (key_parse(subject.kind->key_type, keys.items[i], &subject.key, NULL) == KEY_VALID)
            *ARENA_PUSH(scratch->arena, named->items, named->count) =
                (struct named_subject){mark, subject};
    return true;
}

static void add_claims(struct saving *saving, struct named_subjects named, struct saved_row *row)
{
    struct saved_rows *saved = saving->scope->saved;
    struct key_text key;

    for (const struct named_subject *one = named.items; one < named.items + named.count; one++) {
        const struct table_target *target = saving->marked[one->mark];

        if (!saving->ids[one->mark])
            saving->ids[one->mark] = arena_string(&saved->arena, target_id(target->target).text);
        key_to_text(&one->subject.key, &key);
        const struct row_claim claim = {
            one->subject.kind->name, arena_string(&saved->arena, key.text), saving->ids[one->mark],
            .deletes = table_target_deletes(target)};
        if (!row->claims)
            row->claims = ARENA_NEW(&saved->arena, struct row_claims, 1);
        *ARENA_PUSH(&saved->arena, row->claims->items, row->claims->count) = claim;
        saved->cost += ROW_COST + sizeof claim + one->subject.key.size;
    }
}

static bool find_owner(struct saving *saving, struct sql_builder *scratch, struct saved_row *row)
{
    sql_sort_of_target *const acts = saving->deletes ? table_target_deletes : table_target_updates;
    const struct batch *batch = saving->scope->batch;
    struct named_subjects named = {0};
    const struct subject *owner = NULL;
    size_t place = 0;
    bool shared = false;

    for (size_t mark = 0; mark < saving->mark_count; mark++)
        if (!read_mark(saving, scratch, mark, &named))
            return false;
    for (size_t i = 0; !owner && i < named.count; i++)
        if (acts(saving->marked[named.items[i].mark])
            && subject_index_find(&batch->places, &named.items[i].subject, &place))
            owner = &named.items[i].subject;
    if (!owner)
        return error_set(&saving->failure, ERROR_TRANSIENT, "a row changed as it was read");
    row->owner = (uint32_t)place;
    for (size_t i = 0; i < named.count; i++)
        shared |= named.items[i].subject.kind != owner->kind
                  || !key_equal(&named.items[i].subject.key, &owner->key);
    if (shared)
        add_claims(saving, named, row);
    return true;
}

static bool was_deleted_under_another_name(struct saving *saving)
{
    if (!saving->has_place)
        return false;
    const struct value place = saving->cells[saving->mark_cells];
    return saving->deletes ? !value_set_add(&saving->places, place)
                           : value_set_has(&saving->places, place);
}

/* Each of them gets the row, with all its claims. */
static size_t cost_for_sharers(const struct batch *batch, const struct saved_row *row, size_t size)
{
    size_t cost = 0;

    for (size_t i = 0; row->after && row->claims && i < row->claims->count; i++)
        if (saved_is_sharer(batch, row, &row->claims->items[i], &(size_t){0}))
            cost += size + ROW_COST * row->claims->count;
    return cost;
}

static bool keep_row(struct saving *saving, const struct value *before, struct saved_row *row)
{
    struct saved_rows *saved = saving->scope->saved;
    const bool sent = saving->scope->sql.dialect->sends_batch_whole;
    const size_t count = saving->saved->column_count;
    const struct value *new_value = before + count;
    size_t sizes[2] = {0};

    row->before = saved_pack(before, count, &sizes[0], &saved->arena);
    for (size_t i = 0; !saving->deletes && i < count; i++)
        saving->after[i] = saving->columns[i].assigned ? *new_value++ : before[i];
    if (!saving->deletes)
        row->after = saved_pack(saving->after, count, &sizes[1], &saved->arena);
    const size_t size = sizes[0] + sizes[1];
    if (sent && size > MOST_SENT_ROW_BYTES)
        return error_set(&saving->failure, ERROR_TOO_LARGE,
                         "a row of more than %d bytes could not be put back", MOST_SENT_ROW_BYTES);
    saved_rows_add(saved, *row);
    saved->cost += sent ? SENT_ROW_COST + SENT_BYTE_COST * size : ROW_COST + size;
    saved->cost += cost_for_sharers(saving->scope->batch, row, size);
    saved->outgrown = saved->cost > saving->most_cost;
    return !saved->outgrown || error_set(&saving->failure, ERROR_TOO_LARGE, "they are too large");
}

static bool take_row(void *context, const struct value *answer)
{
    struct saving *saving = context;
    struct sql_builder *sql = &saving->scope->sql;
    struct sql_builder scratch = {.dialect = sql->dialect, .arena = &saving->scratch};
    const size_t values_at = saving->mark_cells + saving->has_place;
    const size_t checked = values_at + saving->checked_count;
    const size_t all = values_at + saving->saved->column_count + saving->assigned_count;
    struct saved_row row = {.table = saving->saved,
                            .number = (uint32_t)saving->scope->saved->count};

    arena_reset(&saving->scratch);
    if (sql->dialect->sends_batch_whole)
        *ARENA_PUSH(sql->arena, saving->lines.items, saving->lines.count) =
            value_copy(sql->arena, *answer);
    answer = sql_read_cells(&scratch, answer, checked, saving->cells);
    sql_read_cells(&scratch, answer, all - checked, saving->cells + checked);
    return was_deleted_under_another_name(saving)
           || (find_owner(saving, &scratch, &row)
               && keep_row(saving, saving->cells + values_at, &row));
}

static bool save_holder(struct saving *saving, struct error *err)
{
    struct sql_scope *scope = saving->scope;
    struct arena *arena = scope->sql.arena;
    struct sql_rows rows;

    saving_choose(saving);
    saving->cells =
        ARENA_NEW(arena, struct value, saving->mark_count + 1 + 2 * saving->saved->column_count);
    saving->after = ARENA_NEW(arena, struct value, saving->saved->column_count);
    saving->lines = (struct values){0};
    struct sql_statement query = saving_query(saving);
    query.sink.take = take_row;
    query.sink.context = saving;
    if (!sql_query_table(scope, saving->table, &query, arena, &rows, err)) {
        if (saving->failure.message[0])
            *err = saving->failure;
        return error_context(err, "\"%s\"", schema_label(saving->holder, arena));
    }
    if (scope->sql.dialect->sends_batch_whole)
        rows = (struct sql_rows){saving->lines.count, 1, .cells = saving->lines.items};
    struct sql_check check = saving_check(saving);
    check.statement = sql_same_answer(&scope->sql, check.statement, &rows);
    *ARENA_PUSH(arena, scope->checks, scope->check_count) = check;
    return true;
}

/* A row of a table that inherits has its own columns, and must go back there. */
static bool save_family(struct saving *saving, const struct table *holder, struct error *err)
{
    const struct schema *schema = saving->scope->targets->schema;

    saving->holder = holder;
    if (!save_holder(saving, err))
        return false;
    for (const struct table *heir = schema->tables; heir < schema->tables + schema->table_count;
         heir++)
        if (heir->ancestor == holder && !heir->derived && !save_family(saving, heir, err))
            return false;
    return true;
}

static bool save_tables(struct saving *saving, bool deletes, struct error *err)
{
    struct sql_scope *scope = saving->scope;

    saving->deletes = deletes;
    FOR_EACH_TARGET (first, scope->targets) {
        bool any = false;

        if (!sql_leads_table(scope, first))
            continue;
        FOR_EACH_TARGET (target, scope->targets)
            any |= target->table == first->table && sql_in_play(scope, target)
                   && sql_capture_of(scope, target)->rows
                   && (deletes ? table_target_deletes(target) : table_target_updates(target));
        if (!any)
            continue;
        saving->table = first->table;
        if (!save_family(saving, first->table, err))
            return false;
    }
    return true;
}

bool sql_save(struct store *base, struct plan *plan, size_t most_cost, struct saved_rows *saved,
              struct error *err)
{
    struct sql_store *store = (struct sql_store *)base;
    SCOPED(saving) saving = {.scope = plan->captured, .most_cost = most_cost};

    saving.scope->saved = saved;
    store->database.connection->blames_rows = store->database.connection->too_long = false;
    return (save_tables(&saving, true, err) && save_tables(&saving, false, err))
           || sql_plan_failed(store, plan, err);
}
