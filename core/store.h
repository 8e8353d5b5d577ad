/* A place with personal data. One thread uses a handle at a time. A store holds no policy and no
 * transaction between calls. Its errors give the cause, with the target's name where one is at
 * fault; the core adds the store's. See driver.h for retries. */
#pragma once

#include "core/base/buffer.h"
#include "core/batch.h"
#include "core/schema.h"

/* A place in a walk. It starts zeroed; `position` belongs to the store. A failed call leaves it
 * as it was. */
struct cursor {
    struct buffer position;
    bool finished;
};

enum obstacle_kind {
    OBSTACLE_FOREIGN_KEY,    /* a table that no target covers would lose rows, or refuse */
    OBSTACLE_REACHES_OTHERS, /* a retained row, or a row of a subject outside the batch */
};

/* Why a subject cannot be erased as the catalog stands. */
struct obstacle {
    enum obstacle_kind kind;
    size_t subject;      /* place in the batch */
    size_t target;       /* index of the target whose rows run into it */
    const char *reason;  /* names tables, never rows; the same text for every subject it stops */
    const char *release; /* the catalog lines or the advice that would lift it */
};

/* What erasing a batch would involve. The core drops the subjects that have obstacles and plans
 * again, until none has. */
struct plan {
    struct obstacle *obstacles;
    size_t obstacle_count;
    void *captured; /* the store's own: parent ids for `via`, and the like */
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
    /* By target index, preset to ROWS_UNTOLD. Set the rows changed where they are known exactly;
     * for the others the core takes the difference between its counts. */
    int64_t *rows;
};

typedef void export_visitor(void *context, const struct target *target, size_t subject,
                            const cJSON *row);

struct store_operations {
    /* Proves, changing nothing, that the target can be swept: its names exist, its `where` runs,
     * its column can hold the keys and, on a handle that writes, the privileges suffice. The core
     * calls it for every target before any call below. */
    bool (*inspect)(struct store *store, const struct target *target, struct error *err);

    /* The next page of the values stored in a target that has keys, in `arena`. Values may repeat,
     * and a page may be empty before the end. NULL if the store cannot list its keys. */
    bool (*scan)(struct store *store, const struct target *target, struct cursor *cursor,
                 struct arena *arena, struct values *page, struct error *err);

    /* Reads only; the plan lives in `arena`. NULL if there is never anything to plan. */
    bool (*plan)(struct store *store, const struct batch *batch, struct arena *arena,
                 struct plan *plan, struct error *err);

    /* Adds to `tally`, from fresh queries, the rows of every target that are still to be erased or
     * are retained, each row once. After erase(), with the same plan, this is the verification. */
    bool (*count)(struct store *store, const struct batch *batch, const struct plan *plan,
                  struct tally *tally, struct error *err);

    /* Applies every target to the batch, children first, in one transaction if the system has
     * them. Gives true only with ERASE_DONE. ERROR_TOO_LARGE asks for half the subjects, and
     * ERROR_TRANSIENT for a new plan and another try. */
    bool (*erase)(struct store *store, const struct batch *batch, const struct plan *plan,
                  struct erase_result *result, struct error *err);

    /* After the last batch: removes what erased rows left in logs and old files. A failure is a
     * warning, and the next run tries again, perhaps on a handle that erased nothing. May be
     * NULL. */
    bool (*settle)(struct store *store, struct error *err);

    /* Visits the rows that count() counts, as JSON objects without the target's `omit` columns.
     * May be NULL. */
    bool (*export)(struct store *store, const struct batch *batch, const struct plan *plan,
                   export_visitor *visit, void *context, struct error *err);

    /* Only with tables, and needing no inspect(). The schema lasts as long as the handle; a sample
     * is up to `limit` distinct values, read at a bounded cost. */
    bool (*describe)(struct store *store, const struct schema **schema, struct error *err);
    bool (*sample)(struct store *store, const struct table *table, const struct column *column,
                   size_t limit, struct arena *arena, struct values *values, struct error *err);

    void (*close)(struct store *store);
};

/* The first member of each adapter's own struct. */
struct store {
    const struct store_operations *operations;
    const struct store_config *config;
    size_t most_subjects; /* in a batch, if the system has a limit of its own; else 0 */
    bool billed;          /* the system charges for `rows_read` */
    int64_t rows_read;
    /* Set by inspect() if erased rows stay this long in old files that only a later settle() can
     * remove. Every run then settles. */
    int64_t lingering_ms;
};
