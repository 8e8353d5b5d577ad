/* What the files of a connection share. */
#pragma once

#include "adapters/sqlite/sqlite.h"

#include <pthread.h>
#include <sqlite3.h>
#include <sys/stat.h>

/* A stretch in which others cannot write. */
struct sqlite_hold {
    struct lock_time *time; /* NULL if none is being watched */
    int64_t since;
    int64_t waited_ms; /* of that time, for readers */
    int64_t until;     /* if it has ended before its statement has */
    int64_t rows;      /* changed so far */
    int64_t first_row_at;
    bool yields; /* to a reader */
};

struct sqlite_checkpoints {
    pthread_t thread;
    int log_pages;         /* after the last commit */
    bool started;          /* and not yet joined */
    pthread_mutex_t mutex; /* guards the rest */
    bool running;
    bool wanted;
};

struct sqlite_connection {
    struct sql_connection base;
    sqlite3 *db;
    int64_t timeout_ms;
    int64_t busy_since;
    int64_t deadline;        /* of the statement that is running; 0 if it has none */
    struct sql_batch *batch; /* while it runs */
    struct sqlite_hold hold;
    struct sqlite_checkpoints checkpoints;
    bool syncs_late; /* the batch that is running */
    bool unsynced;   /* a commit may not be on the disk, so no later query proves anything */
    unsigned looks;

    /* To open the file again when another has taken its name. */
    const char *path;
    enum access access;
    bool needs_locks;
    struct stat opened;
};

/* Opens the file that has the name now, unless that one is open. */
bool sqlite_open_file(struct sqlite_connection *connection, struct error *err);
bool sqlite_file_is_replaced(const struct sqlite_connection *connection);

/* hold.c. The first is for a query, which keeps writers out unless there is a write-ahead log. */
void sqlite_hold_for_reading(struct sqlite_connection *connection);
void sqlite_hold_for_writing(struct sqlite_connection *connection);
bool sqlite_hold_may_wait(struct sqlite_connection *connection, int64_t waited_ms);
bool sqlite_hold_is_over(struct sqlite_connection *connection);
void sqlite_hold_end(struct sqlite_connection *connection);

/* Before a batch begins, and after it has committed. */
bool sqlite_hold_prepare(struct sqlite_connection *connection, struct error *err);
bool sqlite_make_up_sync(struct sqlite_connection *connection, struct error *err);

/* The two parts of the pause in which those get in who waited for the last hold. */
bool sqlite_await_turn(struct sql_connection *base, struct error *err);
void sqlite_end_pause(struct sqlite_connection *connection);

/* checkpoint.c. The first takes the log's size. The second comes before the file is closed. */
void sqlite_checkpoint_start(struct sqlite_connection *connection, int pages);
void sqlite_checkpoint_finish(struct sqlite_connection *connection);
void sqlite_checkpoint_bound_log(struct sqlite_connection *connection); /* after a batch */

/* Takes no lock. `which` is the file control that gives the database's file, or its log's. */
bool sqlite_sync(struct sqlite_connection *connection, int which, struct error *err);

bool sqlite_execute(sqlite3 *db, const char *text, struct error *err);
bool sqlite_run_error(sqlite3 *db, struct error *err);
