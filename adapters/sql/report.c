/* Rows that the targets see alike are counted by the engine, unless they are to be pinned. A row
 * of the answer is: its count; for each target, flags and a value; accounts; whether it hangs from
 * a held subject; the owner; the row's name; the caller's cells. */
#include "adapters/sql/report.h"

#include "adapters/sql/answer.h"

#include <stdlib.h>

enum { FLAG_COVERED = 1, FLAG_HAS_VALUE = 2, FLAGS_MATCHED = FLAG_COVERED | FLAG_HAS_VALUE };

/* A target of the table, and how it sees the row in hand. */
struct report_column {
    const struct table_target *target;
    const struct column *read_as;
    int64_t flags;
};

struct report_query {
    struct sql_scope *scope;
    const struct sql_report *report;
    struct report_column *columns;
    size_t column_count;
    struct mention *mentions; /* of the row in hand */
    size_t mention_count;
    size_t mention_capacity;
    size_t kind_count; /* if the keys of accounts are read; else 0 */
    struct value *accounts;
    bool asks_held;
    bool only_counts; /* nothing in the answer decides anything but how many rows there are */
    struct sql_row_name name; /* if rows are pinned */

    const char *inner; /* the columns of the rows themselves */
    size_t inner_count;
    struct sql_outputs outputs;
    const char *groups;
};

static const char *add_inner(struct report_query *query, const char *expression)
{
    struct sql_builder *sql = &query->scope->sql;
    const char *name = sql_format(sql, "sweep_cell_%zu", ++query->inner_count);

    query->inner = sql_join(sql, query->inner, ", ", sql_format(sql, "%s AS %s", expression, name));
    return name;
}

static void add_stored(struct report_query *query, const char *expression)
{
    struct sql_builder *sql = &query->scope->sql;

    sql_output_stored(sql, &query->outputs, expression);
    query->groups = sql_join(sql, query->groups, ", ", sql->dialect->exact(sql, expression));
}

static const char *flag_if(struct sql_builder *sql, struct sql_test test, int flag)
{
    return sql_format(sql, "CASE WHEN %s THEN %d ELSE 0 END", sql_text(test), flag);
}

static bool minds_holds(const struct report_query *query)
{
    return query->scope->batch->held && query->report->settles;
}

/* Elsewhere the keys of others decide nothing, and would only make more groups. */
static bool others_matter(const struct report_query *query)
{
    bool matter =
        query->report->facts.relation != ROW_MATCHED || query->report->cells || minds_holds(query);

    for (size_t i = 0; i < query->column_count; i++)
        matter |= table_target_reaches_others(query->scope->targets, query->columns[i].target);
    return matter;
}

static void add_column(struct report_query *query, struct report_column *column, bool with_others)
{
    struct sql_scope *scope = query->scope;
    struct sql_builder *sql = &scope->sql;
    const struct table_target *target = column->target;
    /* Only its text tells whether a pattern covers a row. */
    const bool with_all =
        target_has_keys(target->target)
            ? with_others || (target->target->pattern && table_target_retains(target))
            : minds_holds(query) && target_id_kind(target->target);
    const struct sql_term term =
        with_all ? sql_term_of(sql, target) : sql_matched_term(scope, target);
    const char *value = add_inner(query, term.text);

    column->read_as = term.column;
    query->only_counts &= !(with_all && target_has_list(target->target));
    if (query->report->all_matched) {
        add_stored(query, value);
        return;
    }
    const char *has_value = flag_if(sql, sql_with_value(scope, target), FLAG_HAS_VALUE);
    const char *covered = flag_if(sql, sql_where(sql, target->target->where), FLAG_COVERED);
    const char *flags =
        add_inner(query, sql_format(sql, "CASE WHEN %s THEN %s + %s ELSE 0 END",
                                    sql_text(sql_has_term(sql, target)), has_value, covered));
    sql_output(sql, &query->outputs, flags);
    query->groups = sql_join(sql, query->groups, ", ", flags);
    add_stored(query, with_all ? value
                               : sql_format(sql, "CASE WHEN %s = %d THEN %s END", flags,
                                            FLAGS_MATCHED, value));
}

static void add_accounts(struct report_query *query)
{
    struct sql_builder *sql = &query->scope->sql;
    const struct table_target *target = query->column_count ? query->columns[0].target : NULL;

    if (!target || !table_target_has_accounts(target))
        return;
    query->only_counts = false;
    query->kind_count = target->target->store->catalog->kind_count;
    query->accounts = ARENA_NEW(sql->arena, struct value, query->kind_count);
    for (size_t k = 0; k < query->kind_count; k++)
        if (target->accounts[k])
            add_stored(query,
                       add_inner(query, sql_column(sql, target->table, target->accounts[k])));
}

static void add_held(struct report_query *query)
{
    struct sql_builder *sql = &query->scope->sql;
    const struct sql_test held = sql_hanging_from_held(query->scope, query->report->facts.table);

    if (!held.text)
        return;
    const char *flag = add_inner(query, flag_if(sql, held, 1));
    sql_output(sql, &query->outputs, flag);
    query->groups = sql_join(sql, query->groups, ", ", flag);
    query->asks_held = true;
    query->only_counts = false;
}

static struct sql_statement write_query(struct report_query *query)
{
    struct sql_builder *sql = &query->scope->sql;
    const struct sql_report *report = query->report;
    const bool with_others = others_matter(query);
    const bool singly = query->name.lead || report->cells;

    query->only_counts = report->all_matched && !singly;
    sql_output(sql, &query->outputs, singly ? "1" : "count(*)");
    for (size_t i = 0; i < query->column_count; i++)
        add_column(query, &query->columns[i], with_others);
    if (with_others)
        add_accounts(query);
    if (minds_holds(query))
        add_held(query);
    if (report->owner.text)
        add_stored(query, add_inner(query, report->owner.text));
    if (query->name.lead)
        add_stored(query, add_inner(query, sql_column(sql, report->facts.table, query->name.lead)));
    if (query->name.tuple)
        add_stored(query, add_inner(query, query->name.tuple));
    for (size_t i = 0; i < report->cell_count; i++)
        sql_output_stored(sql, &query->outputs, add_inner(query, report->cells[i]));
    return sql_finish(sql, sql_format(sql, "SELECT %s FROM (SELECT %s %s) AS sweep_rows%s%s%s",
                                      query->outputs.text, query->inner, report->from,
                                      singly ? "" : " GROUP BY ", singly ? "" : query->groups,
                                      report->settles ? sql_row_limit(query->scope) : ""));
}

static void add_pin(struct sql_pins *pins, const struct value *name, struct arena *arena)
{
    size_t count = pins->count;

    if (name[1].type != VALUE_NULL)
        ARENA_PUSH(arena, pins->tuples, count)->value = name[1];
    ARENA_PUSH(arena, pins->leads, pins->count)->value = name[0];
}

/* A row that is deleted is not updated first. */
static void settle_row(struct report_query *query, const struct row_facts *facts,
                       const struct value *name)
{
    struct arena *arena = query->scope->sql.arena;
    bool deleted = false;

    FOR_EACH_MENTION (mention, facts)
        deleted |= mention->matched && table_target_deletes(mention->target);
    for (size_t i = 0; i < query->column_count; i++) {
        const struct table_target *target = query->columns[i].target;
        const int64_t flags = query->columns[i].flags;
        struct sql_capture *capture = sql_capture_of(query->scope, target);
        const bool planned = flags == FLAGS_MATCHED && !(deleted && table_target_updates(target));

        capture->rows += planned ? facts->rows : 0;
        capture->rows_with_value += flags & FLAG_HAS_VALUE ? facts->rows : 0;
        if (capture->pinned && (planned || flags == FLAG_HAS_VALUE))
            add_pin(planned ? &capture->pins : &capture->outside, name, arena);
    }
}

static void add_mention(struct report_query *query, struct mention mention)
{
    query->mentions = memory_reserve(query->mentions, &query->mention_capacity,
                                     query->mention_count + 1, sizeof *query->mentions);
    query->mentions[query->mention_count++] = mention;
}

static bool read_mentions(struct report_query *query, const struct report_column *column,
                          struct value value, struct arena *arena, struct error *err)
{
    const struct target *target = column->target->target;
    const bool matched = column->flags == FLAGS_MATCHED;
    struct mention mention = {column->target, column->flags & FLAG_COVERED, matched, 0, value};

    if (matched && !sql_owner(query->scope, column->target, value, &mention.subject, err))
        return false;
    if (value.type == VALUE_NULL || (!target->path && !target->pattern)) {
        add_mention(query, mention);
        return true;
    }
    const struct values keys = sql_term_keys(target, value, arena);
    for (size_t i = 0; i < keys.count; i++) {
        mention.value = keys.items[i];
        if (target->path)
            mention.matched =
                matched
                && batch_find(query->scope->batch, target->kind, mention.value, &mention.subject);
        add_mention(query, mention);
    }
    return true;
}

static bool visit_row(struct report_query *query, struct sql_builder *scratch,
                      const struct value *cell, struct row_visitor visitor, struct error *err)
{
    const struct sql_report *report = query->report;
    struct sql_scope *scope = query->scope;
    struct row_facts facts = report->facts;
    struct value name[2] = {0};

    facts.rows = value_as_integer(*cell++);
    query->mention_count = 0;
    for (size_t i = 0; i < query->column_count; i++) {
        struct report_column *column = &query->columns[i];

        column->flags = report->all_matched ? FLAGS_MATCHED : value_as_integer(*cell++);
        if (!read_mentions(query, column, sql_read(scratch, column->read_as, *cell++),
                           scratch->arena, err))
            return false;
    }
    for (size_t k = 0; k < query->kind_count; k++)
        if (query->columns[0].target->accounts[k])
            query->accounts[k] = sql_read(scratch, query->columns[0].target->accounts[k], *cell++);
    facts.accounts = query->accounts;
    facts.hangs_from_held = query->asks_held && value_as_integer(*cell++);
    facts.mentions = query->mentions;
    facts.mention_count = query->mention_count;
    if (report->owner.text
        && !sql_owner(scope, facts.through, sql_read(scratch, report->owner.column, *cell++),
                      &facts.subject, err))
        return false;
    if (query->name.lead)
        name[0] = value_copy(scope->sql.arena, sql_read(scratch, query->name.lead, cell[0]));
    if (query->name.tuple)
        name[1] = value_copy(scope->sql.arena, sql_read(scratch, NULL, cell[1]));
    if (report->read)
        *report->read = cell;
    if (report->settles && facts.relation == ROW_MATCHED)
        settle_row(query, &facts, name);
    visitor.visit(visitor.context, &facts);
    return true;
}

static struct report_query start_query(struct sql_scope *scope, const struct sql_report *report)
{
    struct report_query query = {.scope = scope, .report = report};
    bool pins = false;

    FOR_EACH_TARGET (target, scope->targets) {
        if (target->table != report->facts.table)
            continue;
        ARENA_PUSH(scope->sql.arena, query.columns, query.column_count)->target = target;
        pins |= sql_capture_of(scope, target)->pinned;
    }
    if (pins && report->settles && report->facts.relation == ROW_MATCHED)
        query.name = sql_row_name(scope, report->facts.table);
    return query;
}

bool sql_report(struct sql_scope *scope, const struct sql_report *report,
                struct row_visitor visitor, struct error *err)
{
    struct report_query query = start_query(scope, report);
    const struct sql_statement statement = write_query(&query);
    const struct table_target *named =
        report->facts.through ? report->facts.through : query.columns[0].target;
    SCOPED(arena) arena = {0};
    struct sql_builder scratch = {.dialect = scope->sql.dialect, .arena = &arena};
    struct sql_rows rows = {0};
    bool ok = sql_query_table(scope, report->facts.table, &statement, &arena, &rows, err)
              || sql_read_error(named->target, err);

    ok = ok && (!report->settles || sql_within_limit(scope, rows.count, err));
    for (size_t i = 0; ok && i < rows.count; i++)
        ok = visit_row(&query, &scratch, sql_row(&rows, i), visitor, err);
    free(query.mentions);
    if (ok && report->settles && scope->store->access != ACCESS_READ) {
        sql_add_check(scope, report->facts.table, sql_same_answer(&scope->sql, statement, &rows));
        scope->checks[scope->check_count - 1].only_counts = query.only_counts;
    }
    return ok;
}
