/* The store, written once over a SQL connection. */
#pragma once

#include "adapters/sql/database.h"

struct sql_store {
    struct store base;
    struct sql_database database;
    sql_connector *connect;
    enum access access;
    struct sql_source *sieves;    /* by kind: its truth, once a target has been found fit for it */
    struct table_targets targets; /* one has no `table` unless it has passed its inspection */
    bool *changed;                /* by target: by this handle */

    /* The rest is only for a handle that writes. */
    struct sql_statement schema_check; /* holds while the schema is the one described */
    bool migrated;                     /* that has been seen to fail */
    struct sql_source *truths; /* by kind; the table is NULL unless it is in this database */
    bool *goes_first;  /* by target: a trigger has been seen to move its rows before their turn */
    bool has_triggers; /* that a batch could fire */
};

/* Rows for the table of store settings of an engine with transactions. */
#define SQL_BATCH_SETTINGS                                                                  \
    {.name = "lock_budget", .type = SETTING_DURATION, .fallback = "\"500ms\"", .least = 1}, \
    {                                                                                       \
        .name = "split_subjects", .type = SETTING_FLAG, .fallback = "false"                 \
    }

/* For a driver's open_store. */
bool sql_store_open(sql_connector *connect, const struct sql_dialect *dialect,
                    const struct store_config *config, enum access access, struct store **opened,
                    struct error *err);

/* Reads the schema, once. */
bool sql_store_describe(struct sql_store *store, struct error *err);

/* Before a plan: reads what it needs besides the targets and, after a migration, those too. */
bool sql_store_refresh(struct sql_store *store, struct error *err);

/* Asks whether the schema has changed since it was described. An error counts as no. */
bool sql_store_finds_migration(struct sql_store *store);

/* Whether anything besides the batch's own statements may write. */
bool sql_has_side_effects(const struct sql_store *store);

/* Puts the target's name before an error in reading it, and gives false. */
bool sql_read_error(const struct target *target, struct error *err);

/* The operations of the store. */
bool sql_inspect(struct store *base, const struct target *target, struct error *err);
bool sql_scan(struct store *base, const struct target *target, struct cursor *cursor,
              struct arena *arena, struct values *page, struct error *err);
bool sql_can_sift(struct store *base, const struct target *target);
bool sql_sift(struct store *base, const struct target *target, struct cursor *cursor,
              struct arena *arena, struct sifted_page *page, struct error *err);
bool sql_plan(struct store *store, const struct batch *batch, struct arena *arena,
              struct plan *plan, struct error *err);
bool sql_report_rows(struct store *store, const struct plan *plan, struct row_visitor visitor,
                     struct error *err);
bool sql_read_pointers(struct store *store, struct plan *plan, const struct pointer_search *search,
                       struct error *err);
bool sql_describe_held(struct store *base, struct batch *held, struct error *err);
bool sql_export(struct store *store, const struct batch *batch, const struct plan *plan,
                export_visitor *visit, void *context, struct error *err);
bool sql_erase(struct store *store, const struct batch *batch, const struct plan *plan,
               const struct erase_terms *terms, struct erase_result *result, struct error *err);
bool sql_find_dangling(struct store *base, const struct target *target, struct cursor *cursor,
                       struct arena *arena, struct dangling_page *page, struct error *err);
bool sql_find_copies(struct store *base, struct arena *arena, struct copies *copies,
                     struct error *err);
bool sql_try_scrub(struct store *base, const struct target *target, const char **column,
                   struct error *err);
bool sql_save(struct store *base, struct plan *plan, size_t most_cost, struct saved_rows *saved,
              struct error *err);
bool sql_try_undo(struct store *base, const struct table_target *target, bool *saves,
                  bool *puts_back, struct error *err);
bool sql_find_rows(struct store *base, const struct row_set *set, enum row_side side,
                   struct sighting_visitor visitor, struct error *err);
bool sql_judge_accounts(struct store *base, const struct row_set *set,
                        const struct subject_kind *kind, bool *alive, struct error *err);
bool sql_apply_to_images(struct store *base, const struct row_set *set,
                         const struct table_target *target, const struct batch *batch,
                         struct arena *arena, struct error *err);
enum put_back_outcome sql_put_back(struct store *base, const struct row_set *sets, size_t count,
                                   struct error *err);

/* expression.c: part of the inspection. Fails with ERROR_CATALOG if one does not compile. */
bool sql_try_expressions(struct sql_store *store, const struct table_target *target,
                         struct arena *arena, struct error *err);

/* pointers.c: likewise, for the pointers of the target's followers. */
bool sql_try_pointers(struct sql_store *store, const struct table_target *target,
                      struct arena *arena, struct error *err);

/* For an error in compiling the expression at that place of the catalog. Gives false. */
bool sql_expression_error(const struct sql_store *store, const char *place, struct error *err);

/* refusal.c: gives a hint to an error with which the engine refused to erase, and gives false. */
bool sql_refusal_advise(struct sql_store *store, const struct table *table, struct error *err);
