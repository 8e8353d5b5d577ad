/* One database's turn: it erases the released orphans, and counts the rest. */
#pragma once

#include "core/run/selection.h"

/* What all the databases of one store have from outside it. */
struct store_share {
    struct selection erasing;  /* the subjects of its ancestors, or of all if it cannot list */
    struct selection retained; /* likewise */
    struct selection held;     /* in a store that it descends from, or that descends from it */
    struct selection on_hold;  /* in one that descends from it, and so must go first */
    struct selection sent;     /* likewise */
};

struct store_share store_share_new(const struct run *run, const struct store_config *config);
void store_share_free(struct store_share *share);

struct store_turn {
    struct run *run;
    struct store_run *store;
    const struct store_share *share;
    const struct selection *only; /* in a further round, the subjects that wait; else NULL */
    bool counted;                 /* their retained rows here have been counted already */
    struct selection *waiting;    /* takes those who wait for children; if NULL, that is an error */
};

/* The subjects that the database is to erase. */
struct selection turn_released(const struct store_turn *turn);

/* Notes in the run how it went. Gives false if no other store should have its turn. */
bool turn_take(const struct store_turn *turn);
