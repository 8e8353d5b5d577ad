/* The catalog as values. It never changes once it is read, so threads share it. */
#pragma once

#include "base/hash.h"
#include "core/ports/driver.h"
#include "core/ports/pattern.h"

enum { CATALOG_LIMIT = 1 << 20, STORE_TARGET_LIMIT = 2000 };

struct guard_limits {
    int64_t max_subjects;
    double max_share;
    double max_surge;
};

struct subject_kind {
    const char *name;
    size_t number;
    enum key_type key_type;
    struct set keep;
    int64_t grace_ms;
    struct guard_limits guard;
    const struct driver *driver;
    struct settings truth;
    const char *match;  /* for fnmatch(); NULL if the truth judges every key */
    const char *review; /* an open question */
    /* Set for the kind that stands for this target's dangling values. Its truth is the target's
     * parent table, and its keys are made by id_to_key(). */
    const struct target *dangling;
};

/* The name of such a kind starts so. */
#define DANGLING_KIND_PREFIX "dangling "

enum action {
    ACTION_DELETE,
    ACTION_UNLINK,
    ACTION_ANONYMIZE,
    ACTION_SCRUB,
    ACTION_RETAIN,
    ACTION_LOOKUP, /* its rows are never counted */
};
extern const char *const action_names[];

struct assignment {
    const char *column;
    struct value value;     /* NULL, a number or text; true and false are the integers 1 and 0 */
    const char *expression; /* SQL, in place of the value */
};

enum dangling { DANGLING_IGNORE, DANGLING_WARN, DANGLING_ERASE };

/* Where keys lie in a JSON value: under these members, one inside the other. */
struct json_path {
    const char *text;
    const char **members;
    size_t member_count;
    bool list; /* each element of the array there is a key */
};

/* The column of another store whose values a target follows. That target is a "follower". */
struct pointer {
    const struct store_config *store;
    const char *schema;
    const char *table;
    const char *column; /* NULL with an expression */
    const char *expression;
    const char *label; /* store.table.column, for messages */

    /* In a store of names, a value stands for the name between these two. */
    const char *prefix;
    const char *suffix;
    bool folder; /* and for all below it: the pattern ends in the separator, which `suffix` lacks */
};

struct target {
    const struct store_config *store; /* never an instance */
    size_t index;                     /* in its store */
    size_t number;                    /* in the catalog */
    /* NULL only for a `via` target that follows parents of every kind. */
    const struct subject_kind *kind;
    const char *name;     /* [schema.]table, or the pattern, index or name */
    const char *column;   /* NULL if the store has no such thing; several have commas between */
    const char *label;    /* store.name.column, for messages */
    const char *identity; /* changes when the target comes to mean other rows */
    enum action action;
    const char *reason;
    struct settings settings;
    const char *review; /* an open question */
    struct pointer *pointer;
    bool freezes; /* it is applied when a request is accepted, by its `phase` or with its parent */

    /* Only in stores with tables. */
    const struct target **followers; /* of its rows */
    size_t follower_count;
    const char *schema;
    const char *table;
    const char *where;
    const char *via_schema;
    const char *via_table; /* set if `column` holds the id of a parent in this store */
    const char *via_column;
    const char **columns; /* more than one only with `via`, which has as many */
    const char **via_columns;
    size_t column_count;
    const struct json_path *path; /* at most one of these two */
    const struct pattern *pattern;
    bool includes_others;
    enum dangling dangling;
    const struct subject_kind *dangling_kind; /* set if its dangling rows are erased */
    const struct assignment *assignments;
    size_t assignment_count;
};

struct ignored {
    const char *schema;
    const char *table;
    const char *column; /* NULL for the whole table */
    const char *reason;
};

struct store_config {
    const struct catalog *catalog;
    const char *name;
    const char *title; /* store "app", for messages; with the instance, if it is one */
    size_t number;
    const char *owner;
    const struct driver *driver;
    struct settings settings;
    struct target *targets;
    size_t target_count;
    const struct ignored *ignored;
    size_t ignored_count;
    int64_t confirm_within_ms; /* how long an erasure that was sent may be pending; 0 if not */
    int64_t restorable_ms;     /* the longest retention of its backups and of the system itself */

    /* A template stands for many like databases. Each is a copy of it, with `instance` set. */
    bool is_template;
    const char *instance;

    /* By store: whether it has a parent, near or far, of a target here. NULL if none has. */
    const bool *ancestors;
    size_t descendant_count; /* the reverse; a parent always has more than its child */
};

struct catalog {
    const char *path;
    struct hash_text digest; /* of the content, whatever its layout */
    const char *job;
    int64_t day_starts; /* seconds after midnight, UTC */
    size_t page_size;
    int64_t deadline_seconds; /* for a request; 0 if there is none */
    int64_t undo_seconds;     /* for which a sweep's copies are kept; 0 if it makes none */
    struct settings settings;
    const struct driver *ledger_driver;
    struct settings ledger;
    struct subject_kind *kinds;
    size_t kind_count;
    size_t swept_kind_count; /* with the kinds of dangling values, which follow the others */
    struct store_config *stores;
    size_t store_count;
    size_t target_count;

    cJSON *written; /* as the user wrote it, without defaults */
    const struct driver *const *drivers;
    struct arena arena;
};

/* Whether two objects of the driver's type name one database, as far as their settings show. */
bool catalog_same_database(const struct driver *driver, const struct settings *a,
                           const struct settings *b);

/* Whether the kind's truth has the store's own path, URL or database. */
bool catalog_holds_truth(const struct store_config *config, const struct subject_kind *kind);

/* Usage errors that give the nearest name. A NULL name finds the only kind. */
bool catalog_find_store(const struct catalog *catalog, const char *name,
                        const struct store_config **store, struct error *err);
bool catalog_find_kind(const struct catalog *catalog, const char *name,
                       const struct subject_kind **kind, struct error *err);

/* Whether its truth reads a table of that name, which may be NULL, in whatever database. */
bool kind_has_table(const struct subject_kind *kind, const char *name);

/* Whether the key is this kind's truth's to judge. */
bool kind_judges(const struct subject_kind *kind, const struct key *key);

/* Whether the target's column holds keys; whether it leads to an erasure, of its own rows or, for a
 * lookup, of their children; and whether its own rows change. */
bool target_has_keys(const struct target *target);
bool target_erases(const struct target *target);
bool target_changes(const struct target *target);

/* The kind of its keys or of the dangling values that it erases; NULL if it has neither. */
const struct subject_kind *target_listed_kind(const struct target *target);

/* The table that its `via` names, for messages. */
const char *target_parent_name(const struct target *target);

/* Whether one row may hold several of its keys. */
bool target_has_list(const struct target *target);

/* If the parent's column holds keys, the id of a `via` target is one too. The first may be NULL. */
const struct subject_kind *target_id_kind(const struct target *target);
bool target_id_is_key(const struct target *target, struct value id,
                      const struct subject_kind **kind, struct key *key);

/* Whether its `set`, or the pointer of a follower, has an expression. */
bool target_computes(const struct target *target);

/* Whether a walk of the target yields keys of the kind, which may be that of its dangling values.
 */
bool target_lists(const struct target *target, const struct subject_kind *kind);

/* The key in a value of a target with a pattern; it borrows the value's bytes, and ends in no NUL.
 * NULL if the value is not this target's, and value_malformed() if its key cannot be told. */
struct value target_key_in(const struct target *target, struct value stored);

/* Whether both name the same table of one store. */
bool target_shares_table(const struct target *a, const struct target *b);

/* Whether the `via` of `child` names the table of `parent`, here or in another store, for a kind
 * that both can have. */
bool target_names_parent(const struct target *child, const struct target *parent);

/* If its table has the name of a truth's, the column that the truth reads; else NULL. */
const char *target_account_column(const struct target *target);

/* Whether the value is read from that column, and whether the target's `set` overwrites one. */
bool pointer_reads(const struct pointer *pointer, const char *column);
bool pointer_is_set_by(const struct pointer *pointer, const struct target *parent);

/* Whether the target says outright that the pointers in its rows are its subject's. */
bool target_owns_pointer(const struct target *parent, const struct pointer *pointer);

/* Whether `child` is a `via` target that follows `parent`. A child follows the targets of its
 * parent table that delete or look up or, if there are none, the ones that update: not one that
 * unlinks, though, if another column's anonymizes or scrubs. A retained child follows all, and a
 * follower also any that overwrites its pointer. For a follower, that one or the account's own
 * key displaces other columns' updates. */
bool target_follows(const struct target *child, const struct target *parent);
bool target_has_children(const struct target *parent); /* here or in another store */

/* Whether any of the store's targets holds keys of the kind or follows them from another store, and
 * whether this one can hold its rows. */
bool store_has_kind(const struct store_config *config, const struct subject_kind *kind);
bool target_concerns(const struct target *target, const struct subject_kind *kind);

/* Whether two of the catalog's stores are in one database, or are templates for the same ones. */
bool store_is_neighbour(const struct store_config *a, const struct store_config *b);

/* Whether a target of the store freezes the kind's rows. */
bool store_freezes(const struct store_config *config, const struct subject_kind *kind);

/* How the evidence names a target. It changes when the target comes to mean other rows. */
struct target_id {
    char text[17];
};
struct target_id target_id(const struct target *target);

/* Adds store, target, column and action. */
void target_to_json(const struct target *target, cJSON *object);

/* A digest of an instance's name; empty for an ordinary store. */
struct instance_tag {
    char text[17];
};
struct instance_tag instance_tag(const struct store_config *config);
