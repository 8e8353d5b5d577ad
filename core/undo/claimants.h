/* The other people whom a group's rows name, and whether they are still erased. */
#pragma once

#include "core/undo/group.h"

/* Someone outside the group whom its rows name. */
struct claimant {
    struct subject_names names;
    struct subject subject; /* its kind may be NULL */
    bool absent;            /* and a night would erase it */
    bool held;
    bool asks;         /* its request is open */
    int64_t requested; /* the newest outcome of a request */
    int64_t erased;    /* the newest that stands in this store, of any origin */
    int64_t verified;  /* when its request was, which need not have found a row */
    int64_t saved;     /* the newest batch with a copy of its own here */
};

struct claimants {
    struct undo_group *group;
    struct set index; /* by hash; the group's members come first */
    struct claimant *items;
    struct hashes hashes; /* of the items */
};

/* Set `group` first. */
bool claimants_load(struct claimants *claimants, struct error *err);
void claimants_free(struct claimants *claimants);

/* NULL for a member of the group. */
struct claimant *claimant_of(struct claimants *claimants, const struct row_claim *claim);

/* Whether nothing of theirs may come back in that row: for now, and for good. */
bool claimant_stays_erased(const struct claimant *claimant, const struct undo_row *row);
bool claimant_is_final(const struct claimant *claimant, const struct undo_row *row);

/* Whether they were erased after that version of the row was written. */
bool claimant_left_since(const struct claimant *claimant, const struct undo_row *row);
