/* Following subjects from one store into another. No value is ever written down: the parent's row
 * is the record, and stays until its children are gone.
 *
 *     a child's batch    follow_plan()      plans the same subjects in each parent, takes over what
 *                                           holds them there, reads their values, and spares those
 *                                           that others hold
 *                        follow_recheck()   after the confirmation: has someone taken one since?
 *     a parent's batch   children_await()   children.h
 *
 * So a kill at any point strands nothing, and the next run needs to know nothing of it. */
#pragma once

#include "core/absence/absence.h"
#include "core/erase/decide.h"
#include "core/erase/kin.h"
#include "core/erase/readers.h"

struct following {
    struct store_readers *readers;
    bool judges;               /* legal holds count, and so do the parents' obstacles */
    struct checkers *checkers; /* for their heirs; may be NULL */
    bool divisible;            /* so too many values are an error, ERROR_TOO_LARGE */
    struct kin *kin;           /* takes notes here and in each parent; may be NULL */
    struct bits *entangled;    /* as in the findings, for each parent; may be NULL */
    bool keeps_shared;         /* no value is spared */

    bool crowded;         /* set with that error */
    enum setback setback; /* of a parent that failed */
};

/* plan_make() for any store, with the batch's followed values. */
bool follow_plan(struct following *following, struct store *store, struct batch *batch,
                 struct batch_findings *findings, struct plan *plan, struct error *err);

/* If it sets `changed`, the plan is void. */
bool follow_recheck(struct following *following, struct batch *batch, bool *changed,
                    struct error *err);

/* The parts, for children.c. */

/* Adds the values that one parent database has for the batch. */
bool follow_read_values(struct following *following, struct batch *batch, struct store *parent,
                        struct plan *plan, struct error *err);

/* Spares what any parent's other rows hold. */
bool follow_spare_shared(struct following *following, struct batch *batch, struct error *err);

/* Fails if the store seems not to be mounted. */
bool follow_check_filled(struct following *following, const struct store *store,
                         struct batch *batch, struct error *err);

/* Makes the batch ready for its store: gives its followers their spellings. */
void follow_spell(struct batch *batch);

/* How many values of the batch are to be erased or counted. */
size_t follow_count(const struct batch *batch);
