/* A number is seven bits a byte, lowest first. A value is its `enum value_type` and then: an
 * integer, with its sign as the lowest bit; a real's 64 bits; or a size, the bytes and a NUL. In
 * the log, REPEATED stands for the value of the row before or, after an update, for the old one. */
#include "core/ports/saved.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum { DIGIT_BITS = 7, MORE_DIGITS = 1 << DIGIT_BITS, REPEATED = VALUE_BLOB + 1 };

/* What a row costs beside its values. */
enum { ROW_BYTES = 32 };

void saved_rows_add(struct saved_rows *saved, struct saved_row row)
{
    saved->items =
        memory_reserve(saved->items, &saved->capacity, saved->count + 1, sizeof *saved->items);
    saved->items[saved->count++] = row;
}

void saved_rows_free(struct saved_rows *saved)
{
    free(saved->items);
    arena_free(&saved->arena);
    *saved = (struct saved_rows){0};
}

struct saved_table *saved_table_add(struct saved_tables *tables, const char *schema,
                                    const char *name, struct arena *arena)
{
    struct saved_table *table = ARENA_NEW(arena, struct saved_table, 1);

    *table = (struct saved_table){schema, name, .number = tables->count};
    tables->items = arena_extend(arena, tables->items, tables->count, sizeof(struct saved_table *));
    tables->items[tables->count++] = table;
    return table;
}

bool saved_claim(struct saved_row *row, struct row_claim claim, struct arena *arena)
{
    if (!row->claims)
        row->claims = ARENA_NEW(arena, struct row_claims, 1);
    for (size_t i = 0; i < row->claims->count; i++) {
        const struct row_claim *known = &row->claims->items[i];

        if (text_equal(known->key, claim.key) && text_equal(known->kind, claim.kind)
            && text_equal(known->target, claim.target) && known->deletes == claim.deletes)
            return false;
    }
    *ARENA_PUSH(arena, row->claims->items, row->claims->count) = claim;
    return true;
}

bool saved_is_sharer(const struct batch *batch, const struct saved_row *row,
                     const struct row_claim *claim, size_t *place)
{
    struct subject subject;

    return !claim->inherited
           && subject_from_text(batch->config->catalog, claim->kind, claim->key, &subject)
           && subject_index_find(&batch->places, &subject, place) && *place != row->owner;
}

static void put_number(struct buffer *out, uint64_t number)
{
    for (; number >= MORE_DIGITS; number >>= DIGIT_BITS)
        buffer_putc(out, (char)(number % MORE_DIGITS + MORE_DIGITS));
    buffer_putc(out, (char)number);
}

static uint64_t take_number(const char **at)
{
    uint64_t number = 0;

    for (unsigned shift = 0;; shift += DIGIT_BITS) {
        const unsigned char digit = (unsigned char)*(*at)++;

        number |= (uint64_t)(digit % MORE_DIGITS) << shift;
        if (digit < MORE_DIGITS)
            return number;
    }
}

static void put_value(struct buffer *out, struct value value)
{
    const uint64_t bits = (uint64_t)value.integer;

    put_number(out, value.type);
    if (value.type == VALUE_INTEGER) {
        put_number(out, value.integer < 0 ? ~(bits << 1) : bits << 1);
    } else if (value.type == VALUE_REAL) {
        put_number(out, bits);
    } else if (value.type != VALUE_NULL) {
        put_number(out, value.size);
        buffer_add(out, value.bytes, value.size);
        buffer_putc(out, '\0');
    }
}

static struct value take_value(const char **at)
{
    struct value value = {.type = (enum value_type)take_number(at)};
    const uint64_t number = value.type == VALUE_NULL ? 0 : take_number(at);

    if (value.type == VALUE_INTEGER) {
        value.integer = (int64_t)(number % 2 ? ~(number >> 1) : number >> 1);
    } else if (value.type == VALUE_REAL) {
        value.integer = (int64_t)number;
    } else if (value.type != VALUE_NULL) {
        value = value_bytes(value.type, *at, number);
        *at += number + 1;
    }
    return value;
}

static const char *take_text(const char **at)
{
    return value_as_text(take_value(at));
}

const char *saved_pack(const struct value *values, size_t count, size_t *size, struct arena *arena)
{
    struct buffer packed = {0};

    for (size_t i = 0; i < count; i++)
        put_value(&packed, values[i]);
    if (size)
        *size = packed.size;
    return buffer_finish(&packed, arena);
}

void saved_unpack(const struct saved_table *table, const char *packed, struct value *values)
{
    for (size_t i = 0; i < table->column_count; i++)
        values[i] = take_value(&packed);
}

void saved_write_tables(struct buffer *out, struct saved_tables tables)
{
    for (size_t t = 0; t < tables.count; t++) {
        const struct saved_table *table = tables.items[t];

        put_value(out, value_text(table->schema));
        put_value(out, value_text(table->name));
        put_number(out, table->column_count);
        for (size_t i = 0; i < table->column_count; i++) {
            put_value(out, value_text(table->columns[i].name));
            put_value(out, value_text(table->columns[i].type));
            put_number(out, table->columns[i].finds);
            put_number(out, table->columns[i].link);
        }
    }
}

struct saved_tables saved_read_tables(const char *bytes, size_t size, struct arena *arena)
{
    struct saved_tables tables = {0};

    for (const char *at = bytes; at < bytes + size;) {
        const char *schema = take_text(&at);
        struct saved_table *table = saved_table_add(&tables, schema, take_text(&at), arena);

        table->column_count = take_number(&at);
        table->columns = ARENA_NEW(arena, struct saved_column, table->column_count);
        for (size_t i = 0; i < table->column_count; i++) {
            table->columns[i].name = take_text(&at);
            table->columns[i].type = take_text(&at);
            table->columns[i].finds = take_number(&at);
            table->columns[i].link = take_number(&at);
        }
    }
    return tables;
}

/* `like` is packed too, and may be NULL. Gives the size of `packed`. */
static size_t put_row(struct buffer *out, const struct saved_table *table, const char *packed,
                      const char *like)
{
    const char *at = packed;

    for (size_t i = 0; i < table->column_count; i++) {
        const struct value value = take_value(&at);
        const struct value other = like ? take_value(&like) : value;

        if (like && value_same(&value, &other))
            put_number(out, REPEATED);
        else
            put_value(out, value);
    }
    return (size_t)(at - packed);
}

static const char *take_row(const char **at, const struct saved_table *table, const char *like,
                            struct arena *arena)
{
    struct buffer packed = {0};

    for (size_t i = 0; i < table->column_count; i++) {
        const struct value other = like ? take_value(&like) : (struct value){0};
        const bool repeated = **at == REPEATED;

        *at += repeated;
        put_value(&packed, repeated ? other : take_value(at));
    }
    return buffer_finish(&packed, arena);
}

static const char *row_like(const struct saved_row *row, const struct saved_row *last)
{
    return last && last->table == row->table ? last->before : NULL;
}

void saved_write_row(struct saved_text *text, const struct saved_row *row)
{
    const struct row_claims claims = row->claims ? *row->claims : (struct row_claims){0};
    struct buffer *out = &text->bytes;

    put_number(out, 2 * row->table->number + (row->after != NULL));
    put_number(out, row->number);
    text->size += ROW_BYTES + put_row(out, row->table, row->before, row_like(row, text->last));
    if (row->after)
        text->size += put_row(out, row->table, row->after, row->before);
    text->last = row;
    put_number(out, claims.count);
    for (size_t i = 0; i < claims.count; i++) {
        put_value(out, value_text(claims.items[i].kind));
        put_value(out, value_text(claims.items[i].key));
        put_value(out, value_text(claims.items[i].target));
        put_number(out, claims.items[i].deletes);
    }
}

void saved_text_free(struct saved_text *text)
{
    buffer_free(&text->bytes);
    *text = (struct saved_text){0};
}

static struct row_claims *take_claims(const char **at, struct arena *arena)
{
    const size_t count = take_number(at);
    struct row_claims *claims = count ? ARENA_NEW(arena, struct row_claims, 1) : NULL;

    for (size_t i = 0; i < count; i++) {
        struct row_claim *claim = ARENA_PUSH(arena, claims->items, claims->count);

        claim->kind = take_text(at);
        claim->key = take_text(at);
        claim->target = take_text(at);
        claim->deletes = take_number(at);
    }
    return claims;
}

void saved_read_rows(struct saved_rows *saved, struct saved_tables tables, const char *bytes,
                     size_t size, size_t owner)
{
    const size_t first = saved->count;

    for (const char *at = bytes; at < bytes + size;) {
        const uint64_t head = take_number(&at);
        struct saved_row row = {.table = tables.items[head / 2],
                                .owner = (uint32_t)owner,
                                .number = (uint32_t)take_number(&at)};
        const struct saved_row *last =
            saved->count > first ? &saved->items[saved->count - 1] : NULL;

        row.before = take_row(&at, row.table, row_like(&row, last), &saved->arena);
        row.after = head % 2 ? take_row(&at, row.table, row.before, &saved->arena) : NULL;
        row.claims = take_claims(&at, &saved->arena);
        saved_rows_add(saved, row);
    }
}
