/* The ledger's undo log. */
#include "adapters/sql/ledger.h"

#include "embedded_sql.h"

#include <inttypes.h>
#include <string.h>

enum { UNDO_LOG_VERSION = 3, LIST_BYTES = 1 << 18 };

static void narrow_batches(struct ledger_search *search, const struct copy_filter *filter)
{
    ledger_narrow(search, "job =", value_text(filter->job));
    ledger_narrow(search, "store =", value_text(filter->store));
    ledger_narrow(search, "instance =", value_text(filter->instance));
    ledger_narrow(search, "seq =", value_integer(filter->seq));
    ledger_narrow(search, "saved_at <=", value_integer(filter->saved_by));
    ledger_narrow(search, "expires_at <=", value_integer(filter->expired_by));
    if (ledger_narrow(search, "(run =", value_text(filter->run)))
        buffer_puts(&search->text, filter->or_handed ? " OR handed_by > 0)" : ")");
}

static void narrow_copies(struct ledger_search *search, const struct copy_filter *filter,
                          struct arena *arena)
{
    buffer_printf(&search->text, " %s", sql_ledger_undo_copies);
    narrow_batches(search, filter);
    if (!filter->subjects.count)
        return;
    ledger_narrow(search, "subject IN (SELECT key FROM json_each(",
                  ledger_hash_list(arena, filter->subjects));
    buffer_puts(&search->text, "))");
}

static struct undo_copy copy_from(const struct value *row)
{
    struct undo_copy copy = {.batch = {.seq = value_as_integer(row[1]),
                                       .run = ledger_text(row[4]),
                                       .store = ledger_text(row[5]),
                                       .instance = ledger_text(row[6]),
                                       .saved_at = value_as_integer(row[7]),
                                       .expires_at = value_as_integer(row[8])},
                             .handed_by = value_as_integer(row[2]),
                             .size = value_as_integer(row[3]),
                             .sealed_key = ledger_text(row[9]),
                             .sealed_rows = ledger_text(row[10])};

    if (!hash_from_text(&copy.subject, ledger_text(row[0])))
        copy.subject = (struct hash){0};
    return copy;
}

static bool read_copies(struct ledger *base, const struct copy_filter *filter, struct arena *arena,
                        struct undo_copies *copies, struct error *err)
{
    struct sql_ledger *ledger = (struct sql_ledger *)base;
    const struct undo_copy *after = filter->after;
    struct ledger_search search = {0};
    struct sql_rows rows;

    *copies = (struct undo_copies){0};
    if (ledger->version < UNDO_LOG_VERSION)
        return true;
    buffer_printf(&search.text, "%s %s", sql_ledger_undo_columns,
                  filter->with_rows ? "sealed_rows" : "NULL");
    narrow_copies(&search, filter, arena);
    if (after) {
        ledger_narrow(&search, "(subject, seq, handed_by) > (",
                      value_text(arena_string(arena, hash_to_text(&after->subject).text)));
        buffer_printf(&search.text, ", %" PRId64 ", %" PRId64 ")", after->batch.seq,
                      after->handed_by);
    }
    buffer_puts(&search.text, " ORDER BY subject, seq, handed_by");
    if (filter->limit)
        buffer_printf(&search.text, " LIMIT %" PRId64, filter->limit);
    if (!ledger_query(ledger, ledger_search_statement(&search, arena), arena, &rows, err))
        return false;
    *copies = (struct undo_copies){ARENA_NEW(arena, struct undo_copy, rows.count), rows.count};
    for (size_t i = 0; i < rows.count; i++)
        copies->items[i] = copy_from(&rows.cells[i * rows.width]);
    return true;
}

static bool read_sealed_tables(struct ledger *ledger, int64_t seq, struct arena *arena,
                               const char **sealed, struct error *err)
{
    struct sql_rows rows;
    const bool read = ledger_query(
        (struct sql_ledger *)ledger,
        LEDGER_STATEMENT(arena, sql_ledger_undo_tables, value_integer(seq)), arena, &rows, err);

    *sealed = read && rows.count ? ledger_text(rows.cells[0]) : NULL;
    return read;
}

static void add_about_copies(struct ledger_transaction *transaction, const char *start,
                             const struct copy_filter *filter, const char *end)
{
    struct ledger_search search = {0};

    buffer_puts(&search.text, start);
    narrow_copies(&search, filter, &transaction->arena);
    buffer_puts(&search.text, end);
    ledger_add(transaction, ledger_search_statement(&search, &transaction->arena));
}

static void add_destruction(struct ledger_transaction *transaction,
                            const struct copy_filter *filter)
{
    struct ledger_search search = {0};

    add_about_copies(transaction,
                     "INSERT INTO facts (name, value) SELECT '" UNWIPED_COPIES_FACT "', ''", filter,
                     " LIMIT 1 ON CONFLICT DO NOTHING");
    add_about_copies(transaction,
                     "DELETE FROM undo_copies WHERE (subject, seq, handed_by) IN "
                     "(SELECT subject, seq, handed_by",
                     filter, ")");
    if (filter->subjects.count)
        return;
    buffer_puts(&search.text, "DELETE FROM undo_batches WHERE true");
    narrow_batches(&search, filter);
    ledger_add(transaction, ledger_search_statement(&search, &transaction->arena));
}

/* A statement takes neighbours of one batch. Base64 and hex need no escaping. */
static void add_copies(struct ledger_transaction *transaction, const char *text,
                       struct undo_copies copies, int64_t new_batch, int64_t handed_by)
{
    struct arena *arena = &transaction->arena;
    struct buffer list = {0};

    for (size_t i = 0; i < copies.count; i++) {
        const struct undo_copy *copy = &copies.items[i];

        buffer_printf(&list, "%c\"%s%012" PRId64 "%s", list.size ? ',' : '{',
                      hash_to_text(&copy->subject).text, copy->size, copy->sealed_key);
        buffer_puts(&list, copy->sealed_rows);
        buffer_printf(&list, "\":%zu", strlen(copy->sealed_key));
        if (i + 1 < copies.count && list.size < LIST_BYTES && copy[1].batch.seq == copy->batch.seq)
            continue;
        buffer_putc(&list, '}');
        const struct value listed = value_text(buffer_finish(&list, arena));
        ledger_add(transaction,
                   LEDGER_STATEMENT(arena, text,
                                    value_integer(new_batch ? new_batch : copy->batch.seq),
                                    value_integer(handed_by), listed));
    }
}

void ledger_add_undo_log(struct ledger_transaction *transaction, const struct ledger_change *change)
{
    const struct undo_log_change *log = &change->undo_log;
    const struct undo_batch *batch = log->batch;
    const struct entry *entry = change->entry;

    if (log->destroy)
        add_destruction(transaction, log->destroy);
    if (!entry)
        return;
    if (batch)
        ledger_add(transaction,
                   LEDGER_STATEMENT(
                       &transaction->arena, sql_ledger_add_undo_batch, value_integer(entry->seq),
                       value_text(entry->job), value_text(batch->run), value_text(batch->store),
                       value_text(batch->instance), value_integer(batch->saved_at),
                       value_integer(batch->expires_at), value_text(log->sealed_tables)));
    add_copies(transaction, sql_ledger_add_undo_copies, log->added, batch ? entry->seq : 0,
               batch ? 0 : entry->seq);
    add_copies(transaction, sql_ledger_correct_undo_copies, log->corrected, 0, 0);
}

static bool wipe_copies(struct ledger *base, struct error *err)
{
    struct sql_ledger *ledger = (struct sql_ledger *)base;

    return ledger->engine->wipe_copies(ledger, err);
}

void ledger_provide_undo_log(struct ledger_operations *operations)
{
    operations->copies = read_copies;
    operations->sealed_tables = read_sealed_tables;
    operations->wipe_copies = wipe_copies;
}
