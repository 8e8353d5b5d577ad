/* The one path by which rows go, for sweeps, requests and replays alike:
 * plan, count, confirm, intent, erase, verify, outcome. */
#pragma once

#include "core/evidence.h"
#include "core/store.h"

enum erasure_mode {
    ERASURE_COUNT,    /* counts the rows, even of subjects that would be held */
    ERASURE_REHEARSE, /* everything up to the intent */
    ERASURE_ERASE,
};

/* Which subjects must be confirmed absent. The others go even if they are alive. */
enum confirmation { CONFIRM_ALL, CONFIRM_INTEGER_KEYS, CONFIRM_NONE };

enum fate {
    FATE_UNFINISHED, /* an error came first */
    FATE_ALIVE,
    FATE_HELD,
    FATE_COUNTED,
    FATE_REMAINS, /* erased, but the verifying query still found rows */
    FATE_GONE,
};

struct erasure {
    struct session *session;
    struct store *store;
    enum origin origin;
    enum erasure_mode mode;
    enum confirmation confirmation;
    const struct habits *habits; /* by target; may be NULL */
    const bool *first;           /* likewise: whether this is the target's first sweep */

    /* Asked before each batch, and may refuse it. May be NULL. */
    bool (*gate)(struct session *session, struct error *err);

    /* Sums over all calls. Rows are those erased or, if none are to be, counted. */
    int64_t *rows; /* by target; the caller's */
    int64_t returned_rows;
    int64_t restorable_until;
    size_t batches;

    /* If set, it takes the same rows by the subjects' places in the last call. */
    struct tally *detail;
    /* If set, it takes a row for each target and subject that ran into an obstacle. */
    struct tally *holds;
    struct block *obstacles; /* one for each reason */
    size_t obstacle_count;
    struct arena arena; /* the caller frees it */
};

/* Works through distinct subjects in batches, and gives each its fate, also after an error. */
bool erasure_apply(struct erasure *erasure, const struct subject *subjects, size_t count,
                   enum fate *fates, struct error *err);

/* Lets the store remove what erased rows left in its files. False after a warning. */
bool erasure_settle(struct session *session, struct store *store);

/* The error for subjects whose fate is FATE_REMAINS. Gives false. */
bool erasure_remains_error(const struct store_config *config, size_t subjects, struct error *err);

/* Stores that cannot list their keys go first, while a kill would still leave the keys elsewhere.
 * One that seems to hold a truth's own table goes last. */
enum rank { RANK_UNLISTABLE, RANK_ORDINARY, RANK_TRUTH, RANKS };
enum rank erasure_rank(const struct store_config *config);
