/* One sweep or replay: what it was asked, what it has found, and what became of it. */
#pragma once

#include "base/bits.h"
#include "base/clock.h"
#include "core/absence/absence.h"
#include "core/erase/fate.h"
#include "core/erase/rank.h"
#include "core/erase/readers.h"
#include "core/evidence/evidence.h"
#include "core/evidence/job_state.h"
#include "core/ports/store_calls.h"

enum run_state {
    RUN_FAILED,
    RUN_PARTIAL,
    RUN_BLOCKED,
    RUN_BUSY,
    RUN_SKIPPED,
    RUN_PLANNED,
    RUN_SERVED,  /* only requests were asked for */
    RUN_PENDING, /* verified, but for what a provider may still take its time over */
    RUN_VERIFIED
};
extern const char *const run_state_names[];

struct run_options {
    enum origin origin;
    bool dry;
    bool hold;
    bool force;
    bool requests_only;
    bool living;         /* for a replay */
    const char *approve; /* a run's id, or NULL */
    struct bits only;    /* numbers of stores; empty for all */
};

/* Sets of bits go by the numbers of a kind's `keys`. */
struct kind_run {
    const struct subject_kind *kind;
    bool wanted; /* a chosen store has keys of it */
    bool failed;
    bool unanswered; /* it failed because its truth did */
    bool distrusted; /* its truth is unfit, or not the one of earlier nights */
    struct hash_text truth;

    struct set keys;      /* during the walk those seen, afterwards the absent ones */
    struct bits erasable; /* seen in a target that erases, and has no open question */
    int64_t key_count;    /* likewise, with the living */
    bool any_living;
    int64_t sifted_living; /* the most in one target that erases, of those that were not seen */
    bool needs_all_keys;   /* so its sifted targets are to be walked after all */
    struct set undecided;  /* keys for which the truth's `where` is NULL */

    struct bits spared;
    struct bits approved;
    struct bits deferred; /* on an earlier night, after they had passed the guards */
    struct bits withheld; /* by a guard, in every store */
    struct bits revived;  /* spared because they have come alive */
};

struct target_run {
    struct bits seen;
    unsigned forms;
    struct set *unusual; /* stored spellings that cannot be written from the key; may be NULL */
    int64_t keys;
    int64_t living_keys;
    int64_t malformed_keys;
    bool sifted;
    int64_t sifted_living; /* keys that the engine dropped; added to the others after the walk */

    int64_t rows;          /* erased, or to be erased in a dry run */
    int64_t withheld_rows; /* of the subjects that a guard holds */
    int64_t others_rows;   /* of `rows`, and of `withheld_rows`: those that name other people */
    int64_t withheld_others_rows;
    int64_t shared_values; /* followed, and left to their other holders */
    int64_t dangling_rows; /* found before the erasure */
    int64_t left_rows;     /* those of them that are left alone */
    int64_t values;        /* of a target with dangling ones: with those that have a parent */
    bool approved;
    bool trusted; /* in an instance: by earlier nights */
};

/* One database: an ordinary store, an instance, or a template whose instances are not known. */
struct store_run {
    const struct store_config *config;
    bool chosen;
    bool failed;
    bool lacks_truth;    /* it failed only because a truth did */
    bool finished;       /* it has had its whole turn */
    struct store *store; /* unless there are few, one is open only while it is worked on */
    enum rank rank;      /* these two as its handle last showed */
    bool lingers;
    struct target_run *targets;
    struct bits *held; /* by kind: the subjects that a guard spares throughout this store */
    struct bits
        *unverified;      /* by kind: erased before, but their children are still to be verified */
    struct bits *on_hold; /* by kind: those who ended here as FATE_LEGAL_HOLD */
    struct bits *sent;    /* and as FATE_SENT */
    cJSON *gaps;          /* NULL unless its tables were looked at */
    bool in_doubt;        /* an intent could not be closed yet */
    bool unwiped;         /* its files may still hold erased bytes */
    bool wipe_is_due;
    int64_t restorable_until; /* from backups */
    int64_t undo_until;
};

struct run {
    struct session *session;
    struct checkers checkers;
    struct store_readers readers;
    struct run_options options;
    struct time_text day;
    bool full;
    bool begun;      /* it holds the lease and has written its start */
    bool approvable; /* a guard holds something that --approve would release */
    bool halted;     /* a pause or an unfit truth ended the stores' turns */
    bool halted_by_truth;
    enum run_state state;
    struct job_state job_state;
    cJSON *approval; /* the record of the approved run; NULL if there is none */
    cJSON *found;    /* by kind: the day's orphans */
    cJSON *requests; /* those taken up: [{request, state}] */

    struct kind_run *kinds; /* with those of dangling values */
    struct store_run *stores;
    size_t store_count;
    size_t *first_store; /* by the catalog's store, and one more: where its databases begin */
    int64_t spared[FATE_ERASE]; /* by fate */
    int64_t returned_rows;
};

/* All databases, and those of one store of the catalog. */
#define FOR_EACH_STORE_RUN(item, run)                                                            \
    for (struct store_run * (item) = (run)->stores; (item) < (run)->stores + (run)->store_count; \
         (item)++)
#define FOR_EACH_RUN_OF(item, run, config)                                                 \
    for (struct store_run * (item) = (run)->stores + (run)->first_store[(config)->number]; \
         (item) < (run)->stores + (run)->first_store[(config)->number + 1]; (item)++)

/* The run borrows the session, and owns `options.only`. Freeing it gives up its lease. */
void run_init(struct run *run, struct session *session, struct run_options options);
void run_free(struct run *run);

/* Once the stores are chosen: puts its instances in the place of each template. */
void run_find_instances(struct run *run);

/* A store's only database, or the first. */
struct store_run *run_first_of(const struct run *run, const struct store_config *config);

/* The last may keep the store open. */
bool run_open(const struct run *run, struct store_run *store, struct error *err);
bool run_open_for(struct store_run *store, enum access access, struct error *err);
void run_release(struct store_run *store);

/* An orphan is absent, not spared, and has a key in a target that erases. */
bool run_is_orphan(const struct kind_run *kind, size_t number);
struct subject run_subject(const struct kind_run *kind, size_t number);
void run_spare(struct run *run, struct kind_run *kind, size_t number, enum fate fate);

/* For a kind that has failed. */
void run_forget_keys(struct run *run, struct kind_run *kind);

/* Notes the error, and takes the store or the kind out of the run. */
void run_fail_store(struct run *run, struct store_run *store, const struct error *err);
void run_fail_kind(struct run *run, struct kind_run *kind, const struct error *err);
