/* Keeping the application's waits short. SQLite has no queue: a writer that finds the file locked
 * sleeps and tries again, and gets in only if the lock is free at that moment. */
#include "adapters/sqlite/private.h"

#include "base/clock.h"
#include "base/stop.h"
#include "base/text.h"

enum {
    /* SQLite's own busy handler sleeps about half as long as it has waited, and at most 100 ms. */
    LONGEST_BACKOFF_MS = 100,
    WRITERS_TURN_MS = 20,
    CHECKPOINT_PAGES = 1000, /* as SQLite has it */
};

/* Only one thread erases. The next batch may come through another handle of the same file. */
static struct stat last_file;
static int64_t free_until;

static void start(struct sqlite_connection *connection)
{
    connection->hold =
        (struct sqlite_hold){.time = sql_lock_time(&connection->base), .since = clock_elapsed_ms()};
}

static bool has_write_ahead_log(sqlite3 *db)
{
    sqlite3_stmt *prepared = NULL;
    const bool has = sqlite3_prepare_v2(db, "PRAGMA journal_mode", -1, &prepared, NULL) == SQLITE_OK
                     && sqlite3_step(prepared) == SQLITE_ROW
                     && text_equal((const char *)sqlite3_column_text(prepared, 0), "wal");

    sqlite3_finalize(prepared);
    return has;
}

void sqlite_hold_for_reading(struct sqlite_connection *connection)
{
    if (sql_lock_time(&connection->base) && !has_write_ahead_log(connection->db))
        start(connection);
}

/* A commit's sync can queue for seconds behind a checkpoint's. A write-ahead log stays sound
 * without it, so there it is made up for when the lock is free again.
 * A rollback journal lets readers in until the changes outgrow the cache. That is their one sure
 * turn, since between batches they compete with the writers who have waited. */
bool sqlite_hold_prepare(struct sqlite_connection *connection, struct error *err)
{
    const char *pragmas = "PRAGMA synchronous = FULL";

    connection->syncs_late = false;
    if (sql_lock_time(&connection->base)) {
        connection->syncs_late = has_write_ahead_log(connection->db);
        pragmas = connection->syncs_late ? "PRAGMA synchronous = NORMAL"
                                         : "PRAGMA synchronous = FULL; PRAGMA cache_size = -24000";
    }
    return sqlite_execute(connection->db, pragmas, err);
}

bool sqlite_make_up_sync(struct sqlite_connection *connection, struct error *err)
{
    connection->unsynced =
        connection->syncs_late && !sqlite_sync(connection, SQLITE_FCNTL_JOURNAL_POINTER, err);
    return !connection->unsynced;
}

static void count_row(void *context, int operation, const char *database, const char *table,
                      sqlite3_int64 rowid)
{
    struct sqlite_hold *hold = context;

    (void)operation, (void)database, (void)table, (void)rowid;
    if (!hold->rows++)
        hold->first_row_at = clock_elapsed_ms();
}

/* In place of the automatic checkpoint, which is part of COMMIT but comes after the lock. */
static int after_commit(void *context, sqlite3 *db, const char *database, int pages)
{
    struct sqlite_connection *connection = context;

    (void)db, (void)database;
    connection->hold.until = clock_elapsed_ms();
    if (pages >= CHECKPOINT_PAGES)
        sqlite_checkpoint_start(connection, pages);
    return SQLITE_OK;
}

void sqlite_hold_for_writing(struct sqlite_connection *connection)
{
    if (!sql_lock_time(&connection->base))
        return;
    start(connection);
    sqlite3_update_hook(connection->db, count_row, &connection->hold);
    sqlite3_wal_hook(connection->db, after_commit, connection);
}

/* While a writer waits for readers to finish, no new reader can begin. */
bool sqlite_hold_may_wait(struct sqlite_connection *connection, int64_t waited_ms)
{
    struct sqlite_hold *hold = &connection->hold;

    hold->waited_ms += waited_ms;
    hold->yields |= hold->time && connection->batch && hold->waited_ms > hold->time->budget_ms / 4
                    && clock_elapsed_ms() - hold->since > hold->time->budget_ms;
    return !hold->yields;
}

/* From the pace so far; 0 while that says too little. A commit that syncs under the lock takes
 * about as long as the changes did. */
static int64_t project(const struct sqlite_connection *connection, int64_t now, int64_t worked_ms)
{
    const struct sqlite_hold *hold = &connection->hold;
    const int64_t changing_ms = now - hold->first_row_at;

    if (!connection->batch || !hold->time->guessed || !hold->rows || hold->waited_ms
        || changing_ms < hold->time->limit_ms / 8 || hold->rows >= connection->batch->rows)
        return 0;
    const int64_t all_changes_ms = changing_ms * connection->batch->rows / hold->rows;
    return worked_ms - changing_ms + all_changes_ms * (connection->syncs_late ? 1 : 2);
}

bool sqlite_hold_is_over(struct sqlite_connection *connection)
{
    const struct sqlite_hold *hold = &connection->hold;

    if (!hold->time || !hold->time->limit_ms || hold->yields)
        return hold->yields;
    const int64_t now = clock_elapsed_ms();
    const int64_t worked_ms = now - hold->since - hold->waited_ms;
    const int64_t projected_ms = project(connection, now, worked_ms);
    if (MAX(worked_ms, projected_ms) <= hold->time->limit_ms)
        return false;
    hold->time->projected_ms = projected_ms;
    connection->base.too_long = true;
    return true;
}

void sqlite_hold_end(struct sqlite_connection *connection)
{
    const struct sqlite_hold hold = connection->hold;
    const int64_t until = hold.until ? hold.until : clock_elapsed_ms();
    const int64_t held_ms = until - hold.since;

    connection->hold = (struct sqlite_hold){0};
    if (!hold.time)
        return;
    hold.time->held_ms = MAX(hold.time->held_ms, held_ms - hold.waited_ms);
    if (connection->access == ACCESS_READ)
        return;
    sqlite3_update_hook(connection->db, NULL, NULL);
    sqlite3_wal_autocheckpoint(connection->db, CHECKPOINT_PAGES);
    sqlite3_exec(connection->db, "PRAGMA cache_size = -2000", NULL, NULL, NULL); /* the default */
    last_file = connection->opened;
    /* A wait for a reader may recur many times, so the others get as long. */
    const int64_t backoff_ms =
        hold.yields ? MIN(held_ms, FRESH_FOR_MS) : MIN(held_ms / 2, LONGEST_BACKOFF_MS);
    free_until = MAX(free_until, until + backoff_ms + MIN(held_ms, WRITERS_TURN_MS));
}

static int64_t pause_left_ms(const struct sqlite_connection *connection)
{
    const struct stat *file = &connection->opened;

    return file->st_dev == last_file.st_dev && file->st_ino == last_file.st_ino
               ? free_until - clock_elapsed_ms()
               : 0;
}

/* A short pause can run beside the confirmation, but a long one would age it. */
bool sqlite_await_turn(struct sql_connection *base, struct error *err)
{
    return stop_sleep(pause_left_ms((struct sqlite_connection *)base) - LONGEST_BACKOFF_MS
                          - WRITERS_TURN_MS,
                      err);
}

void sqlite_end_pause(struct sqlite_connection *connection)
{
    const int64_t ms = sql_lock_time(&connection->base) ? pause_left_ms(connection) : 0;

    if (ms <= 0)
        return;
    sqlite3_sleep((int)ms);
    freshness_wait(connection->batch->freshness, ms);
}
