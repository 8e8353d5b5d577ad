/* Emptying the write-ahead log. Copying a batch's pages to the file takes as long as the batch, and
 * needs no lock that others wait for. So a thread does it, while the next batch is at work. */
#include "adapters/sqlite/private.h"

#include "base/clock.h"
#include "base/stop.h"
#include "base/thread.h"

enum {
    MOST_LOG_PAGES = 25000, /* truncating the log keeps writers out, for longer the larger it is */
    /* A checkpoint keeps writers out while it waits for readers, so it waits briefly and often. */
    CHECKPOINT_WAIT_MS = 20,
    CHECKPOINT_PAUSE_MS = 100,
    CHECKPOINT_PATIENCE_MS = 3000,
};

static bool take_wish(struct sqlite_checkpoints *checkpoints)
{
    pthread_mutex_lock(&checkpoints->mutex);
    const bool wanted = checkpoints->running = checkpoints->wanted;
    checkpoints->wanted = false;
    pthread_mutex_unlock(&checkpoints->mutex);
    return wanted;
}

/* A failure only leaves the work to the next checkpoint, at the latest the wipe's. */
static void *copy_pages(void *argument)
{
    struct sqlite_connection *connection = argument;
    sqlite3 *db = NULL;
    const bool open =
        sqlite3_open_v2(connection->path, &db, SQLITE_OPEN_READWRITE, NULL) == SQLITE_OK;

    while (take_wish(&connection->checkpoints))
        if (open && !sqlite_file_is_replaced(connection))
            sqlite3_exec(db, "PRAGMA wal_checkpoint(PASSIVE)", NULL, NULL, NULL);
    sqlite3_close(db);
    return NULL;
}

void sqlite_checkpoint_start(struct sqlite_connection *connection, int pages)
{
    struct sqlite_checkpoints *checkpoints = &connection->checkpoints;

    pthread_mutex_lock(&checkpoints->mutex);
    const bool running = checkpoints->running;
    checkpoints->running = checkpoints->wanted = true;
    pthread_mutex_unlock(&checkpoints->mutex);
    if (!running) {
        sqlite_checkpoint_finish(connection);
        checkpoints->thread = thread_start(copy_pages, connection);
        checkpoints->started = true;
    }
    checkpoints->log_pages = pages;
}

void sqlite_checkpoint_finish(struct sqlite_connection *connection)
{
    if (connection->checkpoints.started)
        pthread_join(connection->checkpoints.thread, NULL);
    connection->checkpoints.started = false;
}

bool sqlite_sync(struct sqlite_connection *connection, int which, struct error *err)
{
    sqlite3_file *file = NULL;
    int code = sqlite3_file_control(connection->db, "main", which, &file);

    if (code == SQLITE_OK)
        code = file->pMethods->xSync(file, SQLITE_SYNC_NORMAL);
    return code == SQLITE_OK || error_set(err, ERROR_BUSY, "%s", sqlite3_errstr(code));
}

/* The slow work is done first, by the kind of checkpoint that blocks nobody. That leaves out the
 * sync if the log grows meanwhile. */
static bool copy_log(struct sqlite_connection *connection, struct error *err)
{
    int pages = 0;

    sqlite3_wal_checkpoint_v2(connection->db, NULL, SQLITE_CHECKPOINT_PASSIVE, NULL, &pages);
    return pages <= 0 || sqlite_sync(connection, SQLITE_FCNTL_FILE_POINTER, err);
}

/* Succeeds without `done` if someone else's lock is in the way. */
static bool end_log(struct sqlite_connection *connection, int mode, bool *done, struct error *err)
{
    const int64_t timeout_ms = connection->timeout_ms;

    connection->timeout_ms = CHECKPOINT_WAIT_MS;
    const int code = sqlite3_wal_checkpoint_v2(connection->db, NULL, mode, NULL, NULL);
    connection->timeout_ms = timeout_ms;
    *done = code == SQLITE_OK;
    return *done || code == SQLITE_BUSY || sqlite_run_error(connection->db, err);
}

/* The log starts over only when all of it has been copied, which beside a steady writer never
 * happens by itself. A failure leaves it to the next batch; but a failed sync is reported only
 * once, and SQLite's own will not hear of it. */
void sqlite_checkpoint_bound_log(struct sqlite_connection *connection)
{
    const int pages = connection->checkpoints.log_pages;
    struct error ignored;
    bool done = false;

    connection->checkpoints.log_pages = 0;
    if (pages < MOST_LOG_PAGES)
        return;
    sqlite_checkpoint_finish(connection);
    if (copy_log(connection, &ignored))
        end_log(connection, SQLITE_CHECKPOINT_RESTART, &done, &ignored);
    else
        connection->unsynced = true;
}

bool sqlite_wipe(struct sql_connection *base, bool vacuum, struct error *err)
{
    struct sqlite_connection *connection = (struct sqlite_connection *)base;
    bool done = false;

    if (!sqlite_open_file(connection, err))
        return false;
    sqlite_checkpoint_finish(connection);
    if (vacuum && !sqlite_execute(connection->db, "VACUUM", err))
        return error_context(err, "could not vacuum");
    const int64_t until = clock_elapsed_ms() + MIN(connection->timeout_ms, CHECKPOINT_PATIENCE_MS);
    while (copy_log(connection, err)
           && end_log(connection, SQLITE_CHECKPOINT_TRUNCATE, &done, err)) {
        if (done)
            return true;
        if (clock_elapsed_ms() >= until)
            return error_set(err, ERROR_BUSY,
                             "a reader keeps the write-ahead log (WAL) from being truncated, so "
                             "erased bytes are still in the files");
        if (!stop_sleep(CHECKPOINT_PAUSE_MS, err))
            return false;
    }
    return error_context(err, "could not empty the write-ahead log (WAL) of erased bytes");
}
