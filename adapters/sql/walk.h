/* A walk between two pages, for the files that make its queries. */
#pragma once

#include "adapters/sql/database.h"

enum { WALK_COSTLY_PAGES = 10 }; /* in one call, where calls are rationed */

/* A cursor's position is this, then the values after which the next page starts. */
struct walk_progress {
    size_t skipping; /* pages for which to jump from key to key */
    size_t value_count;
    size_t list_limit;
    int64_t block;
    int64_t block_count;
    int64_t layout; /* changes when the table is rewritten */
};

struct sql_walk {
    struct sql_builder sql;
    struct sql_database *database;
    const struct sql_source *source;
    const char *table;
    const char *column;
    size_t limit;
    size_t most_rows; /* for sql_walk_keys(), which takes `limit` keys; 0 for any */
    struct walk_progress progress;
    struct value *after;
    bool finished;
    struct sql_rows rows; /* the column's value comes first in each */
};

struct sql_walk sql_walk_start(struct sql_database *database, const struct sql_source *source,
                               size_t limit, struct arena *arena);
void sql_walk_load(struct sql_walk *walk, const struct cursor *cursor);
void sql_walk_save(const struct sql_walk *walk, struct cursor *cursor);

/* walk_index.c. A query for the next distinct keys of an index, as sweep_key. The second call moves
 * the walk past the last of them. */
const char *sql_walk_keys(struct sql_walk *walk);
void sql_walk_move(struct sql_walk *walk, struct value last);
bool sql_walk_index(struct sql_walk *walk, struct error *err);

/* The parts of a page's query. The first runs one whose last `key_width` columns are its order. */
bool sql_walk_fetch(struct sql_walk *walk, const char *text, size_t key_width, struct error *err);
const char *sql_walk_past(struct sql_walk *walk, const char *order);
const char *sql_walk_select(struct sql_walk *walk, const char *outputs, const char *condition,
                            const char *order, size_t limit);
const char *sql_walk_stored(struct sql_walk *walk, const char *expression);
bool sql_walk_starts_run(const struct sql_rows *rows, size_t row);
