/* A private connection to a SQL engine: all that the SQL store, truth and ledger need of it. One
 * thread uses it at a time. It never retries, but connects again at the next call after losing the
 * server. Errors give the cause in words that cannot quote a row. */
#pragma once

#include "core/ports/store.h"

enum sql_expectation {
    SQL_EXPECT_ANYTHING,
    SQL_EXPECT_ROW,
    SQL_EXPECT_NO_ROW,
    SQL_EXPECT_ANSWER,
    SQL_EXPECT_CHANGES, /* as many as `answer` has rows */
};

/* Stands for a query's rows, in any order. */
struct sql_digest {
    size_t rows;
    uint64_t sums[2];
};

/* With either of the first two, a statement's rows are not kept, so they need no memory. */
struct sql_sink {
    size_t digested; /* so many of the first columns make the answer */
    /* The row lasts for the call. False fails the statement, with no error worth telling. */
    bool (*take)(void *context, const struct value *row);
    void *context;
};

/* SQLite and PostgreSQL both take parameters written $1, $2 ..., in any order and repeated. */
struct sql_statement {
    const char *text;
    const struct value *parameters;
    size_t parameter_count;
    enum sql_expectation expect; /* in a batch: anything else rolls the batch back */
    struct sql_digest answer;    /* for the last two of those */
    /* If set, a statement that expects anything leaves its answer there for a later one. */
    struct sql_digest *noted;
    struct sql_sink sink;
    bool follows;    /* the changes, as an `after` statement does */
    bool in_order;   /* a query that should follow the order of its indexes */
    int64_t changes; /* set by a batch: rows changed, without cascades and triggers */
};

/* An engine that answers in text gives VALUE_TEXT or VALUE_NULL for every cell. */
struct sql_rows {
    size_t count;
    size_t width;
    const struct value *cells; /* row after row */
    const char *const *names;
    struct sql_digest digest; /* in place of the cells, if they went to a sink */
};

struct sql_batch {
    struct sql_statement *statements;
    size_t count;
    /* So many of the first statements only read. They must hold for the database as it is without
     * this batch, at a moment after which nobody else can change the batch's rows. */
    size_t checks;
    size_t closing_checks; /* so many of those should also hold as late as possible */

    /* Only an erasure has these. With no statement, a batch waits for that intent's other one. */
    int64_t intent;
    struct freshness *freshness; /* takes the waits, and must hold at the commit */
    bool impatient;              /* gives up on a locked row sooner */
    const char *deleted_tables;  /* a list of quoted names; may be NULL */
    int64_t rows;                /* that it is to change */
    bool compares; /* some answers are `noted`, and only its own changes should alter them */

    enum erase_outcome outcome;
    enum setback setback; /* not for a failed expectation */
    bool unexpected;      /* a statement's expectation failed */
    size_t failed;        /* which statement failed; `count` if that is unknown */
};

struct sql_connection;

struct sql_operations {
    /* Runs one statement that only reads. The rows live in `arena`. */
    bool (*query)(struct sql_connection *connection, const struct sql_statement *statement,
                  struct arena *arena, struct sql_rows *rows, struct error *err);

    /* The next rows of a query that stays open between calls; they may repeat after a failure.
     * NULL unless every query reads the whole table, so that a walk must make do with one. */
    bool (*stream)(struct sql_connection *connection, const struct sql_statement *statement,
                   struct cursor *cursor, struct arena *arena, struct sql_rows *rows,
                   struct error *err);

    /* Runs all the statements or none. Gives true only with ERASE_DONE. */
    bool (*atomic_batch)(struct sql_connection *connection, struct sql_batch *batch,
                         struct error *err);

    /* Waits until the next batch may begin, and takes its turn under a rate limit. May be NULL. */
    bool (*await_turn)(struct sql_connection *connection, struct error *err);

    /* As in store.h. May be NULL. */
    bool (*measure_lag)(struct sql_connection *connection, int64_t *lag_ms, struct error *err);
    void (*close)(struct sql_connection *connection);
};

/* The first member of each engine's own struct. */
struct sql_connection {
    const struct sql_operations *operations;
    bool blames_rows;   /* set when a query fails on a value, as other rows might not have */
    const char *schema; /* if set, a name without a schema is sought there first */
    bool exact_text;    /* values are printed so that they read back alike under any settings */
    int64_t *rows_read; /* if set, an engine that charges for reading adds to it */
    struct lock_time *lock_time; /* a store's; else NULL */
    bool too_long;               /* set when a query or a batch gives up at its limit */
    int64_t query_ms; /* the engine's work on the last query, without waits where it can tell */
};

/* NULL unless a batch is being tried. */
struct lock_time *sql_lock_time(const struct sql_connection *connection);

/* Sets `too_long` and the error, and gives false. */
bool sql_too_long(struct sql_connection *connection, struct error *err);

/* `settings` hold the engine's connection settings and outlive the connection. */
typedef bool sql_connector(const struct settings *settings, enum access access,
                           struct sql_connection **connection, struct error *err);
