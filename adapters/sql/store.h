/* The store, written once over a SQL connection. */
#pragma once

#include "adapters/sql/database.h"

struct sql_store {
    struct store base;
    struct sql_database database;
    enum access access;
    struct table_targets targets;
    bool *changed; /* by target: by this handle */

    /* The rest is only for a handle that writes. */
    struct sql_statement schema_check; /* holds while the schema is the one described */
    bool migrated;                     /* that has been seen to fail */
    struct sql_source *truths; /* by kind; the table is NULL unless it is in this database */
    bool *goes_first;  /* by target: a trigger has been seen to move its rows before their turn */
    bool has_triggers; /* that a batch could fire */
};

/* Takes over the connection. */
struct store *sql_store_new(const struct store_config *config, enum access access,
                            const struct sql_dialect *dialect, struct sql_connection *connection);

/* Before a plan: reads what it needs besides the targets and, after a migration, those too. */
bool sql_store_refresh(struct sql_store *store, struct error *err);

/* Asks whether the schema has changed since it was described. An error counts as no. */
bool sql_store_finds_migration(struct sql_store *store);

/* Whether anything besides the batch's own statements may write. */
bool sql_has_side_effects(const struct sql_store *store);
