/* What a kind of outside system offers. `main` hands the core a table of these; the core names no
 * engine or protocol. Opening may connect lazily. Adapters retry only where a protocol says so:
 * they classify the error, leave the handle fit for another call (connecting again if need be), and
 * the core decides. */
#pragma once

#include "core/ports/settings.h"

struct ledger;
struct store;
struct store_config;
struct subject_kind;
struct target;
struct truth;

enum access {
    ACCESS_READ,   /* the handle is unable to write, and creates nothing */
    ACCESS_WRITE,  /* the database must exist */
    ACCESS_CREATE, /* for the ledger alone */
};

enum { USUAL_MOST_CONNECTIONS = 4 };

struct instance_name {
    const char *name;    /* for people; it does not change with the catalog's folder */
    const char *address; /* the value of the driver's `instance_setting`, if it has one */
};

struct instance_names {
    struct instance_name *items;
    size_t count;
};

struct driver {
    const char *type;
    const char *missing_library; /* set if this build lacks the driver */

    /* Tables of settings, beside the ones that the catalog itself defines. Any may be NULL. */
    const struct setting *transport;  /* shared with other drivers, such as http_settings */
    const struct setting *connection; /* in every role */
    const struct setting *store_settings;
    const struct setting *target_settings;
    const struct setting *truth_settings;
    const struct setting *ledger_settings;

    /* Targets are table columns, with `action`, `where`, `via`, `ignore` and `after`. Otherwise
     * `target_name` and `target_column` (which may be NULL) are the settings that name one. */
    bool has_tables;
    bool saves_rows; /* its stores have save(), for undo */
    const char *target_name;
    const char *target_column;
    char separator; /* set if targets are patterns of names: what ends a folder's */

    /* For a system with templates: the store setting that makes one, the setting that each instance
     * gets, and what matches now, in `arena`. */
    const char *template_setting;
    const char *instance_setting;
    bool (*list_instances)(const struct store_config *config, struct arena *arena,
                           struct instance_names *names, struct error *err);

    /* How long the system itself can bring erased rows back, and under what name. */
    int64_t restorable_ms;
    const char *restorable_by;

    /* What a table of settings cannot say. They contact nothing, and may be NULL. */
    bool (*check_store)(const struct store_config *config, struct error *err);
    bool (*check_truth)(const struct subject_kind *kind, struct error *err);

    /* For a truth that cannot report a NULL condition: a column that could make it NULL, or NULL.
     * The hook may be NULL itself. */
    const char *(*undecided_column)(const struct subject_kind *kind, struct arena *arena);

    /* Whether a store so configured has `scan`. NULL if all have. */
    bool (*lists_keys)(const struct store_config *config);

    /* A database server's handles either share its connections, and these two set their number and
     * close the idle ones, or each keeps one for as long as it is open. */
    void (*limit_connections)(size_t most);
    void (*hang_up)(void);
    bool keeps_connection;

    /* NULL where the system cannot play the role. Arguments outlive the handle. */
    bool (*open_store)(const struct store_config *config, enum access access, struct store **store,
                       struct error *err);
    bool (*open_truth)(const struct subject_kind *kind, struct truth **truth, struct error *err);
    bool (*open_ledger)(const struct settings *settings, enum access access, struct ledger **ledger,
                        struct error *err);
};
