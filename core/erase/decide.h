/* The one place that says whether a subject may go. It is pure: a store reports facts, and the
 * erasure obeys.
 *
 *     decide_row()       for each report, adds to the findings: rows to count, and obstacles
 *     decide_subjects()  gives each subject of the batch its course
 */
#pragma once

#include "core/ports/store.h"

enum fate {
    FATE_UNFINISHED, /* its turn has not come, or an error came first */
    FATE_ALIVE,      /* spared */
    FATE_HELD,       /* until the catalog or the data changes */
    FATE_SET_ASIDE,  /* until the next run */
    FATE_COUNTED,
    FATE_REMAINS, /* erased, but the verifying query still found rows */
    FATE_GONE,
};

/* The subjects that an erasure is to work through, by number. There may be a million, so they are
 * fetched one by one. Both calls give false for a subject that is not among them. */
struct candidates {
    size_t count;
    void *context;
    bool (*get)(void *context, size_t number, struct subject *subject);
    bool (*find)(void *context, const struct subject *subject, size_t *number);
    unsigned char *fates; /* an `enum fate` for each number, zeroed at first */
};

#define NO_CANDIDATE SIZE_MAX

struct found_obstacle {
    struct obstacle obstacle;
    size_t other; /* a candidate outside the batch whom the row in the way names */
};

/* Set the first four members; `targets` and `candidates` may be NULL. */
struct batch_findings {
    const struct batch *batch;
    const struct table_targets *targets;
    const struct candidates *candidates;
    struct arena *arena;

    struct tally rows; /* each counted once; the caller frees it */
    struct found_obstacle *obstacles;
    size_t obstacle_count;
    struct wording *wordings; /* of the obstacles so far */
    size_t wording_count;
};

/* Both are a `row_visitor` for findings. The first only counts. */
void decide_count(void *findings, const struct row_facts *row);
void decide_row(void *findings, const struct row_facts *row);

/* From the least to the most pressing. */
enum course {
    COURSE_ERASE,
    COURSE_HOLD,
    COURSE_SET_ASIDE, /* it needs a candidate that has been set aside */
    COURSE_WIDEN,     /* it needs candidates whose turn has not come: plan again with them */
};

enum course decide_obstacle(const struct batch_findings *findings,
                            const struct found_obstacle *found);

/* By place in the batch, in the findings' arena. */
const enum course *decide_subjects(const struct batch_findings *findings);

/* For `check`, which has no rows: whether a row of `table` that refers by `key` would hold its
 * parent's subject, whichever targets matched it. */
bool decide_reference_holds(const struct table_targets *targets, const struct table *table,
                            const struct foreign_key *key);

/* Likewise: a target by whose column the rows that `target` meets can hold a subject, or NULL. */
const struct table_target *decide_owner_column(const struct table_targets *targets,
                                               const struct table_target *target);
