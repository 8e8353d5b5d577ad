/* Keys inside JSON, for SQLite and D1. Their functions fail on text that is not JSON, give 1 for
 * true, and take what is not a small integer through a double. Each of those is kept from them. */
#include "adapters/sql/builder.h"
#include "adapters/sqlite/dialect.h"

struct json_terms {
    const char *text; /* some drivers bind JSON as a blob */
    const char *path;
};

static bool can_hold(const struct column *column, const struct json_path *path)
{
    (void)column;
    (void)path;
    return true;
}

static bool may_be_escaped(const char *name)
{
    while (*name && (signed char)*name > 0 && *name != '/' && *name != '<' && *name != '>'
           && *name != '&' && *name != '\'')
        name++;
    return *name != '\0';
}

/* Before 3.45 a path finds a member only as it is written, escapes and all. */
static struct json_terms terms_of(struct sql_builder *sql, const struct sql_place *place)
{
    const char *text = sql_format(sql, "CAST(%s AS TEXT)", place->value);
    const char *found = NULL;
    const char *rest = "$";

    for (size_t i = 0; i < place->path->member_count; i++) {
        const char *name = place->path->members[i];

        if (may_be_escaped(name)) {
            found = sql_format(sql,
                               "(SELECT fullkey FROM json_each(CASE WHEN json_valid(%s) THEN %s "
                               "END, %s) WHERE key = %s)",
                               text, text, sql_join(sql, found, " || ", sql_literal(sql, rest)),
                               sql_literal(sql, name));
            rest = "";
        } else {
            rest = sql_format(sql, "%s.\"%s\"", rest, name);
        }
    }
    return (struct json_terms){text, sql_join(sql, found, " || ", sql_literal(sql, rest))};
}

/* The type at the place, or 'null' if nothing is there. It is 'bad' for what is not JSON, for a
 * member that is there twice, since readers differ on which counts, and for text that a NUL would
 * cut short. */
static const char *type_at(struct sql_builder *sql, const struct sql_place *place,
                           struct json_terms json)
{
    const char *type = sql_format(sql, "json_type(%s, %s)", json.text, json.path);

    if (place->rough)
        return sql_format(sql, "CASE WHEN json_valid(%s) THEN %s END", json.text, type);
    return sql_format(sql,
                      "CASE WHEN %s IS NULL THEN 'null' WHEN NOT json_valid(%s) THEN 'bad' "
                      "WHEN %s IS NULL THEN 'null' WHEN json_type(json_remove(%s, %s), %s) "
                      "IS NOT NULL OR instr(%s, '\\u0000') AND instr(json_extract(%s, %s, "
                      "'$.none'), '\\u0000') THEN 'bad' ELSE %s END",
                      place->value, json.text, type, json.text, json.path, json.path, json.text,
                      json.text, json.path, type);
}

static const char *key_of(struct sql_builder *sql, const struct sql_place *place, const char *type,
                          const char *atom)
{
    const char *number = sql_format(
        sql, "CASE typeof(%s) WHEN 'integer' THEN CAST(%s AS TEXT) ELSE '' END", atom, atom);

    return sql_format(sql,
                      "(CASE %s WHEN 'null' THEN NULL WHEN 'text' THEN nullif(%s, '') "
                      "WHEN 'integer' THEN %s ELSE '' END)",
                      type, atom, place->numbers ? number : "''");
}

static const char *key(struct sql_builder *sql, const struct sql_place *place)
{
    const struct json_terms json = terms_of(sql, place);

    return key_of(sql, place, type_at(sql, place, json),
                  sql_format(sql, "json_extract(%s, %s)", json.text, json.path));
}

static struct sql_elements elements(struct sql_builder *sql, const struct sql_place *place)
{
    const struct json_terms json = terms_of(sql, place);
    const char *type = type_at(sql, place, json);

    return (struct sql_elements){
        sql_format(sql, "json_each(CASE %s WHEN 'array' THEN %s END, %s) AS sweep_item", type,
                   json.text, json.path),
        key_of(sql, place, "sweep_item.type", "sweep_item.atom"),
        sql_format(sql, "%s NOT IN ('array', 'null')", type)};
}

/* The operator -> gives an element as it is written, but searches for it from the start. */
static const char *list_of(struct sql_builder *sql, const struct sql_place *place,
                           struct json_terms json, const char *stays, bool has_escapes)
{
    return sql_format(
        sql,
        "(SELECT group_concat(CASE WHEN sweep_item.type = 'integer' AND sweep_item.atom <> 0 AND "
        "typeof(sweep_item.atom) = 'integer' THEN sweep_item.atom %s"
        "ELSE %s -> sweep_item.fullkey END, ',') FROM %s WHERE %s)",
        has_escapes ? "" : "WHEN sweep_item.type = 'text' THEN json_quote(sweep_item.atom) ",
        json.text, elements(sql, place).from, stays);
}

static const char *edit(struct sql_builder *sql, const struct sql_place *place, const char *stays)
{
    const struct json_terms json = terms_of(sql, place);
    const char *put = !stays ? "NULL"
                             : sql_format(sql,
                                          "json('[' || coalesce(CASE WHEN instr(%s, char(92)) THEN "
                                          "%s ELSE %s END, '') || ']')",
                                          json.text, list_of(sql, place, json, stays, true),
                                          list_of(sql, place, json, stays, false));

    return sql_format(sql,
                      "(SELECT CASE typeof(%s) WHEN 'blob' THEN CAST(sweep_text AS BLOB) ELSE "
                      "sweep_text END FROM (SELECT json_replace(%s, %s, %s) AS sweep_text))",
                      place->value, json.text, json.path, put);
}

const struct sql_json sqlite_json = {can_hold, key, elements, edit, "group_concat", true};
