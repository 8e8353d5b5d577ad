/* What the files of the SQL ledger share. */
#pragma once

#include "adapters/sql/connection.h"
#include "core/ports/ledger.h"

#include <pthread.h>

struct sql_ledger;

/* The little in which the engines differ. Only the first three members are required. */
struct ledger_engine {
    /* Leaves the connection NULL for a ledger that is only read and does not exist. */
    bool (*connect)(struct sql_ledger *ledger, enum access access, struct error *err);
    const char *exists; /* gives a row if there is a table of versions */
    bool (*wipe_copies)(struct sql_ledger *ledger, struct error *err);
    const char *before_migration;
    const char *after_migration;

    /* Where processes share a host: shows that a lease's holder lives for as long as this process
     * does, and tells whether another has died. */
    bool (*show_alive)(struct sql_ledger *ledger, const char *holder, struct error *err);
    bool (*has_died)(const struct sql_ledger *ledger, const char *holder);

    /* Adds the operations that need files beside the ledger. */
    void (*provide)(struct ledger_operations *operations);
};

struct sql_ledger {
    struct ledger ledger;
    struct ledger_operations operations;
    const struct ledger_engine *engine;
    const struct settings *settings;
    struct sql_connection *connection;
    pthread_mutex_t mutex; /* guards the connection */
    bool read_only;
    bool empty;      /* it has no tables yet, so every query gives no rows */
    int64_t version; /* below the latest only if it is read only */
    int lock_file;   /* the engine's; -1 if none is open */
};

bool ledger_open(const struct ledger_engine *engine, const struct settings *settings,
                 enum access access, struct ledger **ledger, struct error *err);

/* A statement whose parameters, given as values, are copied to the arena. */
#define LEDGER_STATEMENT(arena, text, ...)                                 \
    ledger_statement((arena), (text), (const struct value[]){__VA_ARGS__}, \
                     sizeof((const struct value[]){__VA_ARGS__}) / sizeof(struct value))
struct sql_statement ledger_statement(struct arena *arena, const char *text,
                                      const struct value *parameters, size_t count);

/* The parameter that json_each() reads: each member with its position. */
struct value ledger_hash_list(struct arena *arena, struct hashes hashes);

bool ledger_query(struct sql_ledger *ledger, struct sql_statement statement, struct arena *arena,
                  struct sql_rows *rows, struct error *err);

/* A statement with only the wanted conditions: `$1 IS NULL OR ...` would defeat the indexes. */
enum { MOST_LEDGER_CONDITIONS = 11 };
struct ledger_search {
    struct buffer text;
    struct value parameters[MOST_LEDGER_CONDITIONS];
    size_t count;
};

/* Adds the condition with its value, unless that is NULL or 0. Gives whether it did. */
bool ledger_narrow(struct ledger_search *search, const char *condition, struct value value);

/* Frees the text. */
struct sql_statement ledger_search_statement(struct ledger_search *search, struct arena *arena);

/* A cell that was tampered with reads as empty, and so breaks its seal. */
const char *ledger_text(struct value cell);

/* Starts zeroed; whoever started it frees the arena. */
struct ledger_transaction {
    struct sql_statement *statements;
    size_t count;
    struct arena arena;

    bool refused; /* a required statement gave no row, so nothing was written */
    size_t refused_at;
    bool in_doubt; /* an earlier attempt lost its reply, and may be the cause of the refusal */
};

void ledger_add(struct ledger_transaction *transaction, struct sql_statement statement);

/* Adds statements without parameters, each of which ends a line with its semicolon. */
void ledger_add_script(struct ledger_transaction *transaction, const char *script);

/* Adds a statement that must give a row. */
void ledger_require(struct ledger_transaction *transaction, struct sql_statement statement);

/* A refusal is no error. */
bool ledger_commit(struct sql_ledger *ledger, struct ledger_transaction *transaction,
                   struct error *err);

/* Each fills in its share of the operations. */
void ledger_provide_reading(struct ledger_operations *operations);
void ledger_provide_writing(struct ledger_operations *operations);
void ledger_provide_undo_log(struct ledger_operations *operations);

/* ledger_undo.c: the undo log's share of a change. */
void ledger_add_undo_log(struct ledger_transaction *transaction,
                         const struct ledger_change *change);
