/* The sweep's own database. Threads may share a handle, and it retries by itself. Opened with
 * ACCESS_READ, a ledger that does not exist yet reads as empty. Results live in the arena given. */
#pragma once

#include "base/hash.h"
#include "core/ports/driver.h"

struct hashes {
    struct hash *items;
    size_t count;
};

/* The right to work under a name. `expires` is an instant. */
struct lease_terms {
    const char *name;
    const char *holder;
    int64_t expires;
};

/* One link of the evidence chain; evidence.h says what the kinds and bodies are. */
struct entry {
    int64_t seq; /* from 1, without gaps */
    int64_t at;
    const char *job;
    const char *run;
    const char *kind;
    const char *store; /* empty if none */
    const char *state; /* empty if none */
    int64_t closes;    /* the intent that an outcome closes; else 0 */
    const char *body;  /* JSON */
    const char *hash;
};

struct entries {
    struct entry *items;
    size_t count;
};

/* Zeroed members match everything. */
struct entry_filter {
    const char *job;
    const char *run;
    const char *kind;
    const char *state;
    const char *or_state;
    int64_t after_seq;
    int64_t before_seq;
    int64_t since;     /* instant */
    int64_t until;     /* instant, not included */
    bool open_intents; /* only intents that no outcome closes */
    bool newest_first;
    bool without_bodies; /* each reads as {} */
    int64_t limit;
};

/* A small named text that is no evidence. A NULL value removes it. */
struct fact {
    const char *name;
    const char *value;
};

struct facts {
    struct fact *items;
    size_t count;
};

/* A change to a named set of subject hashes. Each member keeps when it was first added. */
struct set_change {
    const char *name;
    struct hashes add;
    struct hashes remove;
    const char *within; /* if set, removes the members that this other set lacks */
    int64_t at;
};

struct claim_change {
    const char *job;
    const char *day;
    const char *run;
    const char *state;
    int64_t at;
};

/* One subject's erasure request; core/request/ has its states and its receipt. */
struct request {
    const char *id;
    int64_t version; /* 1 when first written, then one more each time */
    const char *job;
    const char *kind;
    /* Both are NULL once it is verified or cancelled. The ledger is given only the second, and has
     * the first only from its version 1. */
    const char *key;
    const char *sealed_key;
    const char *reference; /* may be NULL */
    const char *state;
    const char *catalog; /* the digest that it was accepted under */
    bool living;
    int64_t attempts;
    int64_t received_at; /* when its clock started */
    int64_t accepted_at;
    int64_t due_at;
    int64_t ended_at; /* 0 while runs take it up */
    const char *receipt;
    int64_t repeat_at; /* only for the evidence: when a repeat came that added nothing */
};

struct requests {
    struct request *items;
    size_t count;
};

/* Zeroed members match everything. */
struct request_filter {
    const char *job;
    bool open;            /* only those that have not ended, */
    const char *or_state; /* or that have this state */
    const char *const *ids;
    size_t id_count;
    int64_t limit; /* if set, they come by their ids, from the one after: */
    const char *after_id;
};
#define OPEN_REQUESTS ((struct request_filter){.open = true})

/* One reason for which a subject's rows must stay. It binds every job of the ledger. */
struct legal_hold {
    const char *id;
    const char *subject; /* its keyed hash, in hex */
    const char *job;     /* that placed it */
    const char *kind;
    const char *sealed_key;
    const char *reason;
    const char *actor;
    int64_t placed_at;
    int64_t ends_at; /* 0 if it lasts until it is lifted */
};

struct legal_holds {
    struct legal_hold *items;
    size_t count;
};

/* A batch that took a subject. */
struct past_erasure {
    size_t subject; /* by its place in the question */
    const char *job;
    const char *run;
    const char *store; /* empty for a request that found no row */
    int64_t outcome;   /* its seq */
    int64_t at;
    bool requested;
    int64_t undone_at; /* 0 if its tombstone stands, as a request's always does */
};

struct past_erasures {
    struct past_erasure *items;
    size_t count;
};

/* A batch of the undo log. */
struct undo_batch {
    int64_t seq; /* of its intent */
    const char *run;
    const char *store;
    const char *instance; /* empty if none */
    int64_t saved_at;
    int64_t expires_at;
};

/* One subject's rows of such a batch. */
struct undo_copy {
    struct hash subject;
    struct undo_batch batch;
    int64_t handed_by; /* the undo that took them from another's copy; else 0 */
    int64_t size;      /* about that of its rows, once they are opened */
    const char *sealed_key;
    const char *sealed_rows;
};

struct undo_copies {
    struct undo_copy *items;
    size_t count;
};

/* Zeroed members match everything. */
struct copy_filter {
    const char *job;
    const char *run;
    bool or_handed; /* whatever their run */
    const char *store;
    const char *instance;
    int64_t seq;
    int64_t saved_by; /* these two are instants, and included */
    int64_t expired_by;
    struct hashes subjects;

    /* Only for reading, which goes by subject and then oldest first. */
    const struct undo_copy *after;
    int64_t limit;
    bool with_rows;
};

/* It is there from when a copy is destroyed until wipe_copies() has been called. */
#define UNWIPED_COPIES_FACT "unwiped-copies"

/* What one transaction does to the undo log, in this order. */
struct undo_log_change {
    const struct copy_filter *destroy; /* without subjects, it takes their batches too */
    const struct undo_batch *batch;    /* added under the entry, with the next */
    const char *sealed_tables;
    /* That batch's. Without one, the entry hands them over, unless their own batch has gone. */
    struct undo_copies added;
    struct undo_copies corrected; /* only their rows, and only if they are still there */
};

/* What one transaction writes. Zeroed members write nothing. */
struct ledger_change {
    const struct lease_terms *lease; /* must still be held, and is renewed */
    const struct entry *entry;
    struct hashes tombstones; /* filed under the entry */
    struct hashes survivors;  /* likewise */
    const struct claim_change *claim;
    const struct fact *facts;
    size_t fact_count;
    struct requests
        requests; /* each replaces the version before it, which must be the stored one */
    struct legal_holds placed_holds;
    struct legal_holds ended_holds; /* each must be stored as it is given */
    struct undo_log_change undo_log;
    const struct set_change *set;
    const char *drop_sets_prefix; /* drops, from sets so named, the members older than: */
    int64_t drop_sets_before;
};

enum write_result {
    WRITE_DONE,
    WRITE_LEASE_LOST,
    WRITE_CONFLICT, /* the entry's seq is taken, its intent closed, or a request or hold moved on */
};

/* What the tombstones say of a subject. An intent whose outcome lists it among the survivors does
 * not count, nor does one that an undo has revoked. */
enum tombstone_state {
    TOMBSTONE_NONE,
    TOMBSTONE_INTENDED, /* only by an intent that is still open */
    TOMBSTONE_ELSEWHERE,
    TOMBSTONE_HERE, /* erased in the store asked about */
};

struct ledger_operations {
    /* Takes the lease if it is free, has expired, its holder is known to be dead, or it is still
     * just as `abandoned`, which may be NULL. Gives the terms that it found, in `arena`. */
    bool (*acquire)(struct ledger *ledger, const struct lease_terms *terms,
                    const struct lease_terms *abandoned, struct arena *arena,
                    struct lease_terms *found, bool *won, struct error *err);
    bool (*release)(struct ledger *ledger, const struct lease_terms *terms, struct error *err);

    /* NULL if the lease is free, has expired, or its holder is known to be dead. */
    bool (*holder)(struct ledger *ledger, const char *name, struct arena *arena,
                   const char **holder, struct error *err);

    /* Writes all of the change or, unless the result is WRITE_DONE, none. */
    bool (*write)(struct ledger *ledger, const struct ledger_change *change,
                  enum write_result *result, struct error *err);

    /* These two give NULL if there is no such row. */
    bool (*claim_state)(struct ledger *ledger, const char *job, const char *day,
                        struct arena *arena, const char **state, struct error *err);
    bool (*fact)(struct ledger *ledger, const char *name, struct arena *arena, const char **value,
                 struct error *err);

    /* Those whose names start so. */
    bool (*facts)(struct ledger *ledger, const char *prefix, struct arena *arena,
                  struct facts *facts, struct error *err);

    bool (*entries)(struct ledger *ledger, const struct entry_filter *filter, struct arena *arena,
                    struct entries *entries, struct error *err);

    /* These two give the oldest first. */
    bool (*requests)(struct ledger *ledger, const struct request_filter *filter,
                     struct arena *arena, struct requests *requests, struct error *err);
    bool (*holds)(struct ledger *ledger, struct arena *arena, struct legal_holds *holds,
                  struct error *err);

    /* Each subject's come oldest first. */
    bool (*erasures)(struct ledger *ledger, struct hashes subjects, struct arena *arena,
                     struct past_erasures *erasures, struct error *err);

    bool (*copies)(struct ledger *ledger, const struct copy_filter *filter, struct arena *arena,
                   struct undo_copies *copies, struct error *err);

    /* NULL if the batch has gone. */
    bool (*sealed_tables)(struct ledger *ledger, int64_t seq, struct arena *arena,
                          const char **sealed, struct error *err);

    /* Takes what destroyed copies have left out of the ledger's files. */
    bool (*wipe_copies)(struct ledger *ledger, struct error *err);

    /* The tombstones or survivors filed under an entry, sorted. */
    bool (*attached)(struct ledger *ledger, int64_t seq, struct arena *arena, struct hashes *hashes,
                     struct error *err);

    /* One answer for each subject. `store` may be NULL. */
    bool (*tombstone_states)(struct ledger *ledger, struct hashes subjects, const char *store,
                             enum tombstone_state *tombstone_states, struct error *err);

    /* For each subject, when it was added to the set, or 0. */
    bool (*set_times)(struct ledger *ledger, const char *name, struct hashes subjects,
                      int64_t *since, struct error *err);
    bool (*set_size)(struct ledger *ledger, const char *name, int64_t *count, struct error *err);

    /* The secret kept beside the ledger, made first if `create`; NULL if there is none. The
     * operation is NULL where the catalog must give the secret. */
    bool (*own_secret)(struct ledger *ledger, bool create, struct arena *arena, const char **secret,
                       struct error *err);

    /* A record of cancellations beside the ledger, which restoring the ledger does not take back.
     * The second sets a flag for each open request that it has. Both may be NULL. */
    bool (*note_cancelled)(struct ledger *ledger, const struct request *request, struct error *err);
    bool (*were_cancelled)(struct ledger *ledger, struct requests requests, bool *cancelled,
                           struct error *err);

    void (*close)(struct ledger *ledger);
};

/* The first member of the adapter's own struct. */
struct ledger {
    const struct ledger_operations *operations;
};
