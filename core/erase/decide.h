/* The one place that says whether a subject may go. It is pure: a store reports facts, and the
 * erasure obeys.
 *
 *     decide_row()       for each report, adds to the findings: rows to count, and obstacles
 *     decide_heir()      for each of the findings' heirs, once the truth has been asked
 *     decide_subjects()  gives each subject of the batch its fate
 */
#pragma once

#include "core/erase/fate.h"
#include "core/ports/store.h"

/* The subjects that an erasure is to work through, by number. There may be a million, so they are
 * fetched one by one. Both calls give false for a subject that is not among them. */
struct candidates {
    size_t count;
    void *context;
    bool (*get)(void *context, size_t number, struct subject *subject);
    bool (*find)(void *context, const struct subject *subject, size_t *number);
    unsigned char *fates; /* an `enum fate` for each number, zeroed at first */
};

/* Someone to whom a subject's rows would pass, and who must be alive. */
struct heir {
    struct subject subject;
    struct obstacle otherwise;
};

/* Set the first six members; `targets`, `candidates` and `entangled` may be NULL. */
struct batch_findings {
    const struct batch *batch;
    const struct table_targets *targets;
    const struct candidates *candidates;
    struct arena *arena;
    bool ahead; /* the candidates' fates are those of a child store, whose turn comes first */
    /* If set, each subject's rows are counted as if it were alone. It takes the places of those
     * for whom that cannot be told. */
    struct bits *entangled;

    struct tally rows; /* each counted once; the caller frees it */
    struct obstacle *obstacles;
    size_t obstacle_count;
    struct heir *heirs;
    size_t heir_count;
    struct wording *wordings; /* of the obstacles so far */
    size_t wording_count;
    bool parents_in_doubt; /* some of the obstacles are a parent store's */
};

/* Both are a `row_visitor` for findings. The first only counts. */
void decide_count(void *context, const struct row_facts *row);
void decide_row(void *findings, const struct row_facts *row);

void decide_heir(struct batch_findings *findings, const struct heir *heir, bool alive);

/* FATE_LEGAL_HOLD for that, and FATE_PENDING for children in another store. Else FATE_HELD or, if
 * the row in the way names another candidate, that one's fate if it is set aside, pending or
 * deferred, or FATE_UNDECIDED until the batch has been planned again with it. */
enum fate decide_obstacle(const struct batch_findings *findings, const struct obstacle *obstacle);

/* By place in the batch, in the findings' arena: FATE_ERASE, or the fate of an obstacle. */
const enum fate *decide_subjects(const struct batch_findings *findings);

/* For `check`, which has no rows: whether a row of `table` that refers by `key` would hold its
 * parent's subject, whichever targets matched it. */
bool decide_reference_holds(const struct table_targets *targets, const struct table *table,
                            const struct foreign_key *key);

/* Likewise: a target by whose column the rows that `target` meets can hold a subject, or NULL. */
const struct table_target *decide_owner_column(const struct table_targets *targets,
                                               const struct table_target *target);
