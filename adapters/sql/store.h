/* The store, written once over a SQL connection. */
#pragma once

#include "adapters/sql/database.h"

struct sql_change {
    const struct column *column;
    struct value value;
};

/* A target with its names looked up. */
struct sql_target {
    const struct target *target;
    const struct table *table;
    const struct column *column;
    const struct column *via_column;
    struct sql_change *changes; /* what an update assigns, the key included */
    size_t change_count;
    /* Finds an anonymized row again once its key is gone; NULL if no single column can. */
    const struct column *identity;
    bool changed; /* by this handle */
};

struct sql_store {
    struct store base;
    struct sql_database database;
    enum access access;
    struct sql_target *targets; /* by index */
    size_t target_count;
};

/* Takes over the connection. */
struct store *sql_store_new(const struct store_config *config, enum access access,
                            const struct sql_dialect *dialect, struct sql_connection *connection);
