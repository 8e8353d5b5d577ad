/* Copying a batch's pages from the log to the file takes as long as the batch, and needs no lock
 * that others wait for. So a thread does it, while the next batch is at work. */
#include "adapters/sqlite/private.h"

#include "base/thread.h"

/* The log starts over only when it has all been copied, so from this size a batch waits for that.
 */
enum { MOST_LOG_PAGES = 50000 };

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
    if (pages >= MOST_LOG_PAGES)
        sqlite_checkpoint_finish(connection);
}

void sqlite_checkpoint_finish(struct sqlite_connection *connection)
{
    if (connection->checkpoints.started)
        pthread_join(connection->checkpoints.thread, NULL);
    connection->checkpoints.started = false;
}
