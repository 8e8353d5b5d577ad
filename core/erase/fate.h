#pragma once

/* What becomes of a subject in one store, for sweeps, requests and replays alike. */
enum fate {
    FATE_UNDECIDED, /* its turn has not come, or an error came first: its rows stay */

    /* Spared, in the order of a result's `spared`. */
    FATE_KEPT,
    FATE_IN_GRACE,
    FATE_REQUESTED,  /* its request is not yet due */
    FATE_ALIVE,      /* when the truth was asked again */
    FATE_UNKNOWN,    /* the truth's `where` is NULL for it */
    FATE_LEGAL_HOLD, /* it is under one, or its erasure would change a row of someone who is */

    /* What is to be done. */
    FATE_ERASE,
    FATE_RETAINED, /* it has only rows that must stay */

    /* How it ended, from worst to best. */
    FATE_HELD,      /* until a person approves, or changes the catalog or the data */
    FATE_FAILED,    /* by an error that another try would meet again */
    FATE_SET_ASIDE, /* by one that the next run may not meet */
    FATE_REMAINS,   /* erased, but the verifying query still found rows */
    FATE_PENDING,   /* it waits for a pause, a slow service or its children; costs no attempt */
    FATE_SENT,      /* a provider has it, or its children, and may still take its time */
    FATE_COUNTED,   /* in a dry run */
    FATE_GONE,
};

/* Its rows stay for now, and that is nobody's fault. Whoever depends on it fares the same. */
#define FATE_DEFERS(fate) ((fate) == FATE_LEGAL_HOLD || (fate) == FATE_SENT)
