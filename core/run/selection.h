/* Some of a run's subjects, of all kinds, and the same as the candidates of an erasure. Its cost
 * grows with the subjects in it, not with the run's, since each instance has its own. */
#pragma once

#include "core/erase/erasure.h"
#include "core/run/run.h"

struct selection {
    const struct run *run;
    struct bits *kinds; /* by kind: the numbers of its keys */

    /* Set by selection_erasure(). Candidates are numbered through the kinds. */
    uint32_t *numbers;
    size_t *ends; /* by kind */
    unsigned char *fates;
    struct arena arena;
};

struct selection selection_new(const struct run *run);
void selection_free(struct selection *selection);
size_t selection_count(const struct selection *selection);

/* `bits` go by kind. */
void selection_add(struct selection *selection, const struct bits *bits);

/* Adds the keys that a database's target has listed. */
void selection_add_seen(struct selection *selection, const struct store_run *store,
                        const struct target *target);

/* An erasure of the subjects in an open database. It lasts as long as the selection, which must
 * not change any more. */
struct erasure selection_erasure(struct selection *selection, struct run *run,
                                 const struct store_run *store, enum erasure_mode mode);

/* A candidate's kind, by number, and the number of its key there. */
size_t selection_kind(const struct selection *selection, size_t candidate);
size_t selection_key(const struct selection *selection, size_t candidate);
