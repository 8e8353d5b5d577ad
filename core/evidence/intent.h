/* The two entries around a batch: its intent, and the outcome that closes it once.
 *
 *     intent_open() or intent_load()    open: it counts nothing, but its tombstones hold
 *     intent_close()                    "verified", "partial", "pending" or "undone"
 *     intent_free()
 *
 * The outcome voids the tombstones of the subjects that survived it.
 */
#pragma once

#include "core/evidence/evidence.h"
#include "core/evidence/sums.h"
#include "core/evidence/undo_log.h"
#include "core/ports/instances.h"

struct intent {
    const struct store_config *config;
    int64_t seq;
    int64_t at;
    bool own;              /* this session wrote it */
    int64_t returned_rows; /* of subjects that were erased from the same target before */
    cJSON *body;
    struct hashes tombstones;  /* sorted; those of a freeze are not filed */
    struct undo_layout layout; /* if this session has saved its rows */
    struct arena arena;
};

/* How the ledger knows an instance: by a keyed hash, since its name may be a person's. Empty for
 * an ordinary store. Its entries have the template as their store, and this as `instance`. */
struct instance_tag intent_instance(const struct session *session,
                                    const struct store_config *config);

/* Whether an intent or an outcome is that database's, or any instance's of that template, or, for
 * NULL, names no store. */
bool intent_is_in(const struct session *session, const struct entry *entry, const cJSON *body,
                  const struct store_config *config);

struct intent_plan {
    enum origin origin;
    const struct batch *batch;
    const struct tally *rows;
    const bool *first;              /* by target: whether this is its first sweep; may be NULL */
    int64_t planned_after;          /* the newest entry before the plan was made */
    struct fact parent_ids;         /* kept until the batch is undone or verified */
    const struct saved_rows *saved; /* for the undo log; may be NULL */
    struct facts confirmed; /* to drop, if a provider has erased these rows and nothing is sent */

    int64_t piece_of;           /* for a piece that leaves more: all the rows left to erase */
    const struct bits *counted; /* targets where an earlier piece counted the subject; or NULL */
};

/* Writes the tombstones of the subjects that have rows to erase. The intent needs intent_free()
 * even after a failure. */
bool intent_open(struct intent *intent, struct session *session, const struct intent_plan *plan,
                 struct error *err);

/* When its copy expires; 0 if it has none. */
int64_t intent_undo_until(const struct intent *intent);

/* The name of its fact of parents' ids; NULL if it has none. */
const char *intent_parent_ids(const struct intent *intent);

/* Reads one that an earlier run left open. */
bool intent_load(struct intent *intent, struct session *session, const struct store_config *config,
                 const struct entry *entry, const cJSON *body, struct error *err);

/* The tombstones know only the template, so each instance has a set of those erased in it. */
const char *intent_erased_set(const struct session *session, const struct store_config *config,
                              struct arena *arena);

/* Whether the subject has not been erased anywhere yet. */
bool tombstone_is_new(enum tombstone_state state);

/* Those subjects or, for a freeze, none. */
struct hashes intent_to_file(const struct intent *intent, struct hashes subjects);

struct batch_result {
    const struct batch *batch; /* holds at least the intent's subjects that still have rows */
    const struct tally *left;
    const int64_t *told;  /* by target: the store's own count, or ROWS_UNTOLD; may be NULL */
    const int64_t *taken; /* by target: planned rows that another batch erased; may be NULL */
    int64_t restorable_until;
    const struct saved_rows *corrected; /* to replace what the intent saved; may be NULL */
    struct facts sent; /* to write: a provider has accepted the batch, and may take its time */
    bool undone;       /* the batch erased nothing, whatever is left now */
    bool unfinished;   /* it was a piece, and its subject has further rows */
};

/* outcome.c: records what went, and adds it to `erased`, which goes by target and may be NULL. */
bool intent_close(const struct intent *intent, struct session *session,
                  const struct batch_result *after, int64_t *erased, struct error *err);
void intent_free(struct intent *intent);

/* Leaves tombstones for subjects that had no rows anywhere. */
bool intent_add_tombstones(struct session *session, struct hashes subjects, struct error *err);
