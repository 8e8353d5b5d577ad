/* What the files of a connection share. */
#pragma once

#include "adapters/postgres/pool.h"
#include "adapters/postgres/postgres.h"

enum { LOOK_EVERY_MS = 50 };

enum standby_policy { STANDBY_ALLOWED, STANDBY_CANNOT_WRITE, STANDBY_UNTRUSTED };

struct postgres_connection {
    struct sql_connection base;
    PGconn *server; /* the pool's; NULL between transactions, and after it was lost */
    struct postgres_server *pool;
    const char *url;
    const char *address;
    bool is_second;
    bool cancelled; /* the request may still be on its way, so the connection is not used again */
    enum access access;
    enum standby_policy standby;
    int64_t timeout_ms;
    int64_t lock_wait_ms; /* for a query */
    int64_t deadline;
    bool lock_timed_out; /* in the last query */
    bool warned;
    struct sql_rows sunk; /* of the last statement with a sink */
    struct arena arena;

    /* Called every so often while a reply is awaited. May be NULL. */
    void (*while_waiting)(void *context);
    void *context;

    struct postgres_connection *second; /* see transaction.c; opened on demand */
    bool alone;                         /* no second one was to be had */
};

/* A second connection like the first, for reading. Contacts nothing. */
struct postgres_connection *
postgres_second_connection(const struct postgres_connection *connection);

/* Connects if need be, and begins a transaction with these statements and the usual limits. Gives
 * the server's process. */
bool postgres_begin(struct postgres_connection *connection, const char *begin, const char *lock,
                    int64_t lock_wait_ms, int64_t *process, struct error *err);

/* The caller clears `result`, which is NULL or holds the server's error after a failure. */
bool postgres_run(struct postgres_connection *connection, const struct sql_statement *statement,
                  PGresult **result, struct error *err);
struct sql_rows postgres_rows(const struct postgres_connection *connection,
                              const struct sql_statement *statement, const PGresult *result,
                              struct arena *arena);

/* Rolls back whatever is open, and gives the connection back to the pool. */
void postgres_end(struct postgres_connection *connection);

/* Asks the server to end the statement that is running, without waiting for it. */
void postgres_cancel(struct postgres_connection *connection);

/* While the sweep waits for one lock, the application may be waiting for its others. */
enum { POSTGRES_LOCK_WAIT_MS = 2000 };

bool postgres_atomic_batch(struct sql_connection *base, struct sql_batch *batch, struct error *err);
bool postgres_measure_lag(struct sql_connection *base, int64_t *lag_ms, struct error *err);
