#include "adapters/sql/answer.h"

#include "base/hash.h"

#include <inttypes.h>
#include <string.h>

/* The sum of the rows' hashes does not depend on their order. */
static void add_to_digest(struct sql_digest *digest, const struct value *row, size_t width)
{
    uint64_t words[LENGTH(digest->sums)];
    SCOPED(buffer) line = {0};

    for (const struct value *cell = row; cell < row + width; cell++) {
        size_t size = 0;
        const void *bytes = value_identity(cell, &size);

        buffer_putc(&line, (char)cell->type);
        buffer_add(&line, &cell->size, sizeof cell->size);
        buffer_add(&line, bytes, size);
    }
    const struct hash hash = hash_sha256(line.bytes, line.size);
    memcpy(words, hash.bytes, sizeof words);
    for (size_t k = 0; k < LENGTH(words); k++)
        digest->sums[k] += words[k];
    digest->rows++;
}

static struct sql_digest digest_of(const struct sql_rows *rows)
{
    struct sql_digest digest = rows->digest;

    for (size_t i = 0; rows->cells && i < rows->count; i++)
        add_to_digest(&digest, sql_row(rows, i), rows->width);
    return digest;
}

bool sql_has_sink(const struct sql_statement *statement)
{
    return statement->sink.digested || statement->sink.take;
}

bool sql_sink_row(const struct sql_statement *statement, const struct value *row,
                  struct sql_rows *rows)
{
    const struct sql_sink *sink = &statement->sink;

    rows->count++;
    if (sink->digested)
        add_to_digest(&rows->digest, row, sink->digested);
    return !sink->take || sink->take(sink->context, row);
}

bool sql_as_expected(const struct sql_statement *statement, const struct sql_rows *rows)
{
    if (statement->expect == SQL_EXPECT_CHANGES)
        return statement->changes == (int64_t)statement->answer.rows;
    if (statement->expect == SQL_EXPECT_ANYTHING && statement->noted)
        *statement->noted = digest_of(rows);
    if (statement->expect != SQL_EXPECT_ANSWER)
        return statement->expect != (rows->count ? SQL_EXPECT_NO_ROW : SQL_EXPECT_ROW);
    const struct sql_digest digest = digest_of(rows);
    const struct sql_digest *answer = statement->noted ? statement->noted : &statement->answer;
    return digest.rows == answer->rows
           && memcmp(digest.sums, answer->sums, sizeof digest.sums) == 0;
}

static const char *joined_outputs(struct sql_builder *sql, size_t count)
{
    const char **parts = ARENA_NEW(sql->arena, const char *, count);

    for (size_t i = 0; i < count; i++)
        parts[i] = sql_format(sql, "coalesce(sweep_%zu, '') || ','", i + 1);
    return sql_join_all(sql, parts, count, "||");
}

static struct spellings joined_rows(const struct sql_rows *rows, struct arena *arena)
{
    struct spelling *lines = ARENA_NEW(arena, struct spelling, rows->count);

    for (size_t i = 0; i < rows->count; i++) {
        struct buffer line = {0};

        for (const struct value *cell = sql_row(rows, i); cell < sql_row(rows, i + 1); cell++) {
            if (cell->type == VALUE_INTEGER)
                buffer_printf(&line, "%" PRId64, cell->integer);
            else if (cell->type == VALUE_TEXT)
                buffer_puts(&line, cell->bytes);
            buffer_putc(&line, ',');
        }
        lines[i].value = value_text(buffer_finish(&line, arena));
    }
    return (struct spellings){lines, rows->count};
}

/* Where the rows cannot be seen before the commit, the engine compares them. Such an engine
 * encodes every value as a small integer or as plain text. */
static struct sql_statement compared_by_engine(struct sql_builder *sql, struct sql_statement query,
                                               const struct sql_rows *rows)
{
    static const struct column text = {.holds = COLUMN_TEXT};

    for (size_t i = 0; i < query.parameter_count; i++)
        sql_parameter(sql, query.parameters[i]);
    const char *known =
        sql->dialect->match(sql, sql_format(sql, "(%s)", joined_outputs(sql, rows->width)), &text,
                            joined_rows(rows, sql->arena), SQL_EXACT);
    return sql_finish(
        sql,
        sql_format(sql,
                   "SELECT 1 FROM (SELECT count(*) AS sweep_all, count(CASE WHEN %s THEN 1 "
                   "END) AS sweep_known FROM (%s)) WHERE sweep_all <> %zu OR sweep_known <> %zu",
                   known, query.text, rows->count, rows->count));
}

struct sql_statement sql_same_answer(struct sql_builder *sql, struct sql_statement query,
                                     const struct sql_rows *rows)
{
    if (rows->count && !sql->dialect->sends_batch_whole) {
        query.expect = SQL_EXPECT_ANSWER;
        query.answer = digest_of(rows);
        return query;
    }
    if (rows->count)
        query = compared_by_engine(sql, query, rows);
    query.expect = SQL_EXPECT_NO_ROW;
    return query;
}
