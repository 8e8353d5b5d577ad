/* What an erasure does so that the application does not notice it: it sizes its batches, takes a
 * subject that is too large in pieces, waits for replicas, and warns where all that failed.
 *
 *     load_await()      before a try
 *     load_set_terms()
 *     load_accepts()    between its plan and its commit
 *     load_took() or load_overran()
 *     load_warn()       at the end
 */
#pragma once

#include "core/erase/attempt.h"
#include "core/erase/budget.h"

struct load {
    struct budget batches;
    bool lifted; /* the subjects must go together, however long it takes */

    /* With `split_subjects`. The large go last, since others' rows may be in their way. */
    bool splits;
    size_t most_rows;
    struct bits large;
    bool splitting;
    struct budget pieces;
    size_t surveys;   /* of the subject in hand */
    bool indivisible; /* the rest of it must go whole */

    /* So many subjects, and rows of a piece, should fit a copy for undo; 0 if any number has. */
    size_t saved_subjects;
    size_t saved_rows;

    int64_t longest_ms;
    int64_t longest_alone_ms;
};

struct load load_new(const struct store *store);
void load_free(struct load *load);

/* How many subjects to choose, and whether one is for the present pass. */
size_t load_size(const struct load *load, size_t most);
bool load_admits(const struct load *load, size_t number);

bool load_await(struct erasure *erasure, struct error *err);
void load_set_terms(struct load *load, struct batch_attempt *attempt);

/* False if the attempt is to be planned again, on new terms. */
bool load_accepts(struct load *load, struct batch_attempt *attempt);
void load_took(struct load *load, struct batch_attempt *attempt);
void load_overran(struct load *load, const struct batch_attempt *attempt);

void load_warn(const struct load *load, const struct erasure *erasure);
