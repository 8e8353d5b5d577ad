/* A place with personal data. One thread uses a handle at a time. A store holds no policy and no
 * transaction between calls. Its errors give the cause, with the target's name where one is at
 * fault; the core adds the store's. See driver.h for retries. */
#pragma once

#include "base/buffer.h"
#include "core/ports/batch.h"
#include "core/ports/copies.h"
#include "core/ports/freshness.h"
#include "core/ports/row_facts.h"
#include "core/ports/row_set.h"
#include "core/ports/saved.h"

/* A place in a walk. It starts zeroed; `position` belongs to the store. A failed call leaves it
 * as it was. */
struct cursor {
    struct buffer position;
    bool finished;
    size_t most_rows; /* if set, a search for dangling values looks at no more */
};

enum obstacle_kind {
    OBSTACLE_FOREIGN_KEY,    /* a table that no target covers would lose rows, or refuse */
    OBSTACLE_REACHES_OTHERS, /* a retained row, or a row of a subject outside the batch */
    OBSTACLE_HEIR,           /* a row would pass to someone who is not alive */
    OBSTACLE_REVIEW,         /* a target with an open question has rows of the subject */
    OBSTACLE_CHILDREN,       /* another store still has what the subject's rows point to */
    OBSTACLE_LEGAL_HOLD,     /* a row is also that of a subject under a legal hold */
};

/* Why a subject cannot be erased as the catalog stands. */
struct obstacle {
    enum obstacle_kind kind;
    size_t subject;      /* place in the batch */
    const char *reason;  /* names tables, never rows; the same text for every subject it stops */
    const char *release; /* the catalog lines or the advice that would lift it */
    size_t other;        /* a candidate outside the batch whom the row in the way names, if any */
};
#define NO_CANDIDATE SIZE_MAX
#define LEGAL_HOLD_OBSTACLE(place) \
    ((struct obstacle){OBSTACLE_LEGAL_HOLD, (place), "a legal hold", "", NO_CANDIDATE})

/* Why an erasure did not happen. */
enum setback {
    SETBACK_STORE,   /* no subject's own: other subjects would fare the same */
    SETBACK_SUBJECT, /* some subject's rows were refused, locked or too many */
    SETBACK_CHANGED, /* the database is no longer as planned */
    SETBACK_WAITED,  /* the confirmation grew old; the plan may still be good */
    SETBACK_SIZE,    /* it was cut short at its `lock_time`, or passed the batch's `most_rows` */
    SETBACK_CUT,     /* the piece cannot go without the rest of its subject */
};

/* How long a store keeps others waiting in one try at a batch. It is zeroed between tries. */
struct lock_time {
    int64_t budget_ms; /* for a wait of its own while it has locks */
    int64_t limit_ms;  /* for its work, which it then gives up; 0 for none */
    bool several;      /* subjects, which may take longer while nobody is seen to wait */
    bool guessed;      /* nothing speaks for the batch's size, so it may give up on a projection */

    int64_t held_ms; /* the longest stretch of work */
    int64_t scan_ms; /* for reading tables without an index; the limit is at least twice that */
    int64_t projected_ms; /* if it gave up and can tell: what the whole would have taken */
    bool unnoticed;       /* it has seen that nobody waited beyond the budget */
};

/* What erasing a batch would involve. It settles the rows: erase() changes those or none. */
struct plan {
    /* Set by the core. A store with tables reports its rows here. */
    struct row_visitor rows;

    /* From a store without tables: what has no clear owner, or is also the `held` batch's. */
    struct obstacle *obstacles;
    size_t obstacle_count;

    /* From a store with tables, by target index. */
    const struct spellings *parent_ids; /* that a `via` target follows */
    const struct spellings *reused_ids; /* the batch's `kept_ids` that a parent row has again */
    const bool *reused_with_children;
    const bool *has_parent; /* by place: a dangling value that dangles no more */

    bool is_piece;          /* more of the subject's rows are left for later */
    struct bits *entangled; /* if the core sets it: takes those with a parent's id in common */

    enum setback setback; /* after a failure */
    void *captured;       /* the store's own */
};

/* The conditions under which a plan may be carried out. */
struct erase_terms {
    int64_t intent;              /* its number, by which await_end() knows the transaction */
    struct freshness *freshness; /* must hold at the commit */
    const bool *absent;          /* by kind: the subjects must be absent from the truth */
    bool isolating;              /* a subject is known to be in trouble, so waits should be short */
    bool last_try;               /* for one subject, whose error should name the table */
};

enum erase_outcome {
    ERASE_UNKNOWN,  /* some or all of it may have happened */
    ERASE_NOT_DONE, /* certainly nothing changed */
    ERASE_PARTLY,   /* the rest was refused, and nothing is still under way */
    ERASE_DONE,
};

enum { ROWS_UNTOLD = -1 };

struct erase_result {
    enum erase_outcome outcome;
    enum setback setback;
    bool legal_hold;   /* it was undone because it had changed a row of the `held` batch */
    bool corrected;    /* it has changed the plan's saved rows */
    const char *table; /* where it was stopped, if that is known; it lasts as long as the plan */
    /* By target index, preset to ROWS_UNTOLD. A store that is not `atomic` sets the rows changed
     * where it knows them exactly; for the others the core takes the difference of its counts. */
    int64_t *rows;
};

/* It lasts for one visit. */
struct exported_row {
    const struct target *target;
    size_t subject;
    const cJSON *row; /* without the `omit` columns */

    /* Only from a store with tables. */
    const struct row_facts *facts;
    const cJSON *mention;    /* just what the target found in the row */
    const struct value *ids; /* by target index: what that child follows here, or NULL */
};
typedef void export_visitor(void *context, const struct exported_row *row);

/* A value of a `via` target that no parent row has. */
struct dangling_value {
    struct value id;
    int64_t rows;
};

struct dangling_page {
    struct dangling_value *items;
    size_t count;
    int64_t values; /* added up over the pages: all the target's distinct ones, if any dangles */
};

/* The keys of a page that the store's own truth does not show alive, and how many it does. */
struct sifted_page {
    struct values doubtful;
    int64_t living;
};

/* Which of a follower's pointers to read. */
struct pointer_search {
    const struct target *follower;

    /* Without this, those of the rows that it follows for the batch. With it, those of all other
     * rows that meet any of the tests below; a store may give more. */
    bool others;
    struct spellings equal;
    struct spellings folded; /* trimmed, and in lower case */
    struct spellings starts; /* texts */
    bool untidy;             /* it starts with / or ., or holds // or /. */

    /* A value may repeat, and lasts for the visit. False ends the search. */
    bool (*visit)(void *context, struct value value, size_t subject);
    void *context;
};

struct store_operations {
    /* Proves, changing nothing, that the target can be swept: its names exist, its `where` runs,
     * its column can hold the keys and, on a handle that writes, the privileges suffice. The core
     * calls it for every target before any call below. */
    bool (*inspect)(struct store *store, const struct target *target, struct error *err);

    /* The next page of the values stored in a target that has keys, in `arena`. Values may repeat,
     * and a page may be empty before the end. NULL if the store cannot list its keys. */
    bool (*scan)(struct store *store, const struct target *target, struct cursor *cursor,
                 struct arena *arena, struct values *page, struct error *err);

    /* In place of scan(), if the first says so. The engine compares the keys with a truth in its
     * own database. Threads may share sift(), for different targets. Both may be NULL. */
    bool (*can_sift)(struct store *store, const struct target *target);
    bool (*sift)(struct store *store, const struct target *target, struct cursor *cursor,
                 struct arena *arena, struct sifted_page *page, struct error *err);

    /* Reads only; the plan lives in `arena`. NULL if there is never anything to plan. */
    bool (*plan)(struct store *store, const struct batch *batch, struct arena *arena,
                 struct plan *plan, struct error *err);

    /* A store has one of these two. Both ask afresh, and after erase(), with the same plan, are the
     * verification. The first adds to `tally` the rows of every target that are still to be erased,
     * each row once. The second reports the rows that the targets match. */
    bool (*count)(struct store *store, const struct batch *batch, const struct plan *plan,
                  struct tally *tally, struct error *err);
    bool (*report_rows)(struct store *store, const struct plan *plan, struct row_visitor visitor,
                        struct error *err);

    /* Only with tables. On a handle that writes, the answer becomes a condition of the plan. */
    bool (*read_pointers)(struct store *store, struct plan *plan,
                          const struct pointer_search *search, struct error *err);

    /* Only if it is `atomic`. Reads the rows that the plan would change, and makes them a condition
     * of it. It fails with `outgrown` once their cost passes the limit. Where only erase() can tell
     * what an update leaves, that corrects `saved`, which must last until then. */
    bool (*save)(struct store *store, struct plan *plan, size_t most_cost, struct saved_rows *saved,
                 struct error *err);

    /* Sets `description`, in the batch's arena: what another store of this driver and database
     * needs to leave the batch's rows alone. May be NULL. */
    bool (*describe_held)(struct store *store, struct batch *held, struct error *err);

    /* How far the slowest replica is behind, or -1 if there is one that this user cannot see. It
     * may take two calls to tell. Only for a driver with `max_lag`. */
    bool (*measure_lag)(struct store *store, int64_t *lag_ms, struct error *err);

    /* Waits now for whatever erase() would have to wait for, such as its turn under a rate limit.
     * May be NULL. */
    bool (*await_turn)(struct store *store, struct error *err);

    /* Applies every target to the batch, children first, in one transaction if the system has
     * them. Gives true only with ERASE_DONE. ERROR_TOO_LARGE asks for half the subjects, and
     * ERROR_TRANSIENT for a new plan and another try. */
    bool (*erase)(struct store *store, const struct batch *batch, const struct plan *plan,
                  const struct erase_terms *terms, struct erase_result *result, struct error *err);

    /* Waits until that intent's transaction is no longer open, whichever process began it.
     * ERROR_BUSY if it may still be. May be NULL. */
    bool (*await_end)(struct store *store, int64_t intent, struct error *err);

    /* After the last batch: removes what erased rows left in logs and old files. A failure is a
     * warning, and the next run tries again, perhaps on a handle that erased nothing. May be
     * NULL. */
    bool (*wipe)(struct store *store, struct error *err);

    /* Visits the rows that the batch counts, as JSON objects. May be NULL. */
    bool (*export)(struct store *store, const struct batch *batch, const struct plan *plan,
                   export_visitor *visit, void *context, struct error *err);

    /* Only with tables, and needing no inspect(). The schema lasts as long as the handle; a sample
     * is up to `limit` distinct values, read at a bounded cost. */
    bool (*describe)(struct store *store, const struct schema **schema, struct error *err);
    bool (*sample)(struct store *store, const struct table *table, const struct column *column,
                   size_t limit, struct arena *arena, struct values *values, struct error *err);

    /* Likewise, after describe(). Reads only the schema; the copies live in `arena`. */
    bool (*find_copies)(struct store *store, struct arena *arena, struct copies *copies,
                        struct error *err);

    /* Only with tables. The next page of an anti-join, in `arena`. */
    bool (*find_dangling)(struct store *store, const struct target *target, struct cursor *cursor,
                          struct arena *arena, struct dangling_page *page, struct error *err);

    /* Likewise. Reading only, applies a `scrub` twice to some rows, and gives the column that the
     * second time would change, or NULL. */
    bool (*try_scrub)(struct store *store, const struct target *target, const char **column,
                      struct error *err);

    /* The rest go with save(), and need only describe(). All but the last only read, and fail with
     * ERROR_PERMANENT or ERROR_TOO_LARGE only where other rows might not have. This one asks
     * whether the handle has the privileges for a target that deletes. */
    bool (*try_undo)(struct store *store, const struct table_target *target, bool *saves,
                     bool *puts_back, struct error *err);

    /* Looks for a side's images in the table. */
    bool (*find_rows)(struct store *store, const struct row_set *set, enum row_side side,
                      struct sighting_visitor visitor, struct error *err);

    /* For rows of the kind's truth: sets a flag for each that would show its subject alive. */
    bool (*judge_accounts)(struct store *store, const struct row_set *set,
                           const struct subject_kind *kind, bool *alive, struct error *err);

    /* Changes the `to` images as the target would change the rows for that batch's subjects. */
    bool (*apply_to_images)(struct store *store, const struct row_set *set,
                            const struct table_target *target, const struct batch *batch,
                            struct arena *arena, struct error *err);

    /* One transaction, parents first. It updates only rows that still equal `from`. */
    enum put_back_outcome (*put_back)(struct store *store, const struct row_set *sets, size_t count,
                                      struct error *err);

    void (*close)(struct store *store);
};

/* What may remain in a store though its counts find nothing. */
struct blind_spot {
    const char *reason;
    const char *remedy;
};

/* The first member of each adapter's own struct. */
struct store {
    const struct store_operations *operations;
    const struct store_config *config;
    const struct table_targets *targets; /* NULL without tables; a plan may look them up anew */
    bool atomic;                         /* erase() changes exactly the planned rows, or none */
    int64_t in_flight_ms; /* how long a batch that was sent may yet take effect unseen */
    size_t most_subjects; /* in a batch, if the system has a limit of its own; else 0 */
    size_t per_call;      /* keys, if it erases them in calls that may each take long; else 0 */
    size_t usual_copy;    /* the cost to which save() should keep, where a batch can shrink */
    bool bare;            /* set by inspect(): it is empty, as if a volume were not mounted */
    bool billed;          /* the system charges for `rows_read` */
    int64_t rows_read;
    struct lock_time lock_time; /* only if it is `atomic` */
    /* Set by inspect() if erased rows stay this long in old files that only a later wipe() can
     * remove, or to LINGERS_UNTOLD. Every run then wipes. */
    int64_t lingering_ms;
    const struct blind_spot *blind_spot; /* set by inspect() or before, if it has one */
};
#define LINGERS_UNTOLD INT64_MAX
