#include "adapters/sql/term.h"

#include "core/ports/id.h"

#include <string.h>

static const struct column computed = {.holds = COLUMN_OTHER};

static struct sql_place place_in(const struct table_target *target, const char *value)
{
    return (struct sql_place){value, target->column, target->target->path,
                              target->target->kind->key_type == KEY_INTEGER, false};
}

static struct sql_place place_of(struct sql_builder *sql, const struct table_target *target)
{
    return place_in(target, sql_column(sql, target->table, target->column));
}

static struct sql_test text_in(struct sql_builder *sql, const char *text, struct spellings values)
{
    return (struct sql_test){
        values.count ? sql->dialect->match(sql, text, &computed, values, SQL_EXACT) : NULL};
}

static const char *id_text(struct sql_builder *sql, const struct table *table,
                           const struct column *const *columns, size_t count)
{
    const char *joined = NULL;

    for (size_t i = 0; i < count; i++)
        joined =
            sql_join(sql, joined, " || ",
                     sql_format(sql, "%s || ','",
                                sql->dialect->id_part(sql, sql_column(sql, table, columns[i]))));
    return sql_format(sql, "(%s)", joined);
}

static struct sql_term id_term(struct sql_builder *sql, const struct table *table,
                               const struct column *const *columns, size_t count)
{
    if (count == 1)
        return (struct sql_term){sql_column(sql, table, columns[0]), columns[0]};
    return (struct sql_term){id_text(sql, table, columns, count), &computed};
}

/* `values` may be NULL, for all keys. */
static struct sql_term list_term(struct sql_builder *sql, const struct table_target *target,
                                 const struct spellings *values)
{
    const struct sql_place place = place_of(sql, target);
    const struct sql_elements list = sql->dialect->json->elements(sql, &place);
    const struct sql_test wanted = values ? text_in(sql, list.key, *values) : SQL_ALL_ROWS;
    const char *joined = sql_format(
        sql,
        "(SELECT %s(%s || ',', '') FROM (SELECT %s AS sweep_key FROM %s WHERE %s) AS sweep_keys)",
        sql->dialect->json->join_texts, sql->dialect->id_part(sql, "sweep_key"), list.key,
        list.from, sql_text(wanted));

    return (struct sql_term){values ? joined
                                    : sql_format(sql, "coalesce(%s, CASE WHEN %s THEN 't,' END)",
                                                 joined, list.unreadable),
                             &computed};
}

struct sql_term sql_term_printed(struct sql_builder *sql, struct sql_term term)
{
    if (term.column->holds != COLUMN_OTHER || !sql->dialect->printed)
        return term;
    return (struct sql_term){sql->dialect->printed(sql, term.text), &computed};
}

struct sql_term sql_term_of(struct sql_builder *sql, const struct table_target *target)
{
    if (target->target->pointer)
        return sql_term_printed(sql, id_term(sql, target->table, target->columns, 1));
    if (!target->target->path)
        return id_term(sql, target->table, target->columns, target->target->column_count);
    if (target_has_list(target->target))
        return list_term(sql, target, NULL);
    return sql_term_over(sql, target, sql_column(sql, target->table, target->column));
}

struct sql_term sql_term_over(struct sql_builder *sql, const struct table_target *target,
                              const char *value)
{
    const struct sql_place place = place_in(target, value);

    if (!target->target->path)
        return (struct sql_term){value, target->column};
    return (struct sql_term){sql->dialect->json->key(sql, &place), &computed};
}

struct sql_term sql_parent_term(struct sql_builder *sql, const struct table_target *child)
{
    return id_term(sql, child->via_table, child->via_columns, child->target->column_count);
}

struct sql_term sql_term_among(struct sql_builder *sql, const struct table_target *target,
                               struct spellings values)
{
    return target_has_list(target->target) ? list_term(sql, target, &values)
                                           : sql_term_of(sql, target);
}

struct sql_test sql_has_children(struct sql_builder *sql, const struct table_target *child,
                                 struct sql_test children)
{
    const size_t count = child->target->column_count;

    return sql_test(sql, "%s IN (SELECT %s FROM %s WHERE %s)",
                    id_text(sql, child->via_table, child->via_columns, count),
                    id_text(sql, child->table, child->columns, count), sql_table(sql, child->table),
                    sql_text(children));
}

/* PostgreSQL refuses to choose between two columns' own collations. */
static const char *joining_id(struct sql_builder *sql, const struct table_target *child)
{
    const struct sql_term id = sql_term_of(sql, child);

    return sql->dialect->loosely_typed || id.column->holds != COLUMN_TEXT
               ? id.text
               : sql_format(sql, "%s COLLATE \"default\"", id.text);
}

const char *sql_parent_value(struct sql_builder *sql, const struct table_target *child,
                             const struct column *column)
{
    return sql_format(sql,
                      "(SELECT sweep_value FROM (SELECT %s AS sweep_id, %s AS sweep_value FROM %s) "
                      "AS sweep_ids WHERE sweep_id = %s LIMIT 1)",
                      sql_parent_term(sql, child).text, sql_column(sql, child->via_table, column),
                      sql_table(sql, child->via_table), joining_id(sql, child));
}

/* Each engine gets the form that it can answer without a list of all the ids in memory. */
struct sql_test sql_has_parent(struct sql_builder *sql, const struct table_target *child,
                               struct sql_test parents)
{
    const char *id = joining_id(sql, child);
    const char *ids =
        sql_format(sql, "SELECT %s AS sweep_id FROM %s WHERE %s", sql_parent_term(sql, child).text,
                   sql_table(sql, child->via_table), sql_text(parents));

    return sql->dialect->hashes_anti_joins ? sql_test(
               sql, "EXISTS (SELECT 1 FROM (%s) AS sweep_ids WHERE sweep_id = %s)", ids, id)
                                           : sql_test(sql, "%s IN (%s)", id, ids);
}

struct sql_test sql_has_term(struct sql_builder *sql, const struct table_target *target)
{
    return sql_test(sql, "%s IS NOT NULL", sql_term_of(sql, target).text);
}

/* A column that converts nothing may hold 7 where the id says '7'. It may hold a fraction too,
 * which no text equals; then the list is empty. */
static struct spellings parts_in(struct sql_builder *sql, struct spellings ids,
                                 const struct column *column, size_t place)
{
    SCOPED(set) seen = {0};
    SCOPED(arena) scratch = {0};
    struct sql_builder reader = {.dialect = sql->dialect, .arena = &scratch};
    struct spelling *items = NULL;
    size_t count = 0;

    for (size_t i = 0; i < ids.count; i++) {
        struct value part = id_split(ids.items[i].value, &scratch).items[place];
        struct key key;

        part = sql->dialect->encode ? part : sql_read(&reader, column, part);
        if (!value_set_add(&seen, part))
            continue;
        ARENA_PUSH(sql->arena, items, count)->value = value_copy(sql->arena, part);
        if (!sql->dialect->loosely_typed || part.type != VALUE_TEXT)
            continue;
        if (key_parse(KEY_INTEGER, part, &key, NULL) != KEY_MALFORMED)
            ARENA_PUSH(sql->arena, items, count)->value = value_integer(key.integer);
        else if (column->holds != COLUMN_TEXT && part.size == strspn(part.bytes, "0123456789.e+-"))
            return (struct spellings){0};
    }
    return (struct spellings){items, count};
}

/* One indexed column narrows the rows. With a list for each, an engine would try every pair. */
static struct sql_test ids_in(struct sql_builder *sql, const struct table *table,
                              const struct column *const *columns, size_t count,
                              struct spellings ids)
{
    struct sql_test narrowed = SQL_ALL_ROWS;
    size_t lead = 0;

    if (count == 1 || !ids.count)
        return sql_match(sql, table, columns[0], ids);
    for (size_t i = 1; i < count; i++)
        if (columns[i]->unique || (columns[i]->indexed && !columns[lead]->indexed))
            lead = i;
    struct sql_list *list = sql_list(sql, ids, sql_column(sql, table, columns[lead]));
    if (!list->narrowed.count)
        list->narrowed = parts_in(sql, ids, columns[lead], lead);
    if (list->narrowed.count)
        narrowed.text = sql->dialect->match(sql, sql_column(sql, table, columns[lead]),
                                            columns[lead], list->narrowed, SQL_EQUIVALENT);
    return sql_and(sql, narrowed, text_in(sql, id_text(sql, table, columns, count), ids));
}

static struct sql_test key_in(struct sql_builder *sql, const struct sql_place *place,
                              struct spellings values)
{
    if (!place->path->list)
        return text_in(sql, sql->dialect->json->key(sql, place), values);
    const struct sql_elements list = sql->dialect->json->elements(sql, place);
    return sql_test(sql, "EXISTS (SELECT 1 FROM %s WHERE %s)", list.from,
                    sql_text(text_in(sql, list.key, values)));
}

/* Nearly all rows fail the rough test, and are spared the other. */
struct sql_test sql_term_in(struct sql_builder *sql, const struct table_target *target,
                            struct spellings values)
{
    if (target->target->pointer && target->column->holds == COLUMN_OTHER && sql->dialect->printed)
        return text_in(sql, sql_term_of(sql, target).text, values);
    if (!target->target->path || !values.count)
        return ids_in(sql, target->table, target->columns, target->target->column_count, values);
    const struct sql_place place = place_of(sql, target);
    struct sql_place rough = place;
    rough.rough = true;
    const struct sql_test exact = key_in(sql, &place, values);
    return sql->dialect->json->has_rough ? sql_and(sql, key_in(sql, &rough, values), exact) : exact;
}

struct sql_test sql_parent_term_in(struct sql_builder *sql, const struct table_target *child,
                                   struct spellings values)
{
    return ids_in(sql, child->via_table, child->via_columns, child->target->column_count, values);
}

struct values sql_term_keys(const struct target *target, struct value value, struct arena *arena)
{
    if (target->pattern)
        value = value_copy(arena, target_key_in(target, value));
    if (value.type == VALUE_NULL)
        return (struct values){0};
    const struct values keys =
        target_has_list(target) ? id_split(value, arena) : id_parts(value, 1, arena);
    for (size_t i = 0; target->path && i < keys.count; i++)
        if (!keys.items[i].size)
            keys.items[i] = value_malformed();
    return keys;
}

const char *sql_change_value(struct sql_builder *sql, const struct column_change *change)
{
    if (!change->expression)
        return sql_assigned(sql, change->column, change->value);
    return sql->dialect->typed(sql, sql_text(sql_where(sql, change->expression)), change->column);
}

struct sql_test sql_change_differs(struct sql_builder *sql, const struct table *table,
                                   const struct column_change *change)
{
    return (struct sql_test){sql->dialect->differs(sql, sql_column(sql, table, change->column),
                                                   change->column, sql_change_value(sql, change))};
}

const char *sql_edited(struct sql_builder *sql, const struct table_target *target,
                       const char *value, struct spellings values)
{
    const struct sql_json *json = sql->dialect->json;
    const struct sql_place place = place_in(target, value);

    if (!target_has_list(target->target))
        return json->edit(sql, &place, NULL);
    return json->edit(
        sql, &place, sql_text(sql_not(sql, text_in(sql, json->elements(sql, &place).key, values))));
}

struct sql_test sql_unscrubbed(struct sql_builder *sql, const struct table_target *target)
{
    if (target->target->action != ACTION_SCRUB)
        return SQL_ALL_ROWS;
    struct sql_test *differs = ARENA_NEW(sql->arena, struct sql_test, target->change_count);
    for (size_t i = 0; i < target->change_count; i++)
        differs[i] = sql_change_differs(sql, target->table, &target->changes[i]);
    return sql_any(sql, differs, target->change_count);
}

struct sql_test sql_retained(struct sql_builder *sql, const struct table_targets *targets,
                             const struct table *table)
{
    struct sql_test rows = SQL_NO_ROWS;

    FOR_EACH_TARGET (target, targets)
        if (target->table == table && table_target_retains(target))
            rows = sql_or(
                sql, rows,
                sql_and(sql, sql_has_term(sql, target), sql_where(sql, target->target->where)));
    return rows;
}
