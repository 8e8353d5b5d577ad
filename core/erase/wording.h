/* What a hold says: its reason, and what would lift it. */
#pragma once

#include "core/ports/store.h"

enum harm {
    HARM_RETAINED,  /* a retained row would be lost */
    HARM_OTHERS,    /* so would a row of another subject */
    HARM_UNCOVERED, /* a row that no target covers would be lost, or would refuse */
    HARM_SHARED_ID, /* the children of a row that stays would be taken */
    HARM_MISREAD,   /* a text that a pattern reads as another's would be taken */
    HARM_HEIR,      /* a row would pass to someone who is not alive */
    HARM_REVIEW,    /* nobody has said yet that the target is right */
};

struct wording {
    enum harm harm;
    const struct table_target *target; /* that would do the harm */
    const struct table_target *cause;  /* that retains the row, or by which the heir would own it */
    const struct foreign_key *key;     /* by which, if it is not done directly */
    const struct table *table;         /* where that key starts */
    struct obstacle obstacle;
};

/* Writes `obstacle` from the other members. */
void wording_write(struct wording *wording, const struct table_targets *targets,
                   struct arena *arena);

/* The same two texts for a target with an open question, which needs no schema. */
struct obstacle wording_review(const struct target *target, struct arena *arena);

/* Likewise for a followed value that its store cannot be given. */
struct obstacle wording_unfit(const struct target *follower, struct arena *arena);
