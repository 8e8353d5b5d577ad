/* What a hold says: its reason, and what would lift it. */
#pragma once

#include "core/ports/store.h"

enum harm {
    HARM_RETAINED,  /* a retained row would be lost */
    HARM_OTHERS,    /* so would a row of another subject */
    HARM_UNCOVERED, /* a row that no target covers would be lost, or would refuse */
    HARM_SHARED_ID, /* the children of a row that stays would be taken */
};

struct wording {
    enum harm harm;
    const struct table_target *target; /* that would do the harm */
    const struct foreign_key *key;     /* by which, if it is not done directly */
    const struct table *table;         /* where that key starts */
    struct obstacle obstacle;
};

/* Writes `obstacle` from the other members. */
void wording_write(struct wording *wording, struct arena *arena);
