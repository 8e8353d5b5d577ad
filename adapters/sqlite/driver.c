#include "adapters/sqlite/sqlite.h"

#include "adapters/sql/store.h"
#include "adapters/sql/truth.h"
#include "adapters/sqlite/dialect.h"

static const struct setting file_settings[] = {
    {.name = "path", .type = SETTING_PATH, .required = true, .unless = "paths"},
    {0},
};

static const struct setting store_settings[] = {
    {.name = "paths", .type = SETTING_TEXT},
    SQL_BATCH_SETTINGS,
    {0},
};

static bool wipe(struct sql_store *store, struct error *err)
{
    return sqlite_wipe(store->database.connection,
                       settings_flag(&store->base.config->settings, "vacuum"), err);
}

static const char needs_application[] =
    "A trigger, index or constraint uses what only the application has. Rewrite or drop it, or "
    "let the application erase these rows through a store of type \"command\".";
static const char broken_trigger[] =
    "A trigger that the erasure fires refers to what is gone. Correct or drop that trigger.";

static const struct sql_refusal refusals[] = {
    {"no such function", needs_application},
    {"unknown function", needs_application},
    {"no such collation", needs_application},
    {"no such module", needs_application},
    {"no such tokenizer", needs_application},
    {"no such table", broken_trigger},
    {"no such column", broken_trigger},
    {"has no column named", broken_trigger},
    {"values were supplied", broken_trigger},
    {"generated column", "The database computes that column. Take it out of \"set\", and set the "
                         "columns that it is made from."},
    {0},
};

static const struct sql_dialect dialect = {
    SQLITE_DIALECT_MEMBERS, .explain = "EXPLAIN QUERY PLAN", .repairs = sql_sqlite_repairs,
    .refusals = refusals,   .value = sql_parameter,          .wipe = wipe,
};

static bool open_store(const struct store_config *config, enum access access, struct store **store,
                       struct error *err)
{
    return sql_store_open(sqlite_connect_store, &dialect, config, access, store, err);
}

static bool open_truth(const struct subject_kind *kind, struct truth **truth, struct error *err)
{
    struct sql_connection *connection = NULL;

    return sqlite_connect(&kind->truth, ACCESS_READ, &connection, err)
           && sql_truth_open(kind, &dialect, connection, settings_text(&kind->truth, "path"), truth,
                             err);
}

const struct driver sqlite_driver = {
    .type = "sqlite",
    .connection = file_settings,
    .truth_settings = sql_truth_settings,
    .store_settings = store_settings,
    .has_tables = true,
    .saves_rows = true,
    .template_setting = "paths",
    .instance_setting = "path",
    .list_instances = sqlite_list_files,
    .open_store = open_store,
    .open_truth = open_truth,
    .open_ledger = sqlite_ledger_open,
};
