/* Opening and migrating the ledger, and its retried queries and transactions. */
#include "adapters/sql/ledger.h"

#include "base/retry.h"
#include "embedded_sql.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Version N is reached by the Nth. A released one never changes. */
static const char *const migrations[] = {sql_ledger_version_1, sql_ledger_version_2,
                                         sql_ledger_version_3};
enum { LATEST_VERSION = LENGTH(migrations) };

struct sql_statement ledger_statement(struct arena *arena, const char *text,
                                      const struct value *parameters, size_t count)
{
    struct value *copies = ARENA_NEW(arena, struct value, count);

    memcpy(copies, parameters, count * sizeof *copies);
    return (struct sql_statement){.text = text, .parameters = copies, .parameter_count = count};
}

struct value ledger_hash_list(struct arena *arena, struct hashes hashes)
{
    struct buffer list = {0};

    buffer_putc(&list, '{');
    for (size_t i = 0; i < hashes.count; i++)
        buffer_printf(&list, "%s\"%s\":%zu", i ? "," : "", hash_to_text(&hashes.items[i]).text, i);
    buffer_putc(&list, '}');
    return value_text(buffer_finish(&list, arena));
}

bool ledger_narrow(struct ledger_search *search, const char *condition, struct value value)
{
    if (value.type == VALUE_NULL || (value.type == VALUE_INTEGER && !value.integer))
        return false;
    search->parameters[search->count++] = value;
    buffer_printf(&search->text, " AND %s $%zu", condition, search->count);
    return true;
}

struct sql_statement ledger_search_statement(struct ledger_search *search, struct arena *arena)
{
    return ledger_statement(arena, buffer_finish(&search->text, arena), search->parameters,
                            search->count);
}

const char *ledger_text(struct value cell)
{
    return cell.type == VALUE_TEXT ? cell.bytes : "";
}

static struct retry first_try(const struct sql_ledger *ledger)
{
    return (struct retry){.left = settings_integer(ledger->settings, "retries")};
}

bool ledger_query(struct sql_ledger *ledger, struct sql_statement statement, struct arena *arena,
                  struct sql_rows *rows, struct error *err)
{
    struct retry retry = first_try(ledger);

    *rows = (struct sql_rows){0};
    if (ledger->empty)
        return true;
    do {
        pthread_mutex_lock(&ledger->mutex);
        const bool read =
            ledger->connection->operations->query(ledger->connection, &statement, arena, rows, err);
        pthread_mutex_unlock(&ledger->mutex);
        if (read)
            return true;
    } while (retry_wait(&retry, err));
    return error_context(err, "could not read the ledger");
}

void ledger_add(struct ledger_transaction *transaction, struct sql_statement statement)
{
    *ARENA_PUSH(&transaction->arena, transaction->statements, transaction->count) = statement;
}

void ledger_require(struct ledger_transaction *transaction, struct sql_statement statement)
{
    statement.expect = SQL_EXPECT_ROW;
    ledger_add(transaction, statement);
}

bool ledger_commit(struct sql_ledger *ledger, struct ledger_transaction *transaction,
                   struct error *err)
{
    struct retry retry = first_try(ledger);

    if (ledger->read_only)
        return error_set(err, ERROR_PERMANENT, "the ledger is open for reading only");
    do {
        struct sql_batch batch = {.statements = transaction->statements,
                                  .count = transaction->count};
        struct error failure = {0};

        pthread_mutex_lock(&ledger->mutex);
        const bool done =
            ledger->connection->operations->atomic_batch(ledger->connection, &batch, &failure);
        pthread_mutex_unlock(&ledger->mutex);
        if (done || batch.unexpected) {
            transaction->refused = !done;
            transaction->refused_at = batch.failed;
            return true;
        }
        transaction->in_doubt |= batch.outcome == ERASE_UNKNOWN;
        *err = failure;
    } while (retry_wait(&retry, err));
    return error_context(err, "could not write to the ledger");
}

static bool read_version(struct sql_ledger *ledger, int64_t *version, struct error *err)
{
    struct arena arena = {0};
    struct sql_rows rows;
    const bool read =
        ledger_query(ledger, (struct sql_statement){.text = ledger->engine->exists}, &arena, &rows,
                     err)
        && (!rows.count
            || ledger_query(ledger, (struct sql_statement){.text = sql_ledger_version}, &arena,
                            &rows, err));

    *version = read && rows.count ? value_as_integer(rows.cells[0]) : 0;
    arena_free(&arena);
    if (*version <= LATEST_VERSION)
        return read;
    error_set(err, ERROR_USAGE,
              "the ledger is from a newer orphan-sweep: it has version %" PRId64
              ", and this program knows %d",
              *version, LATEST_VERSION);
    return error_hint(err, "Upgrade orphan-sweep on this host. The ledger was left untouched.");
}

static void add_text(struct ledger_transaction *transaction, const char *text)
{
    if (text)
        ledger_add(transaction, (struct sql_statement){.text = text});
}

void ledger_add_script(struct ledger_transaction *transaction, const char *script)
{
    for (const char *end; (end = strstr(script, ";\n")); script = end + strlen(";\n"))
        add_text(transaction, arena_copy(&transaction->arena, script, (size_t)(end - script)));
    add_text(transaction, script);
}

/* Of several processes that try at once, one adds the version's row and the rest are refused. */
static bool migrate_to(struct sql_ledger *ledger, int64_t version, struct error *err)
{
    struct ledger_transaction transaction = {0};
    struct arena *arena = &transaction.arena;

    add_text(&transaction, ledger->engine->before_migration);
    add_text(&transaction, sql_ledger_create_versions);
    ledger_require(&transaction,
                   LEDGER_STATEMENT(arena, sql_ledger_add_version, value_integer(version)));
    ledger_add_script(&transaction, migrations[version - 1]);
    add_text(&transaction, ledger->engine->after_migration);
    const bool done = ledger_commit(ledger, &transaction, err);
    arena_free(arena);
    if (!done && version > 1 && err->denied)
        error_format_hint(err, "Its tables need an upgrade. Run the sweep once as their owner.");
    return done;
}

static bool prepare(struct sql_ledger *ledger, enum access access, struct error *err)
{
    struct retry retry = first_try(ledger);

    while (!ledger->engine->connect(ledger, access, err))
        if (!retry_wait(&retry, err))
            return error_context(err, "could not open the ledger");
    if (ledger->connection && !read_version(ledger, &ledger->version, err))
        return false;
    if (ledger->read_only) {
        ledger->empty = ledger->version <= 0;
        return true;
    }
    for (ledger->version = MAX(ledger->version, 0); ledger->version < LATEST_VERSION;)
        if (!migrate_to(ledger, ++ledger->version, err))
            return false;
    return true;
}

static void close_ledger(struct ledger *base)
{
    struct sql_ledger *ledger = (struct sql_ledger *)base;

    if (ledger->connection)
        ledger->connection->operations->close(ledger->connection);
    if (ledger->lock_file >= 0)
        close(ledger->lock_file);
    pthread_mutex_destroy(&ledger->mutex);
    free(ledger);
}

bool ledger_open(const struct ledger_engine *engine, const struct settings *settings,
                 enum access access, struct ledger **ledger, struct error *err)
{
    struct sql_ledger *opened = memory_zeroed(1, sizeof *opened);

    *opened = (struct sql_ledger){
        .ledger = {&opened->operations},
        .operations = {.close = close_ledger},
        .engine = engine,
        .settings = settings,
        .read_only = access == ACCESS_READ,
        .lock_file = -1,
    };
    ledger_provide_reading(&opened->operations);
    ledger_provide_writing(&opened->operations);
    ledger_provide_undo_log(&opened->operations);
    if (engine->provide)
        engine->provide(&opened->operations);
    pthread_mutex_init(&opened->mutex, NULL);
    if (!prepare(opened, access, err)) {
        close_ledger(&opened->ledger);
        return false;
    }
    *ledger = &opened->ledger;
    return true;
}
