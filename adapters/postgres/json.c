/* Keys inside json, jsonb and arrays. A json value is taken apart and put together as text, since
 * jsonb would reorder its members and rewrite its numbers. */
#include "adapters/postgres/postgres.h"
#include "adapters/sql/builder.h"
#include "base/text.h"

/* The type json takes a NUL or half a surrogate pair, but its operators then fail. */
static const char unreadable_escapes[] =
    "'\\\\u(0000|d[89ab]..(?!\\\\ud[c-f]))|(?<!\\\\ud[89ab]..)\\\\ud[c-f]'";

static bool is_json(const struct column *column)
{
    return text_equal(column->compared_as, "json") || text_equal(column->compared_as, "jsonb");
}

/* The name of an array's type starts with an underscore. */
static bool can_hold(const struct column *column, const struct json_path *path)
{
    return is_json(column)
           || (text_starts(column->compared_as, "_") && !text_starts(column->compared_as, "_json")
               && !text_equal(column->compared_as, "_bytea") && !path->member_count);
}

static const char *is_broken(struct sql_builder *sql, const struct sql_place *place)
{
    if (!is_json(place->column))
        return sql_format(sql, "array_ndims(%s) > 1", place->value);
    return text_equal(place->column->compared_as, "json")
               ? sql_format(sql, "%s::text ~* %s", place->value, unreadable_escapes)
               : SQL_NEVER;
}

static const char *node_at(struct sql_builder *sql, const struct sql_place *place)
{
    const char *node = sql_format(sql, "(CASE WHEN %s THEN NULL ELSE %s END)",
                                  is_broken(sql, place), place->value);

    for (size_t i = 0; i < place->path->member_count; i++)
        node = sql_format(sql, "(%s -> %s::text)", node, sql_literal(sql, place->path->members[i]));
    return node;
}

static const char *key_of(struct sql_builder *sql, const struct sql_place *place, const char *node)
{
    const char *number =
        sql_format(sql, "CASE WHEN %s::text ~ '[.eE]' THEN '' ELSE %s::text END", node, node);

    return sql_format(sql,
                      "(CASE coalesce(%s_typeof(%s), 'null') WHEN 'null' THEN NULL WHEN 'string' "
                      "THEN nullif(%s #>> '{}', '') WHEN 'number' THEN %s ELSE '' END)",
                      place->column->compared_as, node, node, place->numbers ? number : "''");
}

static const char *key(struct sql_builder *sql, const struct sql_place *place)
{
    return sql_format(sql, "(CASE WHEN %s THEN '' ELSE %s END)", is_broken(sql, place),
                      key_of(sql, place, node_at(sql, place)));
}

static struct sql_elements elements(struct sql_builder *sql, const struct sql_place *place)
{
    static const char item[] = "WITH ORDINALITY AS sweep_item (sweep_value, sweep_place)";
    const char *type = place->column->compared_as;
    const char *node = node_at(sql, place);

    if (!is_json(place->column))
        return (struct sql_elements){sql_format(sql, "unnest(%s) %s", node, item),
                                     "nullif(sweep_value::text, '')", is_broken(sql, place)};
    return (struct sql_elements){
        sql_format(sql, "%s_array_elements(CASE %s_typeof(%s) WHEN 'array' THEN %s END) %s", type,
                   type, node, node, item),
        key_of(sql, place, "sweep_value"),
        sql_format(sql, "(%s OR %s_typeof(%s) NOT IN ('array', 'null'))", is_broken(sql, place),
                   type, node)};
}

static const char *edit(struct sql_builder *sql, const struct sql_place *place, const char *stays)
{
    const char *type = place->column->compared_as;
    const char *kept =
        stays ? sql_format(sql, "FROM %s WHERE %s", elements(sql, place).from, stays) : NULL;
    struct json_path above = *place->path;
    struct sql_place parent = *place;

    if (!is_json(place->column))
        return sql_format(sql, "ARRAY(SELECT sweep_value %s ORDER BY sweep_place)", kept);
    const char *value =
        kept ? sql_format(
            sql, "(SELECT coalesce(%s_agg(sweep_value ORDER BY sweep_place), '[]') %s)", type, kept)
             : sql_format(sql, "'null'::%s", type);
    for (parent.path = &above; above.member_count;) {
        const char *name = sql_literal(sql, above.members[--above.member_count]);

        value = sql_format(sql,
                           "(SELECT %s_object_agg(sweep_name, CASE sweep_name WHEN %s THEN %s ELSE "
                           "sweep_member END ORDER BY sweep_turn) FROM %s_each(%s) WITH ORDINALITY "
                           "AS sweep_members (sweep_name, sweep_member, sweep_turn))",
                           type, name, value, type, node_at(sql, &parent));
    }
    return value;
}

const struct sql_json postgres_json = {can_hold, key, elements, edit, "string_agg", false};
