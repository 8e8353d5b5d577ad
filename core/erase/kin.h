/* Subjects of one batch whose values lead to the same things. Each would spare the other's value
 * from outside the batch, so neither's can go unless both are in it. */
#pragma once

#include "core/ports/batch.h"

struct kin_pair {
    size_t a; /* places */
    size_t b;
};

/* A zeroed one is empty. */
struct kin {
    bool wants_pairs;
    struct bits sharers; /* the places of those with a value that was spared */
    struct kin_pair *pairs;
    size_t pair_count;
    struct arena arena;
};

/* Once the batch's shared values have been spared. */
void kin_note(struct kin *kin, const struct batch *batch);

/* Adds to `kindred` all who are paired, near or far, with one of the places set in `chosen`. */
void kin_find(const struct kin *kin, const bool *chosen, struct bits *kindred);
void kin_free(struct kin *kin);
